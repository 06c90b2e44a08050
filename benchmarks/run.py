"""Time whole processes on the FluSight season, side by side, as ratios to polars reading the same files."""

import argparse
import compileall
import json
import math
import os
import platform
import shutil
import sys
import tempfile
from collections import defaultdict
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from timing import COMMAND, Timing, timed

HERE = Path(__file__).resolve().parent
TRUTH = "auxiliary-data/target-data-archive/target-hospital-admissions_2026-05-16.csv"
WORK = ("floor", "peer", "evaluate", "import-hub", "verify", "verify.py", "check", "sweep")
_NEED_A_GYM = set(WORK[3:])


def measure(hub: Path, truth: Path, scratch: Path, wanted: set[str], repeats: int) -> dict[str, Timing]:
    """The best of `repeats` turns. Each turn runs everything, so that a busy spell slows all alike."""
    gym, live, swept = (scratch / name for name in ("gym", "live", "swept"))
    commands = {
        "floor": (sys.executable, HERE / "floor.py", hub),
        "peer": (sys.executable, HERE / "peer.py", hub, truth),
        "evaluate": (COMMAND, "evaluate", hub, "--outcomes", truth, "--json"),
        "verify": (COMMAND, "verify", gym),
        "verify.py": (sys.executable, "-I", "-S", HERE.parent / "verify.py", gym),
        "check": (COMMAND, "-C", live, "check", "--base", "main", "--head", "entry"),
        "sweep": (COMMAND, "-C", swept, "sweep", "--json"),
    }
    found: dict[str, list[Timing]] = defaultdict(list)

    def take(name: str, *command: object) -> None:
        found[name].append(own := timed(*command))
        print(f"{name}: {own.seconds:.2f} s, {own.cpu_seconds:.2f} s of CPU, {own.megabytes:.0f} MB", file=sys.stderr)

    if wanted & _NEED_A_GYM:
        take("import-hub", COMMAND, "import-hub", hub, "--outcomes", truth, "--out", gym)
    if wanted & {"check", "sweep"}:
        shutil.copytree(gym, live)
        timed(sys.executable, HERE / "workloads.py", "next-round", hub, truth, live)
    for _ in range(repeats):
        for name in filter(wanted.__contains__, commands):
            if name == "sweep":
                shutil.rmtree(swept, ignore_errors=True)
                shutil.copytree(live, swept)
            take(name, *commands[name])
    best = {name: min(found[name]) for name in WORK if found[name]}
    _check_the_work(best)
    return best


def _check_the_work(best: dict[str, Timing]) -> None:
    """A fast wrong answer is no result."""
    if "sweep" in best and not any("/scores/" in path for path in json.loads(best["sweep"].output)["files"]):
        sys.exit("The sweep scored nothing.")
    if {"peer", "evaluate"} <= best.keys():
        board = next(own for own in json.loads(best["evaluate"].output)["boards"] if own["kind"] == "quantile")
        ours, theirs = {row["name"]: row for row in board["proposers"]}, json.loads(best["peer"].output)
        for name in ours.keys() | theirs.keys():
            pairs = ((ours[name][own], theirs[name][other]) for own, other in (("score", "wis"), ("skill", "skill")))
            if not all(math.isclose(*pair, rel_tol=1e-9) for pair in pairs):
                sys.exit(f"evaluate and the peer disagree on {name}.")


def _compile_the_package() -> None:
    """Installing a wheel does this, as it did for the libraries that the peer and the floor import."""
    spec = find_spec("forecast_gym")
    for folder in (spec and spec.submodule_search_locations) or ():
        compileall.compile_dir(folder, quiet=1)


def show(timings: dict[str, Timing], against: dict[str, Timing], heading: str) -> None:
    print(f"\n| Work | Seconds | {heading} | CPU seconds | {heading}, CPU | Peak MB |\n|---|--:|--:|--:|--:|--:|")
    for name, own in timings.items():
        wall, cpu = own.seconds / against[name].seconds, own.cpu_seconds / against[name].cpu_seconds
        print(f"| {name} | {own.seconds:.2f} | {wall:.1f} | {own.cpu_seconds:.2f} | {cpu:.1f} | {own.megabytes:,.0f} |")
    print(f"\nLoad average: {os.getloadavg()[0]:.1f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hub", type=Path, help="the unpacked FluSight 2024-25 hub")
    parser.add_argument("--only", nargs="+", choices=WORK, default=WORK, metavar="WORK", help=", ".join(WORK))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--ten-times", action="store_true", help="run it again on ten seasons; needs 8 GB of disk")
    options = parser.parse_args()
    hub, wanted = options.hub.resolve(), {"floor", *options.only}
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}", end="")
    print("".join(f", {name} {version(name)}" for name in ("polars", "numpy", "scoringrules")))
    _compile_the_package()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        once = measure(hub, hub / TRUTH, scratch / "once", wanted, options.repeats)
        show(once, dict.fromkeys(once, once["floor"]), "Times the floor")
        if options.ten_times:
            longer = scratch / "longer"
            timed(sys.executable, HERE / "workloads.py", "longer", hub, hub / TRUTH, longer)
            # The peer holds every row in memory.
            ten = measure(longer, longer / "target-data" / "outcomes.csv", scratch / "ten", wanted - {"peer"}, 1)
            show(ten, once, "Times one season")


if __name__ == "__main__":
    main()
