"""Slow work shows a line and stops on Ctrl-C; quick work shows nothing."""

import io
import os
import select
import signal
import subprocess
import sys
import threading

import pytest

from tailwright import progress
from tailwright.progress import progress_bar, task, tracked
from tailwright.threads import in_threads, stop_if_abandoned

PATIENCE = 120  # seconds; reached only on failure


class Terminal(io.StringIO):
    def __init__(self):
        super().__init__()
        self.changed = threading.Condition()

    def isatty(self):
        return True

    def write(self, text):
        with self.changed:
            super().write(text)
            self.changed.notify_all()

    def shows(self, text, seconds=PATIENCE):
        with self.changed:
            return self.changed.wait_for(lambda: text in self.getvalue(), seconds)


@pytest.fixture
def terminal(monkeypatch):
    stream = Terminal()
    monkeypatch.setattr(progress, "_stream", lambda: stream)
    monkeypatch.setattr(progress, "shows_progress", lambda asked: asked is not False)
    monkeypatch.setattr(progress, "DELAY", 0)
    monkeypatch.setattr(progress, "REFRESH", 0.005)
    return stream


def test_importing_jupyter_does_not_make_a_script_a_notebook():
    import ipykernel  # noqa: F401

    assert progress._stream() is sys.stderr


def test_quick_work_is_silent(terminal, monkeypatch):
    monkeypatch.setattr(progress, "DELAY", PATIENCE)
    assert list(tracked([1, 2], "Counting")) == [1, 2]
    assert terminal.getvalue() == ""


def test_tasks_share_one_line_and_clear_it(terminal):
    with task("Reporting"):
        assert terminal.shows("Reporting [00:")
        for number in tracked(range(4), "Checking"):
            with task("Within", 10):
                assert terminal.shows(f"Checking: {25 * number:3}%")
    assert "Within" not in terminal.getvalue() and "\n" not in terminal.getvalue()
    assert terminal.getvalue().endswith(" \r")


@pytest.mark.parametrize(
    "outer", [lambda: progress_bar("Fitting", 2, "fits", False), lambda: task("Fitting", shown=False)]
)
def test_progress_false_silences_the_tasks_within(terminal, outer):
    with outer(), task("Within"):
        assert not terminal.shows("Within", seconds=0.1)


def test_an_interrupt_drops_queued_work_and_stops_the_rest():
    started, running, stopped = [], threading.Event(), threading.Event()

    def work(number):
        started.append(number)
        running.set()
        try:
            while True:
                stop_if_abandoned()
        finally:
            stopped.set()

    def numbers():
        yield from range(100)
        running.wait(PATIENCE)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        in_threads(work, numbers())
    assert stopped.wait(PATIENCE) and len(started) < 100


ENDLESS_INTEGRAL = """
import time
import numpy as np
from tailwright.diagnostics import quadrature

class Slow:
    start, scale, rows, reach = np.zeros((2, 4000, 2)), np.tile(np.eye(2), (2, 1, 1)), np.full(2, 10**5), 10.0

    def select(self, groups):
        return lambda draws: lambda effects: time.sleep(0.2) or -(effects**2).sum(axis=-1) / 2

quadrature.integrate(Slow())
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_integration_shows_a_line_on_a_terminal_and_stops_on_a_real_ctrl_c():
    ours, theirs = os.openpty()
    # A shell that runs the tests in the background hands on an order to ignore the signal.
    code = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)" + ENDLESS_INTEGRAL
    with subprocess.Popen([sys.executable, "-c", code], stderr=theirs) as process:
        try:
            shown = b""
            while b"Integrating out the group effects" not in shown:
                assert select.select([ours], [], [], PATIENCE)[0], shown
                shown += os.read(ours, 4096)
            process.send_signal(signal.SIGINT)
            assert process.wait(PATIENCE) == -signal.SIGINT
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)
