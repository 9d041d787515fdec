"""The verbs as a user runs them, and transfers over real SSH."""

import os
import signal
import subprocess
import sys

import pytest

from graflag_remote.errors import LinkError
from graflag_remote.sync import transfer
from graflag_remote.trees import Tree, local_files, share_files, store, under
from graflag_tui.core import sync
from graflag_tui.core.progress import Progress
from tests.harness import eventually
from tests.sync.folders import held_by, noise, put

DATA = "datasets/tiny/data.bin"


def test_sync_and_copy_from_the_command_line(linked, tmp_path):
    lab, method = linked, tmp_path / "any name"
    put(method / ".env", b"\xef\xbb\xbfMETHOD_NAME=mine\r\n"), put(method / "train.py", "one\n")
    assert "would send methods/mine/train.py" in lab.cli("sync", "--path", method, "--dry-run").stdout
    assert not (lab.share / "methods").exists()
    lab.cli("sync", "--path", method)
    lab.cli("sync", "--path", method, "--lib")
    assert held_by(lab.share / "methods/mine") == held_by(lab.share / "libs/any name") == held_by(method)

    put(method / "train.py", "mine\n"), put(lab.share / "methods/mine/train.py", "theirs\n")
    assert "methods/mine/train.py: conflict" in lab.cli("sync", "--path", method, code=1).stderr
    assert "-theirs\n+mine" in lab.cli("sync", "--path", method, "--diff").stdout
    lab.cli("sync", "--path", method, "--pull", "--force", "train.py")
    assert (method / "train.py").read_text() == "theirs\n"

    lab.cli("copy", "-s", "datasets/tiny", "--dest", "notes", "-r")
    lab.cli("copy", "--from-remote", "-s", "notes/", "--dest", "back")
    assert held_by(lab.folder / "back") == held_by(lab.folder / "datasets")


def test_a_synced_method_runs_elsewhere_without_the_file_that_was_removed(lab, tmp_path):
    lab.method("probe", _DO="print('files:', sorted(os.listdir()))")
    extra = lab.write("methods/probe/extra.py", "")
    lab.cli("sync")
    extra.unlink()
    lab.cli("sync")
    lab.folder = tmp_path
    assert "files: ['.env', 'train_graflag.py']" in lab.cli("run", "-m", "probe", "-d", "tiny").stdout


async def test_only_the_blocks_around_an_insertion_travel_either_way(linked, monkeypatch):
    data = noise(6_000_000)
    here, there = put(linked.folder / DATA, data), linked.share / DATA
    async with linked.session(monkeypatch) as session:
        assert (await sync.push(session)).moved > len(data)
        for edited, carry in [(here, sync.push), (there, sync.pull)]:
            data = b"first" + data[:3_000_000] + noise(1024, 1) + data[3_000_100:]
            put(edited, data)
            assert (await carry(session)).moved < len(data) / 100
            assert here.read_bytes() == there.read_bytes() == data


@pytest.mark.parametrize("carry", [sync.push, sync.pull])
async def test_a_link_that_drops_mid_transfer_leaves_the_old_file_whole(remote, monkeypatch, carry):
    old, new = noise(100_000), noise(14_000_000, 1)
    source, target = put(remote.folder / DATA, old), remote.share / DATA
    if carry is sync.pull:
        source, target = target, source

    class Dropping(Progress):
        def advance(self, file, done, total):
            remote.cluster.drop_link()

    monkeypatch.setattr(transfer, "AT_ONCE", 2)
    async with remote.session(monkeypatch) as session:
        await sync.push(session)
        put(source, new)
        try:
            with pytest.raises(LinkError):
                await carry(session, progress=Dropping())
        finally:
            remote.cluster.restore_link()
        eventually(lambda: sorted(os.listdir(target.parent)) == ["data.bin", "edges.txt"])
        assert target.read_bytes() == old
        assert not (await carry(session)).held
        assert target.read_bytes() == new


def test_watching_outlasts_a_dropped_link(remote):
    with remote.start("sync", "--watch") as process:
        try:
            while "synced" not in (line := process.stderr.readline()):
                assert line
            remote.cluster.drop_link()
            put(remote.folder / DATA, "later")
            assert "trying again" in process.stderr.readline()
            remote.cluster.restore_link()
            eventually((remote.share / DATA).exists)
            process.send_signal(signal.SIGINT)
            assert process.wait() == 130
        finally:
            remote.cluster.restore_link()
            process.kill()


def test_a_full_disk_is_named_and_leaves_the_old_file(lab):
    put(lab.folder / DATA, "old")
    lab.cli("sync")
    put(lab.folder / DATA, noise(12_000_000))
    limited = (
        "import resource, sys; resource.setrlimit(resource.RLIMIT_FSIZE, (10**6,) * 2); import graflag_tui.__main__"
    )
    done = subprocess.run(
        [sys.executable, "-c", limited, *lab.where, "sync"], cwd=lab.folder, env=lab.env, capture_output=True, text=True
    )
    assert (done.returncode, f"{DATA}: changed here: File too large" in done.stderr) == (1, True)
    assert held_by(lab.share / "datasets/tiny") == {"data.bin": b"old", "edges.txt": b"0 1\n1 2\n"}


async def test_the_agent_needs_no_more_than_the_oldest_python(lab, monkeypatch, oldest_python):
    monkeypatch.setattr(sys, "executable", oldest_python)
    async with lab.session(monkeypatch) as session:
        for seed, (root, carry) in enumerate(
            [(lab.folder, sync.push), (lab.folder, sync.push), (lab.share, sync.pull)]
        ):
            put(root / DATA, noise(9, seed) + noise(2_000_000))
            assert not (await carry(session)).held
        assert await store(session.link, [Tree(local_files(lab.folder))])
        assert await sync.status(session) == []


async def test_a_frozen_tree_gets_a_changed_large_file_as_a_diff(linked, monkeypatch):
    data, folder = noise(3_000_000), linked.folder / "datasets/tiny"
    put(linked.share / DATA, data)
    async with linked.session(monkeypatch) as session:
        link, sizes, trees = session.link, [], {}
        call = link.call
        monkeypatch.setattr(
            link, "call", lambda op, blob=b"", **args: sizes.append(len(blob)) or call(op, blob, **args)
        )
        for _ in range(2):  # first against the share's own dataset, then against the tree before
            data = data[:1000] + b"inserted" + data[1000:]
            put(folder / "data.bin", data)
            tree = Tree(under("tiny", local_files(folder)), "data")
            assert folder / "data.bin" in await store(link, [tree])
            trees[tree.path] = held_by(folder)
            (linked.share / DATA).unlink(missing_ok=True)
        assert sum(sizes) < len(data) / 100
        assert {path: held_by(linked.share / path / "tiny") for path in trees} == trees
        assert await store(link, [tree]) == []

        put(linked.share / "libs/theirs/run.sh", "true").chmod(0o755)
        own = Tree(await share_files(link, "libs/theirs"))
        assert await store(link, [own]) == []
        assert (linked.share / own.path / "run.sh").stat().st_mode & 0o777 == 0o555
