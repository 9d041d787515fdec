"""A run that goes wrong says so, and takes nothing else with it."""

import json
import os
import shutil
import subprocess

import psutil
import pytest

from tests.harness import PROBE, Lab, eventually


def one_slot(lab):
    """Resources under which a machine holds one pack, so that runs follow each other in it."""
    return f"[resources]\ncpus = {lab.json('status')['nodes'][0]['cpus']}\n"


def test_memory_time_and_stop_each_end_one_run_and_its_pack_goes_on(anywhere):
    lab = anywhere
    mishaps = (
        "{0: lambda: (b'x' * 2**29, time.sleep(60)), 1: lambda: time.sleep(600), 2: lambda: os.kill(os.getpid(), 9)}"
    )
    lab.method("probe", _DO=f"{mishaps}.get(given['seed'], int)()")
    lab.plan(seeds=6, more=one_slot(lab) + "memory = '200M'\ntimeout = '4s'")
    runs = lab.batch(code=1)
    assert [run["status"] for run in runs] == ["failed"] * 3 + ["completed"] * 3
    for run, words in zip(runs, ["killed for memory", "timed out after 4 s", "SIGKILL"], strict=False):
        assert words in run["reason"] and "probe starts" in lab.read(run, "method_output.txt")

    lab.method("probe", _DO="time.sleep(600 * (given['seed'] == 0))")
    lab.plan(seeds=4, more=one_slot(lab))
    stuck = lab.batch("--detach")[0]["experiment"]
    eventually(lambda: lab.statuses()[stuck] == "running")
    lab.cli("stop", "-e", stuck)
    lab.wait_for("completed", 6)
    assert lab.statuses()[stuck] == "stopped" and "probe starts" in lab.read(stuck, "method_output.txt")


@pytest.fixture
def small_share():
    """A function that puts a lab's experiments on a file system of 4 MB."""
    if os.geteuid() != 0:
        pytest.skip("mounting a small file system needs root")
    mounted = []

    def shrink(lab):
        small = lab.share / "experiments"
        small.mkdir(parents=True)
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "none", small], check=True)
        mounted.append(small)

    yield shrink
    for small in mounted:
        subprocess.run(["umount", "--lazy", small], check=True)


def test_a_run_that_finds_the_disk_full_says_so_and_its_pack_goes_on(lab, small_share):
    small_share(lab)
    flood = "import tempfile; given['seed'] or tempfile.TemporaryFile(dir=os.environ['EXP']).write(bytes(2**23))"
    lab.method("probe", _DO=flood)
    lab.plan(seeds=3, more=one_slot(lab))
    full, *rest = lab.batch(code=1)
    assert "No space left" in full["reason"] and "probe starts" in lab.read(full, "method_output.txt")
    assert [run["status"] for run in rest] == ["completed"] * 2


def test_a_disk_that_stays_full_still_gives_each_run_a_status(lab, small_share):
    small_share(lab)
    hog = "while True:\n    try: os.write(hog, bytes(4096))\n    except OSError: sys.exit(1)"
    lab.method("probe", f"import os, sys\nhog = os.open(os.environ['EXP'] + 'hog', os.O_CREAT | os.O_WRONLY)\n{hog}")
    lab.plan(seeds=6, more=one_slot(lab))
    runs = lab.batch(code=1)
    assert [run["status"] for run in runs] == ["failed"] * 6 and "disk is full" in runs[0]["reason"]
    assert all("disk is full" in run["reason"] or "No space left" in run["reason"] for run in runs)


def test_editing_during_a_sweep_changes_none_of_its_runs(anywhere):
    lab, gate = anywhere, anywhere.share / "go"
    lab.method("probe", _UNTIL=gate, _DO="print(open(os.environ['DATA'] + 'edges.txt').read())")
    lab.plan(seeds=5, more=one_slot(lab))
    runs = lab.batch("--detach")
    lab.method("probe", "raise SystemExit('edited')")
    lab.write("datasets/tiny/edges.txt", "edited")
    lab.cli("sync")
    gate.touch()
    lab.wait_for("completed", 5)
    assert not any("edited" in lab.read(run, "method_output.txt") for run in runs)


def test_a_waiting_run_says_why(either):
    either.method("probe", _SLEEP=600)
    either.plan(seeds=2, more=one_slot(either))
    either.batch("--detach")
    either.wait_for("running", 2 if either.cluster else 1)
    either.plan(seeds=[9], more=one_slot(either))
    (late,) = either.batch("--detach")
    words = "insufficient resources" if either.cluster else "waiting for a free slot"
    assert eventually(lambda: words in (either.json("list", "experiments")[0]["reason"] or ""))
    either.cli("stop", "--sweep", "plan")
    assert set(either.statuses().values()) == {"stopped"} and late["experiment"] in either.statuses()
    assert not [service for service in either.json("list", "services") if service["name"] != "registry"]


def test_a_killed_supervisor_is_started_again_by_the_next_client(lab):
    lab.method("probe", _UNTIL=lab.folder / "go")
    lab.plan(seeds=3)
    lab.batch("--detach")
    lab.wait_for("running")
    (queue,) = lab.share.glob(".graflag/queue/*")
    (supervisor,) = [
        process for process in psutil.process_iter(["cmdline"]) if str(queue) in (process.info["cmdline"] or [])
    ]
    supervisor.kill()
    (lab.folder / "go").touch()
    assert [run["status"] for run in lab.batch()] == ["completed"] * 3 and len(lab.statuses()) == 3
    assert eventually(
        lambda: not any(str(queue) in (p.info["cmdline"] or []) for p in psutil.process_iter(["cmdline"]))
    )


def test_an_interpreter_that_cannot_start_fails_the_runs_with_the_reason(lab):
    lab.write("bad.env", "PYTHON=/no/such/python\n")
    lab.plan()
    assert all("/no/such/python did not start" in run["reason"] for run in lab.batch("-c", "bad.env", code=1))


def test_an_image_that_cannot_run_a_pack_fails_the_runs_with_the_reason(swarm):
    swarm.write("images/slim/Dockerfile", f"FROM {swarm.cluster.slim_image}\nRUN pip uninstall -y psutil")
    swarm.plan(seeds=1)
    (run,) = swarm.batch(code=1)
    assert run["status"] == "failed" and "psutil" in run["reason"]


async def test_a_result_that_shows_late_on_the_share_still_counts(either, monkeypatch):
    """What a manager sees through a stale NFS cache: the pack has ended, and its run still reads as running."""
    from graflag_tui.core import steward

    either.plan(seeds=1)
    (run,) = either.batch("--detach")
    either.wait_for("completed")
    folder = either.share / "experiments" / run["experiment"]
    hidden = shutil.move(folder, either.share / "hidden")
    folder.mkdir()
    shutil.copy(hidden / "service_config.json", folder)
    (folder / "status.json").write_text(json.dumps({"status": "running"}))
    async with either.session(monkeypatch) as session:
        while {state.state for state in (await session.engine.packs()).values()} != {"complete"}:
            pass
        judge, now = steward.Steward(session), steward.monotonic()
        await judge.settle(await session.link.call("runs"))
        monkeypatch.setattr(steward, "monotonic", lambda: now + 65)
        assert "not on the share yet" in (await judge.settle(await session.link.call("runs")))[run["experiment"]]
    assert either.statuses() == {run["experiment"]: "running"}
    shutil.rmtree(folder)
    shutil.move(hidden, folder)
    assert [(again["experiment"], again["status"]) for again in either.batch()] == [(run["experiment"], "completed")]


def test_files_on_the_share_belong_to_the_ssh_user(cluster, tmp_path):
    lab = Lab(tmp_path, cluster, SSH_USER=cluster.user)
    lab.method("probe", PROBE, _DO="import getpass; getpass.getuser(); open('scratch', 'w')")
    lab.plan()
    lab.batch()
    assert {os.lstat(path).st_uid for path in lab.share.rglob("*")} == {cluster.user_id}


def test_a_run_of_another_engine_is_not_judged_here_and_says_where_it_is(lab):
    lab.plan(seeds=1)
    (run,) = lab.batch()
    folder = lab.share / "experiments" / run["experiment"]
    config = lab.read(run, "service_config.json")
    config["graflag_tui"]["engine"] = "process@elsewhere"
    (folder / "service_config.json").write_text(json.dumps(config))
    (folder / ".outcome").unlink()
    (folder / "status.json").write_text('{"status": "queued"}')
    client = lab.start("--batch", "plan.toml")
    assert any("submitted to process@elsewhere" in line for line in client.stderr)
    lab.cli("stop", "-e", run["experiment"])
    client.communicate()
    assert client.returncode == 1 and lab.batch()[0]["status"] == "completed"
