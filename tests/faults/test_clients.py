"""Clients die, lose their link and race each other. Runs do not care."""

import asyncio
import json

from graflag_tui.core.board import Board
from graflag_tui.core.runs import follow_log
from tests.harness import eventually


def gate_of(lab):
    return lab.share / "go"


def test_fifty_runs_finish_after_their_client_is_killed(anywhere):
    lab = anywhere
    lab.method("probe", _UNTIL=gate_of(lab))
    lab.plan(seeds=50)
    client = lab.start("--batch", "plan.toml")
    assert any("50 runs on" in line for line in client.stderr)
    client.kill()
    client.communicate()
    gate_of(lab).touch()
    lab.wait_for("completed", 50)
    assert sorted((run["seed"], run["status"]) for run in lab.json("list", "experiments")) == [
        (seed, "completed") for seed in range(50)
    ]


def test_a_submission_cut_short_in_its_build_is_completed_by_applying_again(swarm):
    swarm.write("images/slow/Dockerfile", f"FROM {swarm.cluster.slim_image}\nRUN echo {swarm.share.name} && sleep 4")
    swarm.method("slow", IMAGE="slow")
    swarm.plan("probe slow", seeds=3)
    client = swarm.start("--batch", "plan.toml")
    assert any("building slow" in line for line in client.stderr)
    swarm.wait_for("building", 3)
    client.kill()
    client.communicate()
    assert [run["status"] for run in swarm.batch()] == ["completed"] * 6 and len(swarm.statuses()) == 6


async def test_a_submission_cut_short_before_its_packs_is_completed_by_applying_again(anywhere, monkeypatch):
    from graflag_tui.core import sweeps
    from graflag_tui.core.plan import load_plan
    from graflag_tui.core.progress import Progress

    plan = load_plan(anywhere.plan(seeds=4, more="[resources]\ncpus = 0.5"))
    async with anywhere.session(monkeypatch) as session:
        submit = session.engine.submit

        async def half(tasks):
            await submit(tasks[:2])
            applying.cancel()
            await asyncio.sleep(60)

        monkeypatch.setattr(session.engine, "submit", half)
        applying = asyncio.create_task(sweeps.apply(session, plan, Progress()))
        await asyncio.wait([applying])
    assert len(anywhere.statuses()) == 4
    assert [run["status"] for run in anywhere.batch()] == ["completed"] * 4 and len(anywhere.statuses()) == 4


def test_two_clients_that_apply_one_plan_at_once_share_its_runs(anywhere):
    anywhere.plan(seeds=8)
    clients = [anywhere.start("--batch", "plan.toml", "--json") for _ in range(2)]
    first, second = (json.loads(client.communicate()[0])["runs"] for client in clients)
    assert first == second and list(anywhere.statuses().values()) == ["completed"] * 8


def test_run_outlasts_a_dropped_link_with_no_line_lost_or_repeated(over_ssh):
    over_ssh.method(
        "probe", _DO="[(print('line', i), time.sleep(0.004)) for i in range(1000)]", _UNTIL=gate_of(over_ssh)
    )
    client = over_ssh.start("run", "-m", "probe", "-d", "tiny")
    lines = [client.stdout.readline() for _ in range(20)]
    over_ssh.cluster.drop_link()
    try:
        gate_of(over_ssh).touch()
        over_ssh.wait_for("completed")
        assert client.poll() is None
    finally:
        over_ssh.cluster.restore_link()
    lines += client.stdout.readlines()
    assert client.wait() == 0
    assert [line for line in lines if line.startswith("line")] == [f"line {i}\n" for i in range(1000)]


async def test_fifty_live_logs_share_one_connection_and_a_lost_link_fails_no_run(over_ssh, monkeypatch):
    over_ssh.method("probe", _UNTIL=gate_of(over_ssh))
    over_ssh.plan(seeds=50)
    names = [run["experiment"] for run in over_ssh.batch("--detach")]
    async with over_ssh.session(monkeypatch) as session:
        board = Board(session, names)

        async def whole_log(name):
            return b"".join([data async for data in follow_log(board, session, name, build=False)]).decode()

        logs, phase = asyncio.gather(*map(whole_log, names)), "up"
        try:
            async for _ in board.until_finished():
                statuses = {run["status"] for run in board.runs.values()}
                assert "failed" not in statuses and "stopped" not in statuses
                if phase == "up" and "running" in statuses:
                    over_ssh.cluster.drop_link()
                    phase = "down"
                elif phase == "down" and board.problem:
                    gate_of(over_ssh).touch()
                    eventually(lambda: "completed" in over_ssh.statuses().values())
                    over_ssh.cluster.restore_link()
                    phase = "back"
        finally:
            over_ssh.cluster.restore_link()
        assert phase == "back" and board.problem is None
        assert await logs == [f"probe starts {seed}\nprobe ends\n" for seed in range(50)]
