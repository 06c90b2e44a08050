import pytest
from showcase import built, of_every_kind, season


@pytest.fixture(scope="session")
def story():
    return season()


@pytest.fixture(scope="session")
def site(story, tmp_path_factory):
    return built(story, tmp_path_factory.mktemp("season"))


@pytest.fixture(scope="session")
def kinds_site(tmp_path_factory):
    return built(of_every_kind(), tmp_path_factory.mktemp("kinds"))
