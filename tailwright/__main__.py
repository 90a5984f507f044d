"""The `tailwright` command as a process of its own."""

import gc

from tailwright.cli import main

# Far more than Python's usual: the libraries make a great many objects, and nearly all of them last.
ALLOCATIONS_BETWEEN_COLLECTIONS = 20_000


def run() -> int:
    gc.set_threshold(ALLOCATIONS_BETWEEN_COLLECTIONS)
    try:
        return main()
    finally:
        gc.freeze()  # or Python would spend up to a second sorting through them before it exits


if __name__ == "__main__":
    raise SystemExit(run())
