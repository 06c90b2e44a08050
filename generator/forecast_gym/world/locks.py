"""One process at a time."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from forecast_gym.records.refusals import refused


@contextmanager
def alone_in(folder: Path, seconds: float, busy: str) -> Iterator[None]:
    """Wait this long for the folder's lock, and then refuse in the words of `busy`."""
    from filelock import FileLock, Timeout  # noqa: PLC0415 - only writers need it

    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / "lock", timeout=seconds):
            yield
    except Timeout as error:
        raise refused("gym-busy", busy, "Let it finish.") from error


def hold(stream: IO[bytes]) -> None:
    """Wait for sole use of a file. It lasts until this process, and every child that has the stream, closes it."""
    if sys.platform != "win32":
        import fcntl  # noqa: PLC0415 - Windows has none

        fcntl.flock(stream, fcntl.LOCK_EX)
