import asyncio
import contextlib
import json
import os
import shutil

import pytest

from graflag_remote.errors import RemoteError
from graflag_remote.sync.transfer import Outgoing, Transfer
from graflag_tui.core import sync
from graflag_tui.core.errors import UsageError
from graflag_tui.core.scope import Scope
from tests.sync.folders import held_by, noise, put

M = "methods/probe"


async def states(session):
    return {difference.path: difference.state for difference in await sync.status(session)}


def paths(differences):
    return [difference.path for difference in differences]


async def test_each_state_is_told_apart_and_only_safe_ones_are_carried(lab, session):
    here, there = lab.folder / M, lab.share / M
    for name in ("changed", "removed", "theirs", "both"):
        put(here / name, "0")
    await sync.push(session)
    for path in (here / "new", here / "changed", there / "theirs", there / "only", here / "both", here / "foreign"):
        put(path, "1")
    put(there / "both", "2"), put(there / "foreign", "2")
    (here / "removed").unlink()
    assert await states(session) == {
        f"{M}/new": "new here",
        f"{M}/changed": "changed here",
        f"{M}/removed": "removed here",
        f"{M}/theirs": "changed on the share",
        f"{M}/only": "only on the share",
        f"{M}/both": "conflict",
        f"{M}/foreign": "conflict",
    }
    before = held_by(there)
    assert len((await sync.push(session, dry_run=True)).done) == 3
    assert held_by(there) == before

    outcome = await sync.push(session)
    assert paths(outcome.held) == [f"{M}/both", f"{M}/foreign", f"{M}/theirs"]
    del before["removed"]
    assert held_by(there) == before | {"new": b"1", "changed": b"1"}

    assert paths((await sync.pull(session)).done) == [f"{M}/only", f"{M}/theirs"]
    await sync.pull(session, [f"{M}/both"], force=True)
    await sync.push(session, [f"{M}/foreign"], force=True)
    assert ((here / "both").read_text(), (there / "foreign").read_text()) == ("2", "1")
    assert await states(session) == {}


async def test_an_edit_of_the_same_size_and_an_older_time_is_sent(lab, session):
    for size in (10, 300_000):
        file = put(lab.folder / M / "data", noise(size))
        await asyncio.sleep(0.12)  # old enough for its hash to be cached
        await sync.push(session)
        for seed, times in enumerate([(file.stat().st_atime_ns, file.stat().st_mtime_ns), (5, 5)], 1):
            os.utime(put(file, noise(size, seed)), ns=times)
            await sync.push(session)
            assert (lab.share / M / "data").read_bytes() == noise(size, seed)


async def test_an_edit_on_the_share_right_after_a_push_is_noticed(lab, session):
    put(lab.folder / M / "data", noise(300_000))
    await sync.push(session)
    with (lab.share / M / "data").open("r+b") as file:
        file.write(b"edit")
    assert await states(session) == {f"{M}/data": "changed on the share"}


async def test_force_removes_a_file_of_the_shares_only_by_its_own_path(lab, session):
    await sync.push(session)
    cache = put(lab.share / M / "cache.pt", "theirs")
    await sync.push(session, force=True)
    await sync.push(session, [M], force=True)
    assert cache.exists()
    await sync.push(session, [f"{M}/cache.pt"], force=True)
    assert not cache.exists()


async def test_a_file_that_was_there_first_outlives_its_local_copy(lab, session):
    original = put(lab.share / "datasets/tiny/edges.txt", (lab.folder / "datasets/tiny/edges.txt").read_bytes())
    await sync.push(session)
    (lab.folder / "datasets/tiny/edges.txt").unlink()
    assert paths((await sync.push(session)).held) == ["datasets/tiny/edges.txt"]
    assert original.exists()


async def test_a_whole_folder_is_removed_only_by_name_and_then_is_no_longer_synced(lab, session):
    await sync.push(session)
    assert json.loads((lab.share / ".graflag/synced/methods/probe.json").read_text())["format"] == 1
    shutil.rmtree(lab.folder / M)
    assert set((await states(session)).values()) == {"removed here"}
    await sync.push(session, force=True)
    assert (await session.catalogue()).resolve("methods", "probe").origin == "synced"
    await sync.push(session, [M])
    assert not (lab.share / M).exists()
    assert not (lab.share / ".graflag/synced/methods/probe.json").exists()


async def test_a_pulled_method_is_replaced_only_by_force_and_only_a_push_makes_it_synced(lab, session):
    put(lab.share / "methods/theirs/.env", "METHOD_NAME=theirs")
    await sync.pull(session, ["methods/theirs"])
    assert (await session.catalogue()).resolve("methods", "share:theirs").origin == "share"
    put(lab.folder / "methods/theirs/.env", "METHOD_NAME=theirs\n_LR=1")
    assert paths((await sync.push(session)).held) == ["methods/theirs/.env"]
    assert (lab.share / "methods/theirs/.env").read_text() == "METHOD_NAME=theirs"
    assert not (await sync.push(session, force=True)).held
    assert (await session.catalogue()).resolve("methods", "share:theirs").origin == "synced"


async def test_files_and_folders_swap_places_and_modes_travel(lab, session):
    here, there = lab.folder / M, lab.share / M
    put(here / "a", "file"), put(here / "b/inner", "in a folder")
    put(here / "__pycache__/x.pyc", ""), put(here / os.fsdecode(b"odd \xff\n$(name)"), "").chmod(0o600)
    await sync.push(session)
    assert not (there / "__pycache__").exists()
    (here / "a").unlink(), shutil.rmtree(here / "b"), shutil.rmtree(here / "__pycache__")
    put(here / "a/inner", "in a folder"), put(here / "b", "file")
    (here / "train_graflag.py").chmod(0o755)
    assert not (await sync.push(session)).held
    assert held_by(there) == held_by(here)
    assert {path.name: path.stat().st_mode for path in there.iterdir()} == {
        path.name: path.stat().st_mode for path in here.iterdir()
    }


async def test_no_link_on_the_share_is_written_or_removed_through(lab, session):
    here, there, results = lab.folder / M, lab.share / M, lab.share / "experiments/exp"
    for folder in (here / "sub", results):
        put(folder / "kept", "0"), put(folder / "large", noise(50_000))
    put(here / "file", "0")
    await sync.push(session)
    before = held_by(results)
    shutil.rmtree(there / "sub"), (there / "file").unlink()
    (there / "sub").symlink_to(results), (there / "file").symlink_to(results / "kept")
    (here / "sub/kept").unlink(), put(here / "sub/large", noise(2_000_000)), put(here / "file", "1")
    assert paths((await sync.push(session)).held) == [f"{M}/file", f"{M}/sub", f"{M}/sub/large"]
    assert not (await sync.pull(session, force=True)).done
    assert not (await sync.push(session, force=True)).held
    assert (held_by(results), held_by(there)) == (before, held_by(here))

    shutil.rmtree(there), there.symlink_to(results)
    with pytest.raises(RemoteError, match="is a link"):
        await sync.push(session, force=True)
    assert held_by(results) == before


async def test_a_link_here_is_read_through_but_never_written_through(lab, session, tmp_path):
    disk = put(tmp_path / "disk/data", "0").parent
    (lab.folder / M / "linked").symlink_to(disk)
    (disk / "circle").symlink_to(disk)
    await sync.push(session)
    assert held_by(lab.share / M / "linked") == {"data": b"0"}
    put(lab.share / M / "linked/data", "1")
    assert "is a link" in (await sync.pull(session, force=True)).held[0].reason
    assert (disk / "data").read_text() == "0"

    put(lab.share / M / "linked/data", "0")
    disk.rename(tmp_path / "unmounted")
    assert not (await sync.push(session)).done


async def test_the_shares_datasets_may_be_on_another_disk(lab, session, tmp_path):
    (tmp_path / "disk").mkdir()
    (lab.share / "datasets").symlink_to(tmp_path / "disk")
    await sync.push(session)
    assert held_by(tmp_path / "disk") == held_by(lab.folder / "datasets")


@pytest.mark.parametrize("size", [10, 3_000_000])
async def test_a_file_that_changes_at_either_end_meanwhile_is_not_replaced(lab, session, size):
    file, target = put(lab.folder / M / "data", noise(size)), lab.share / M / "data"
    (seen,) = [found for found in await sync.status(session) if found.name == "data"]
    transfer = Transfer(session.link)
    put(target, "theirs")
    await transfer.send(M, [Outgoing(file, "data", seen.here, None)])
    assert "changed a moment ago" in transfer.failed[seen.path]
    put(file, noise(size, 1))
    await transfer.send(M, [Outgoing(file, "other", seen.here, None), Outgoing(file, "../../out", seen.here, None)])
    assert "changed while" in transfer.failed[f"{M}/other"]
    assert "not a path inside" in transfer.failed[f"{M}/../../out"]
    assert held_by(lab.share / "methods") == {"probe/data": b"theirs"}


async def test_bad_names_and_paths_are_refused(lab, session, tmp_path):
    for name in ("../experiments", "a/b", ".."):
        with pytest.raises(UsageError, match=r"\.env: METHOD_NAME"):
            Scope.at(put(tmp_path / "m/.env", f"METHOD_NAME={name}").parent)
    for path in ("experiments/x", "methods/../experiments", str(tmp_path), "methods/typo", f"{M}/typo"):
        with pytest.raises(UsageError, match=r"does not touch|there is no"):
            await sync.push(session, [path], force=True)
    with pytest.raises(RemoteError, match="not a folder that sync may touch"):
        await session.link.call("remove_files", folder="experiments/x", source="s", files={})
    with pytest.raises(UsageError, match="lies inside"):
        await sync.push(session, scope=Scope.at(tmp_path, lib=True))
    assert await sync.status(session, Scope.at(lab.share)) == []
    with pytest.raises(UsageError, match="METHOD_NAME"):
        await sync.push(session, scope=Scope.at(lab.share))
    put(lab.share / ".graflag/synced/methods/probe.json", '{"format": 99}')
    with pytest.raises(RemoteError, match="newer graflag-tui"):
        await sync.push(session)


@pytest.mark.parametrize(
    ("there", "here", "told"),
    [
        ("a\nb\n", "a\n\x1b[2Jc\n", " a\n-b\n+c"),
        (None, b"caf\xe9\n", "+caf\\xe9"),
        ("a", b"\0\1", "binary file"),
        ("a\n", "a\r\n", "only in its line endings"),
        ("a", "x" * 2_000_000, "too large"),
        ("a", "x" * 900_000, "x…"),
        ("a", "x\n" * 9000, "cut after 2,000 lines"),
        ("x\n" * 9000 + "a\n" + "x\n" * 9000, "x\n" * 9000 + "b\n" + "x\n" * 9000, "@@ -8998,7 +8998,7 @@"),
        ("x\n" * 9000, "y\n" * 9000, "too many"),
    ],
    ids=lambda value: str(value)[:12],
)
async def test_a_text_diff_is_bounded_and_printable(lab, session, there, here, told):
    put(lab.folder / M / "file", here)
    if there:
        put(lab.share / M / "file", there)
    (difference,) = [found for found in await sync.status(session) if found.name == "file"]
    text = await sync.text_diff(session, difference)
    assert told in text
    assert len(text) < 20_000


async def test_watching_sends_edits_and_new_folders(lab, session):
    async with contextlib.aclosing(sync.watch(session)) as outcomes:
        assert len((await anext(outcomes)).done) == 4
        put(lab.folder / "libs/mine/__init__.py", "")
        (lab.folder / M / "train_graflag.py").unlink()
        assert paths((await anext(outcomes)).done) == ["libs/mine/__init__.py", f"{M}/train_graflag.py"]
