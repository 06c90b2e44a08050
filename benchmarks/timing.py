"""Time a whole process, and read its peak memory from the kernel."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

COMMAND = Path(sys.executable).with_name("forecast-gym")


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    output: str


def timed(*command: object, cwd: Path | None = None) -> Timing:
    """A child's peak starts from its parent's, so the caller must itself stay small."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), cwd=cwd, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{output.read()[:2000]}{errors.read()[-2000:]}")
        peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        return Timing(seconds, usage.ru_utime + usage.ru_stime, peak / 10**6, output.read())
