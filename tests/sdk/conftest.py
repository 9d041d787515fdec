import os

import pytest


@pytest.fixture
def exp(tmp_path, monkeypatch):
    """An experiment's folder, named by EXP in an environment with no parameters."""
    for name in [name for name in os.environ if name.startswith("_")] + ["GRAFLAG_PARAMS", "DATA", "METHOD_NAME"]:
        monkeypatch.delenv(name, raising=False)
    folder = tmp_path / "exp__m__d__20270101_000000"
    folder.mkdir()
    monkeypatch.setenv("EXP", f"{folder}/")
    return folder
