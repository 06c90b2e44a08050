"""What the backtest harness costs a fit, and what a second worker gains.

python benchmarks/backtest.py RAW_POLLS_CSV
"""

import argparse
import runpy
import statistics
import tempfile
from itertools import product
from pathlib import Path

from timing import COMMAND, timed

EXAMPLE = runpy.run_path(str(Path(__file__).parent.parent / "examples" / "elections" / "run.py"))
MODELS = '''
import time

def constant(view, targets, width=9):
    return [{"race": target.keys["race"], "lower": -width, "upper": width} for target in targets]

def reads_everything(view, targets):
    return constant(view, targets, len(view.table("polls")) + len(view.outcomes("margin")))

def busy(view, targets):
    """A second of one core's time, however many others are running."""
    end = time.process_time() + 1
    while time.process_time() < end:
        pass
    return reads_everything(view, targets)
'''
GRID = "grid: [1d, 7d, 14d]"


def seconds(gym: Path, model: str, workers: int) -> float:
    return timed(
        COMMAND, "backtest", "elections", "--model", f"timed.py:{model}", "--workers", workers, cwd=gym
    ).seconds


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the backtest harness.")
    parser.add_argument("polls", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        gym = Path(folder, "gym")
        EXAMPLE["set_up"](EXAMPLE["read_polls"](options.polls), gym)
        (gym / "timed.py").write_text(MODELS)
        one, two = (seconds(gym, "busy", workers) for workers in (1, 2))
        print(f"Fits of a second each: {one:.1f} s on one worker, {two:.1f} s on two: {one / two:.2f} x")
        # Without its grid, the study has the usual one: 41 dates before each election.
        (gym / "elections.yaml").write_text((gym / "elections.yaml").read_text().replace(GRID, ""))
        EXAMPLE["gym"](gym, "study", "elections.yaml")
        (result,) = EXAMPLE["gym"](gym, "backtest", "elections", "--model", "timed.py:constant")["backtests"]
        fits, questions = result["fits"], result["overall"]["n"]
        print(f"The whole command, over {fits} fits and {questions:,} forecasts:")
        for model, workers in product(("constant", "reads_everything"), (1, 2)):
            whole = statistics.median(seconds(gym, model, workers) for _ in range(options.runs))
            print(f"  {model}, --workers {workers}: {whole:.2f} s, {1000 * whole / fits:.2f} ms a fit")


if __name__ == "__main__":
    main()
