"""Make a folder whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from forecast_gym.records.refusals import refused


@contextmanager
def staged(out: Path) -> Iterator[Path]:
    """A folder to fill, which becomes `out` only if nothing fails. It is a sibling, so that a rename moves it."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise refused("folder-in-use", "This is not an empty folder.", "Choose a new name.", str(out))
    out.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=f".{out.name[:100]}.", suffix=".partial", dir=out.parent) as scratch:
        folder = Path(scratch, "folder")
        folder.mkdir()
        yield folder
        if out.exists():
            # A shell may be standing in it, so it is filled rather than replaced.
            for child in folder.iterdir():
                child.rename(out / child.name)
        else:
            folder.rename(out)
