"""Run the product as its users do."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
NODE_MODULES = ROOT / ".tools" / "node_modules"
COMMAND = Path(sys.executable).with_name("forecast-gym")
# A job in the background starts with SIGINT ignored, and hands that on.
_AS_IN_A_TERMINAL = "import os, signal, sys; signal.signal(2, signal.SIG_DFL); os.execv(sys.argv[1], sys.argv[1:])"
INTERRUPTIBLE = [sys.executable, "-c", _AS_IN_A_TERMINAL, COMMAND]


def run(*arguments, cwd=None, env=None, expect=0):
    """The installed command, in a process of its own."""
    return _checked([COMMAND, *arguments], cwd, env, expect)


def run_json(*arguments, cwd=None, env=None, expect=0):
    return json.loads(run(*arguments, "--json", cwd=cwd, env=env, expect=expect).stdout)


def verify_py(gym, *arguments, env=None, expect=0):
    """verify.py's report, from a Python that can see no installed package."""
    command = [sys.executable, "-I", "-S", ROOT / "verify.py", gym, "--json", *arguments]
    return json.loads(_checked(command, None, env, expect).stdout)


def git(*arguments, cwd, env=None):
    return _checked(["git", *arguments], cwd, env, 0).stdout.strip()


def codes(report):
    return [refusal["code"] for refusal in report["refusals"]]


def soon(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def needs(program):
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


def needs_node_package(name):
    return (
        NODE_MODULES / name
        if (NODE_MODULES / name).is_dir()
        else pytest.skip(f"{name} is not installed; .ci/run installs it")
    )


def _checked(command, cwd, env, expect):
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=os.environ | (env or {}), capture_output=True, text=True, check=False
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert expect is None or done.returncode == expect, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done
