"""The rules behind the list of runs: what belongs to a sweep, its time left, and retrying within it."""

import asyncio
from datetime import UTC, datetime

import pytest

from graflag_tui.core.groups import Group, Groups
from graflag_tui.core.progress import Progress
from graflag_tui.core.retry import retry
from graflag_tui.core.runs import list_runs

NOW = 1_000_000


def run(status="completed", method="a", took=None, since=0, **more):
    started = datetime.fromtimestamp(NOW - since, UTC).isoformat()
    basics = {"status": status, "method": method, "dataset": "d", "started": started, "created": ""}
    return basics | {"resources": {"exec_time_ms": took and 1000 * took}} | more


@pytest.mark.parametrize(
    ("runs", "left"),
    [
        ([run("running"), run("queued")], None),
        ([run(took=10), run("queued")], None),
        ([run(took=10), run("running", since=4)], 6),
        ([run(took=10), run("running", since=4), run("running", since=6), run("queued")], 10),
        ([run(took=10), run(method="b", took=100), run("running", "b", since=40), run("running", since=9)], 60),
        ([run(took=10), run(method="b", took=30), run("running", "new", since=5)], 15),
        ([run(took=10), run("failed", took=1), run("running", since=50), run("queued")], 10),
    ],
)
def test_time_left_follows_from_like_runs(runs, left):
    assert Group(("s", False), dict(enumerate(runs))).time_left(NOW) == left


def test_a_sweep_is_what_its_latest_submission_lists():
    homes = {"old": ("s", "1"), "kept": ("s", "1"), "new": ("s", "2"), "lone": (None, "3"), "early": ("s", "5")}
    runs = {name: run(sweep=sweep, submission=submission) for name, (sweep, submission) in homes.items()}
    lists = [("s", "1", ["old", "kept"]), ("s", "2", ["kept", "new"]), ("t", "4", ["kept"])]
    groups = Groups()
    groups.learn([dict(zip(("name", "submission", "experiments"), row, strict=True)) for row in lists], runs)
    assert {group.title: set(group.members) for group in groups.ordered} == {
        "s": {"kept", "new", "early"},
        "s (replaced runs)": {"old"},
        "t": {"kept"},
        "single runs": {"lone"},
    }
    del runs["kept"]
    groups.update(runs, ["kept"])
    assert not groups.get(("t", False)) and set(groups.get(("s", False)).members) == {"new", "early"}


async def test_a_retry_takes_the_failed_runs_place_with_todays_defaults(lab, monkeypatch):
    lab.method("flaky", _DO="1/0")
    lab.plan("probe flaky", seeds=[5], more='[params]\nlr = 0.3\n[resources]\ntimeout = "9m"')
    good, bad = await asyncio.to_thread(lab.batch, code=1)
    lab.method("flaky")
    async with lab.session(monkeypatch) as session:
        (new,) = await retry(session, await list_runs(session), Progress(), "plan")
    await asyncio.to_thread(lab.wait_for, "completed", 2)
    ours = lab.read(new, "service_config.json")["graflag_tui"]
    assert (ours["sweep"], ours["seed"], ours["params"], ours["resources"]["timeout"]) == ("plan", 5, {"lr": 0.3}, 540)
    cells = lab.json("report", "plan")["cells"]
    assert {cell["method"]: (cell["experiments"], cell["failed"]) for cell in cells} == {
        "probe": ([good["experiment"]], []),
        "flaky": ([new], []),
    }
    assert lab.statuses()[bad["experiment"]] == "failed"
