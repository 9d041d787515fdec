import json

import pytest

from graflag_tui.cli.main import main


@pytest.fixture
def graflag(tmp_path, monkeypatch, capsys):
    """The command line in this process, in an empty workspace. Returns what it printed, parsed with --json."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("GRAFLAG_CHECK_UPSTREAM", raising=False)

    def call(*args, code=0):
        returned = main(["--share", str(tmp_path / "share"), *map(str, args)])
        out, err = capsys.readouterr()
        assert code is None or returned == code, out + err
        return json.loads(out) if "--json" in args else out + err

    return call
