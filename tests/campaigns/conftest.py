import pytest

from campaigns.lab import Lab
from services.language_models import Chat


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)


@pytest.fixture
def chat():
    with Chat() as service:
        yield service
