"""Progress on standard error, for work that turns out to be long."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_QUIET_SECONDS = 1.0
_LOG_SECONDS = 5.0


@contextmanager
def reporter() -> Iterator[Callable[[str, int, int], None]]:
    """A terminal gets one line that is rewritten; a log gets a new line now and then."""
    terminal, due, width = sys.stderr.isatty(), time.monotonic() + _QUIET_SECONDS, 0

    def report(task: str, done: int, total: int) -> None:
        nonlocal due, width
        if time.monotonic() >= due:
            line = f"{task}: {done:,} of {total:,}"
            due, width = time.monotonic() + (0.1 if terminal else _LOG_SECONDS), max(width, len(line))
            print(line.ljust(width) if terminal else line, end="\r" if terminal else "\n", file=sys.stderr, flush=True)

    try:
        yield report
    finally:
        if terminal and width:
            print(" " * width, end="\r", file=sys.stderr, flush=True)
