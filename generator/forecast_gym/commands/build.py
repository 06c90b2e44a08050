"""Write the site."""

import shutil
from pathlib import Path

from forecast_gym.book.view import as_of
from forecast_gym.commands.gym import Gym
from forecast_gym.commands.reports import Report
from forecast_gym.publish.site import MARKER, site_files
from forecast_gym.records.names import counted
from forecast_gym.records.refusals import refused
from forecast_gym.records.times import END_OF_TIME
from forecast_gym.rules.chain import receipt
from forecast_gym.world import bundled


class Built(Report, kw_only=True):
    site: str


def build(gym: Gym, out: Path) -> Built:
    """Everything is recomputed first, and the old site stays until the new one is whole."""
    out = out.resolve()
    if out.exists() and not (out / MARKER).is_file() and (out.is_file() or any(out.iterdir())):
        raise refused(
            "folder-in-use", "This holds something other than a gym's site.", "Choose another --out.", str(out)
        )
    book = gym.read(recompute=True).book
    theme = dict(bundled.files_in(bundled.THEME)) | dict(bundled.files_in(gym.root / "site"))
    new, old = (out.with_name(f".{out.name}.{stage}.partial") for stage in ("new", "old"))
    pages = 0
    try:
        for stale in (new, old):
            shutil.rmtree(stale, ignore_errors=True)
        for path, data in site_files(as_of(book, END_OF_TIME), receipt(book), theme, bundled.verifier(), gym.progress):
            (new / path).parent.mkdir(parents=True, exist_ok=True)
            (new / path).write_bytes(data)
            pages += path.endswith(".html")
        if out.exists():
            out.rename(old)
        new.rename(out)
    finally:
        for stale in (new, old):
            shutil.rmtree(stale, ignore_errors=True)
    return Built(message=f"Wrote {counted(pages, 'page')} to {out}.", site=str(out))
