"""The `tailwright` command as a process of its own."""

import _thread
import atexit
import gc
import os
import signal
import sys
import threading
from contextlib import suppress
from typing import Any

from tailwright.cli import INTERRUPTED, main, report_interruption

# Far more than Python's usual: the libraries make a great many objects, and nearly all of them last.
ALLOCATIONS_BETWEEN_COLLECTIONS = 20_000
SECONDS_TO_INTERRUPT_AGAIN = 0.02
SECONDS_FOR_A_THREAD_TO_END = 0.2


def run() -> int:
    gc.set_threshold(ALLOCATIONS_BETWEEN_COLLECTIONS)
    interrupted = threading.Event()

    def interrupt(*_: Any) -> None:
        interrupted.set()
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # a background job ignores Ctrl-C
        signal.signal(signal.SIGINT, interrupt)
    sys.unraisablehook = _repeat_lost_interrupt
    try:
        try:
            return main()
        finally:
            signal.signal(signal.SIGINT, signal.SIG_IGN)  # all that is left is to tidy up
    except BaseException:
        # A library that is being imported, or is compiling, can turn Ctrl-C into an error of its own.
        if not interrupted.is_set():
            raise
        return report_interruption()
    finally:
        if interrupted.is_set():
            atexit.register(_leave_without_unloading)
        gc.freeze()  # or Python would spend up to a second sorting through them before it exits


def _leave_without_unloading() -> None:
    """A compiled library whose import was cut short can crash the process as Python unloads it."""
    atexit.unregister(_leave_without_unloading)
    atexit._run_exitfuncs()
    # loky's threads free its semaphores as they end, and it warns of any that they were not given time for.
    for thread in set(threading.enumerate()) - {threading.current_thread()}:
        with suppress(RuntimeError):  # it was not started from Python
            thread.join(SECONDS_FOR_A_THREAD_TO_END)
    with suppress(OSError):
        sys.stdout.flush()
    os._exit(INTERRUPTED)


def _repeat_lost_interrupt(lost: Any) -> None:
    """Python prints and drops an exception that is raised in a finaliser, or in a callback from C."""
    if issubclass(lost.exc_type, KeyboardInterrupt):
        threading.Timer(SECONDS_TO_INTERRUPT_AGAIN, _thread.interrupt_main).start()
    else:
        sys.__unraisablehook__(lost)


if __name__ == "__main__":
    raise SystemExit(run())
