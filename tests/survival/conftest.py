import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import pytest

from services.authority import Authority
from support import ROOT


@pytest.fixture(scope="session")
def nursery():
    """Gives a job to survival.nursery, and returns its answer."""
    paths = os.pathsep.join(filter(None, [str(ROOT / "tests"), os.environ.get("PYTHONPATH")]))
    with subprocess.Popen(
        [sys.executable, "-m", "survival.nursery"],
        env=os.environ | {"PYTHONPATH": paths, "OPENBLAS_NUM_THREADS": "1"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:

        def ask(job):
            print(json.dumps(job, default=str), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield ask


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    with Authority(tmp_path_factory.mktemp("authority")) as service:
        yield service


@pytest.fixture(scope="session")
def full(nursery, tmp_path_factory):
    """How a disk can be filled on this machine."""
    return "fill" if nursery({"probe": tmp_path_factory.mktemp("disk")}) else "feign_full"


@pytest.fixture(scope="session")
def scenes(nursery, authority):
    """Each kind of scene is set up once. It is copied for each of hundreds of trials, so it lives in memory."""
    made = {}
    with TemporaryDirectory(dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None) as folder:

        def scene(kind):
            if kind not in made:
                made[kind] = kind(Path(mkdtemp(dir=folder)).resolve(), nursery, authority)
            made[kind].reset()
            return made[kind]

        yield scene
