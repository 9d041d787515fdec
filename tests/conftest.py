import os
from pathlib import Path

import pytest

pytest_plugins = ["tests.testbed.fixtures"]

ROOT = Path(__file__).resolve().parent.parent


@pytest.fixture(scope="session")
def mirror():
    """The folder of real datasets that GRAFLAG_DATA_MIRROR names."""
    folder = os.environ.get("GRAFLAG_DATA_MIRROR")
    if not folder:
        pytest.skip("needs real datasets: set GRAFLAG_DATA_MIRROR (see docs/datasets.md)")
    return Path(folder).resolve()
