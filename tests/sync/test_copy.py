import pytest

from graflag_tui.core.copy import from_share, to_share
from graflag_tui.core.errors import RunError, UsageError
from graflag_tui.core.progress import Progress
from tests.sync.folders import held_by, noise, put


@pytest.fixture(params=["to the share", "from the share"])
def way(request, lab, session):
    """The folder that sources are relative to, the same for the destination, and the copy between them."""
    carry, ends = (
        (to_share, (lab.folder, lab.share)) if "to" in request.param else (from_share, (lab.share, lab.folder))
    )
    return *ends, lambda sources, dest, force=False: carry(session, sources.split(), dest, force, Progress())


@pytest.mark.parametrize(
    ("sources", "dest", "made"),
    [
        ("in/dir", "out", ["dir/a", "dir/sub/b", "old"]),
        ("in/dir/", "out", ["a", "old", "sub/b"]),
        ("in/dir/.", "out/new", ["new/a", "new/sub/b", "old"]),
        ("in/file", "out", ["file", "old"]),
        ("in/file", "out/new", ["new", "old"]),
        ("in/file", "out/new/", ["new/file", "old"]),
        ("in/file ./in/dir/sub", "out/new", ["new/file", "new/sub/b", "old"]),
    ],
)
async def test_the_trailing_slash_rule_is_rsyncs(way, sources, dest, made):
    origin, target, copy = way
    put(origin / "in/dir/a", ""), put(origin / "in/dir/sub/b", noise(70_000)), put(origin / "in/file", "1")
    put(target / "out/old", "stays")
    await copy(sources, dest)
    assert sorted(held_by(target / "out")) == made
    again = await copy(sources, dest)
    assert (again.unchanged, again.moved) == (len(made) - 1, 0)


async def test_results_are_replaced_only_by_force(way):
    origin, target, copy = way
    put(origin / "b/results.json", "b"), put(origin / "b/new", "")
    put(target / "experiments/a/results.json", "a")
    for sources, dest in [("b/", "./experiments//a"), ("b/results.json", "experiments/a/results.json")]:
        with pytest.raises(RunError, match="--force"):
            await copy(sources, dest)
    assert held_by(target / "experiments") == {"a/results.json": b"a"}
    assert len((await copy("b/", "experiments/a", True)).replaced) == 1
    assert held_by(target / "experiments/a") == held_by(origin / "b")


async def test_mistakes_are_refused_before_anything_is_copied(way):
    origin, target, copy = way
    put(origin / "a/x", "a"), put(origin / "b/x", "b"), put(target / "file", "")
    for sources, dest, why in [
        ("a typo", "out", "there is no typo"),
        ("a/x/", "out", "there is no a/x/"),
        ("a/ b/", "out", "would both become x"),
        ("a", "file", "is a file"),
    ]:
        with pytest.raises(UsageError, match=why):
            await copy(sources, dest)
    assert not (target / "out").exists()


async def test_nothing_is_written_through_a_link_below_the_destination(way, tmp_path):
    origin, target, copy = way
    outside = put(tmp_path / "outside/x", "kept").parent
    put(origin / "in/sub/x", "new"), put(origin / "in/file", "new")
    (target / "out").mkdir()
    (target / "out/sub").symlink_to(outside), (target / "out/file").symlink_to(outside / "x")
    copied = await copy("in/", "out", True)
    assert ["is a link" in reason for reason in copied.failed.values()] == [True]
    assert (held_by(outside), (target / "out/file").read_text()) == ({"x": b"kept"}, "new")


async def test_paths_stay_inside_the_share(lab, session, tmp_path):
    put(lab.folder / "x", ""), put(tmp_path / "private", "")
    for dest in ("../out", "a/../../out", ".graflag/objects"):
        with pytest.raises(UsageError):
            await to_share(session, ["x"], dest, True, Progress())
    await to_share(session, ["x"], f"{lab.share}/notes/", False, Progress())
    (lab.share / "notes/link").symlink_to(tmp_path / "private")
    for source in ("../private", "notes/link"):
        with pytest.raises(UsageError):
            await from_share(session, [source], "out", False, Progress())
    copied = await from_share(session, ["notes"], "out", False, Progress())
    assert (copied.skipped, held_by(lab.folder / "out")) == (["notes/link"], {"notes/x": b""})
