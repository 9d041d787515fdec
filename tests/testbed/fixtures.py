"""The `cluster` fixture, for `pytest_plugins`."""

import os
from collections.abc import Iterator

import pytest

from .cluster import Cluster, why_unavailable


def require_cluster() -> None:
    """Skip where this machine cannot host a cluster, or fail if GRAFLAG_REQUIRE_CLUSTER=1."""
    if reason := why_unavailable():
        if os.environ.get("GRAFLAG_REQUIRE_CLUSTER") == "1":
            pytest.fail(reason, pytrace=False)
        pytest.skip(reason)


@pytest.fixture(scope="session")
def cluster() -> Iterator[Cluster]:
    """One cluster for all tests. A test that breaks a part of it mends that part before it ends."""
    require_cluster()
    with Cluster() as running:
        yield running
