import shutil

import pytest

from studies.lab import NOISY, Lab


@pytest.fixture(scope="session")
def _made(tmp_path_factory):
    return Lab.make(tmp_path_factory.mktemp("lab") / "gym").folder


@pytest.fixture
def lab(_made, tmp_path):
    return Lab(shutil.copytree(_made, tmp_path / "gym", ignore=shutil.ignore_patterns("generator")))


@pytest.fixture
def noisy(lab):
    (lab.folder / "helpers.py").write_text("WIDTH = 3")
    lab.write(NOISY)
    return lab
