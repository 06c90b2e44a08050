"""Time the site's build on the imported FluSight season beside the read floor, and weigh what it writes."""

import argparse
import os
import re
import sys
import tempfile
from pathlib import Path

from run import HERE, TRUTH, show
from timing import COMMAND, Timing, timed

GOALS = {"Times the floor": 15, "Peak MB of both processes, at most": 1500, "Site, MB": 150, "Board page, KB": 300}


def board_bytes(site: Path) -> int:
    """The page and all that it names to load, uncompressed. A browser test holds it to loading nothing more."""
    page = (site / "index.html").read_text()
    loaded = re.findall(r'<(?:script|img|link rel="(?:stylesheet|icon)")[^>]* (?:src|href)="([^"]+)"', page)
    return sum((site / name).stat().st_size for name in {"index.html", *loaded})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hub", type=Path, help="the unpacked FluSight 2024-25 hub")
    parser.add_argument("--gym", type=Path, help="that hub, already imported; otherwise it is imported first")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    found: dict[str, list[Timing]] = {"floor": [], "build": []}
    with tempfile.TemporaryDirectory() as folder:
        gym, site = options.gym or Path(folder, "gym"), Path(folder, "site")
        if not options.gym:
            timed(COMMAND, "import-hub", options.hub, "--outcomes", options.hub / TRUTH, "--out", gym)
        for _ in range(options.repeats):
            found["floor"].append(timed(sys.executable, HERE / "floor.py", options.hub))
            found["build"].append(timed(COMMAND, "-C", gym, "build", "--out", site))
        size, board = sum(file.stat().st_size for file in site.rglob("*") if file.is_file()), board_bytes(site)
        # A fast empty site is no result.
        if len(list(site.glob("rounds/*/*.1.html"))) != len(list(gym.glob("ledger/rounds/*/commits/*.json"))):
            sys.exit("The site does not have a receipt for each commit.")
    best = {name: min(own) for name, own in found.items()}
    show(best, dict.fromkeys(best, best["floor"]), "Times the floor")
    # The kernel gives the larger of the build's two processes, so together they never held more than twice that.
    peak = max(own.megabytes for own in found["build"]) * min(2, os.cpu_count() or 1)
    figures = best["build"].seconds / best["floor"].seconds, peak, size / 10**6, board / 10**3
    print("\n| Figure | Measured | Goal |\n|---|--:|--:|")
    for (name, goal), figure in zip(GOALS.items(), figures, strict=True):
        print(f"| {name} | {figure:,.1f} | {goal:,}: {'reached' if figure <= goal else 'missed'} |")


if __name__ == "__main__":
    main()
