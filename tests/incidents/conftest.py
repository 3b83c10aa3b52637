import pytest

from tests.incidents.live import live_copy, with_history


@pytest.fixture(scope="session")
def history(tmp_path_factory):
    return with_history(tmp_path_factory.mktemp("history"))


@pytest.fixture
def live(history, tmp_path):
    with live_copy(history, tmp_path / "live") as running:
        yield running
