"""Run a page's commands as they are written, in this process, so that a test can move the clock between them."""

import contextlib
import os
import re
import shlex
import subprocess
import sys
from datetime import datetime
from pathlib import Path

from click.testing import CliRunner

from forecast_gym.cli import cli
from support import ROOT

# The pages' dates are years ahead. They are run ten years back, because a verifier refuses entries from the future.
AHEAD, BACK = "2031", "2021"


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", (ROOT / page).read_text())


def commands(page):
    """Not git's, pip's or make's, and no synopsis."""
    lines = (line.removeprefix("$ ") for block in blocks(page, "(?:sh|console)") for line in block.splitlines())
    return [line for line in lines if line.startswith(("forecast-gym ", "python3 verify.py")) and " [--" not in line]


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text.replace(AHEAD, BACK))


def do(line):
    """One command line, with any `> FILE` and `&& cd FOLDER`. Returns what it printed."""
    words = shlex.split(line.replace(AHEAD, BACK), comments=True)
    end = next((at for at, word in enumerate(words) if word in (">", "&&")), len(words))
    if words[0] == "python3":
        script = words[1] if Path(words[1]).exists() else ROOT / words[1]
        return subprocess.run([sys.executable, script, *words[2:]], capture_output=True, text=True, check=True).stdout
    result = CliRunner().invoke(cli, words[1:end], input="y\n", catch_exceptions=False)
    assert result.exit_code == 0, f"{line}\n{result.output}"
    if words[end:] and words[end] == ">":
        Path(words[-1]).write_text(result.stdout)
    elif words[end:]:
        os.chdir(words[-1])
    return result.stdout


@contextlib.contextmanager
def guide(page):
    """Gives a function that runs the page's next commands. All of them must have run by the end."""
    left = commands(page)

    def follow(count=1, swaps=()):
        for line in [left.pop(0) for _ in range(count)]:
            printed = do(re.sub("|".join(map(re.escape, swaps)), lambda old: swaps[old[0]], line) if swaps else line)
        return printed

    yield follow
    assert left == []


def set_clock(monkeypatch, time):
    class Stopped(datetime):
        @classmethod
        def now(cls, zone=None):
            return datetime.fromisoformat(time.replace(AHEAD, BACK))

    monkeypatch.setattr("forecast_gym.world.clock.datetime", Stopped)
