import contextlib
import gzip
import hashlib
import json
import os
import pty
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import graflag_data

PACKAGE = Path(graflag_data.__file__).parent
COMMAND = [sys.executable, "-m", "graflag_data"]


def test_fetch_prints_only_json_on_stdout_and_needs_only_the_standard_library(server, describe):
    build = {"command": "echo chatter; cp a b", "produces": ["b"]}
    root = describe(files=[{"name": "a", "url": server.offer("a", b"data")}], build=build).parent
    done = subprocess.run(
        [sys.executable, "-S", "-m", "graflag_data", "--root", root, "fetch", "d", "typo", "--json"],
        env={**os.environ, "PYTHONPATH": str(PACKAGE.parent)},
        capture_output=True,
    )
    report = json.loads(done.stdout)
    assert (done.returncode, report["d"], list(report["typo"])) == (1, ["a", "b"], ["error"])
    assert b"a 100% of" in done.stderr
    assert b"\r" not in done.stderr and b"\x1b" not in done.stderr


def test_the_oldest_python_fetches_and_reads_a_graph(oldest_python):
    code = (
        "import graflag_data.cli, graflag_runner.readers as readers; graflag_data.cli.main(['fetch', 'demo_hubs']); "
        "print(readers.read_graph('datasets/demo_hubs').x.shape)"
    )
    env = {**os.environ, "PYTHONPATH": str(PACKAGE.parent)}
    assert subprocess.check_output([oldest_python, "-c", code], env=env, text=True).endswith("(500, 32)\n")


def test_a_terminal_gets_a_bar(server, describe):
    describe(files=[{"name": "a", "url": server.offer("a", b"data")}])
    screen, terminal = pty.openpty()
    subprocess.run([*COMMAND, "fetch"], stdout=subprocess.DEVNULL, stderr=terminal, check=True)
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError), open(screen, "rb", buffering=0) as output:
        while chunk := output.read(4096):
            shown += chunk
    assert b"a [" + b"#" * 24 + b"] 100%" in shown


def test_a_pinned_archive_verifies_until_its_file_changes(server, describe, cli):
    packed = gzip.compress(b"data")
    entry = {"name": "a", "url": server.offer("a.gz", packed), "extract": "gunzip"}
    folder = describe(files=[{**entry, "sha256": hashlib.sha256(packed).hexdigest()}])
    assert cli("verify", "d")[:2] == (1, "[FAIL] d: a is missing. Run `graflag-data fetch d`.\n")
    assert cli("fetch", "d")[0] == 0
    assert cli("verify")[:2] == (0, "[OK]   d: 1 of 1 files checked\n")
    (folder / "a").write_text("edited")
    assert cli("verify", "--json")[:2] == (1, json.dumps({"d": {"a": "changed"}}, indent=2) + "\n")


def test_nothing_pinned_is_said_plainly(describe, cli):
    (describe(files=[{"name": "a"}]) / "a").write_text("data")
    assert cli("verify")[:2] == (0, "[--]   d: nothing pinned\n")


@pytest.mark.parametrize("verb", ["verify", "status", "fetch"])
def test_a_mistyped_name_fails_with_the_nearest(cli, verb):
    code, _, err = cli(verb, "demo_hub")
    assert (code, "Did you mean demo_hubs?" in err) == (1, True)


def test_an_unbuilt_dataset_and_an_lfs_pointer_are_not_ready(server, describe, cli):
    describe("built", derived=True, build={"command": "touch out", "produces": ["out"]})
    folder = describe("cloned", files=[{"name": "a", "url": server.offer("a", b"data")}])
    (folder / "a").write_text("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 4\n")
    assert cli("status", "built")[:2] == (1, "[--]   built: not built yet: out\n")
    assert cli("status", "cloned")[:2] == (1, "[MISS] cloned: a\n")
    assert [line.split()[1] for line in cli("--root", "datasets", "list")[1].splitlines()] == ["derived", "missing:1"]
    assert (cli("fetch")[0], cli("status")[0], (folder / "a").read_text()) == (0, 0, "data")


def test_a_broken_descriptor_does_not_hide_the_others(describe, cli):
    describe("bad", files=3)
    describe("good", files=[{"name": "a", "size": 1}])
    code, out, err = cli("list", "--root", ".")
    assert (code, out.split()[0]) == (0, "good")
    assert "files must be a list" in err and err.count("[WARN]") == 1


@pytest.mark.parametrize("variable", ["GRAFLAG_DATASETS", "GRAFLAG_SHARED"])
def test_the_environment_names_the_root_or_its_parent(describe, cli, monkeypatch, tmp_path, variable):
    root = describe().parent
    monkeypatch.chdir(root / "d")
    for folder in (root, tmp_path):
        monkeypatch.setenv(variable, str(folder))
        assert list(json.loads(cli("list", "--json")[1])) == ["d"]


def test_fetch_without_a_name_never_takes_the_whole_catalogue(cli, tmp_path):
    code, _, err = cli("fetch")
    assert (code, "Name one" in err, list(tmp_path.iterdir())) == (1, True, [])


def test_a_users_folder_is_not_taken_over_by_a_bundled_name(cli, tmp_path):
    (tmp_path / "datasets/demo_hubs").mkdir(parents=True)
    (tmp_path / "datasets/demo_hubs/graph.npz").write_text("mine")
    code, _, err = cli("fetch", "demo_hubs")
    assert (code, "files of your own" in err, os.listdir("datasets/demo_hubs")) == (1, True, ["graph.npz"])


def test_an_installed_copy_fetches_bundled_datasets_into_the_workspace(describe, tmp_path):
    site, work = tmp_path / "site", tmp_path / "work"
    shutil.copytree(PACKAGE, site / "graflag_data")
    describe("base", build={"command": "echo 1 > out", "produces": ["out"]})
    root = describe("child", derived_from="base", build={"command": "cp ../base/out .", "produces": ["out"]}).parent
    bundled = shutil.copytree(root, site / "graflag_tui/bundled/datasets")
    work.mkdir()
    subprocess.run([*COMMAND, "fetch", "ch*"], cwd=work, env={**os.environ, "PYTHONPATH": str(site)}, check=True)
    assert (work / "datasets/child/out").read_text() == "1\n"
    assert {path.name for path in bundled.glob("*/*")} == {"metadata.json"}
