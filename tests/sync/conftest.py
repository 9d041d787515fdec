import pytest

from tests.harness import Lab


@pytest.fixture(params=["local", "ssh"])
def linked(request, tmp_path):
    """A workspace on each link in turn."""
    return Lab(tmp_path) if request.param == "local" else request.getfixturevalue("remote")


@pytest.fixture
def remote(cluster, tmp_path):
    return Lab(tmp_path, cluster, ENGINE="process")


@pytest.fixture
async def session(lab, monkeypatch):
    async with lab.session(monkeypatch) as opened:
        yield opened
