import subprocess
import sys

import pytest

from graflag_data import DatasetError, fetch, is_ready


def step(command):
    return {"command": command, "produces": ["out"]}


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("echo half > out; echo no room >&2; exit 3", "exit code 3.\n  no room"),
        ("true", "did not produce out"),
        ("python3 -c 'import absent_module'", "needs the module 'absent_module'"),
    ],
)
def test_a_failed_build_leaves_the_folder_as_it_was(describe, command, complaint):
    folder = describe(build=step(command))
    with pytest.raises(DatasetError, match=complaint):
        fetch(folder)
    assert [path.name for path in folder.iterdir()] == ["metadata.json"]
    (folder / "out").write_text("earlier")
    with pytest.raises(DatasetError, match=complaint):
        fetch(folder, force=True)
    assert (is_ready(folder), (folder / "out").read_text()) == (True, "earlier")


def test_what_a_killed_build_left_is_not_ready(describe):
    folder = describe(build=step("echo half > out; kill -9 $PPID"))
    assert subprocess.run([sys.executable, "-m", "graflag_data", "fetch", "d"], capture_output=True).returncode == -9
    assert ((folder / "out").exists(), is_ready(folder)) == (True, False)
    describe(build=step("echo whole >> out"))
    assert (fetch(folder), (folder / "out").read_text(), is_ready(folder)) == (["out"], "whole\n", True)


def test_a_built_file_is_checked_against_its_pin(describe):
    folder = describe(build=step("echo x > out"), file_sha256={"out": ["0" * 64]})
    with pytest.raises(DatasetError, match="not in the descriptor's file_sha256"):
        fetch(folder)
    assert not (folder / "out").exists()


CODE = "import sys, graflag_data; open('d/out', 'w').write(sys.executable)"


@pytest.mark.parametrize("command", [["python3", "-c", CODE], f'true && python3 -c "{CODE}"'])
def test_python3_is_the_running_interpreter(describe, monkeypatch, command):
    monkeypatch.setenv("PATH", "/nonexistent")
    folder = describe(build={**step(command), "cwd": ".."})
    fetch(folder)
    assert (folder / "out").read_text() == sys.executable


def test_a_derived_dataset_gets_its_source_first(describe):
    describe("base", build=step("echo 1 > out"))
    folder = describe(derived_from="base", build=step("cat ../base/out ../base/out > out"))
    assert (fetch(folder), (folder / "out").read_text()) == (["out"], "1\n1\n")


def test_a_cycle_of_derivations_is_an_error(describe):
    describe("a", derived_from="b")
    with pytest.raises(DatasetError, match="b -> a -> b"):
        fetch(describe("b", derived_from="a"))
