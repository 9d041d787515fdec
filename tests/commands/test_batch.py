"""`graflag-tui --batch`, on both engines."""

import json
import os
import pty
import signal
import socket
import subprocess
import sys

import pytest

from graflag_tui.core.workspace import DEMO_PLAN
from tests.harness import PROBE, Lab, eventually


def test_a_plan_runs_and_applying_it_again_runs_only_what_is_missing(anywhere):
    lab = anywhere
    lab.plan(seeds=2, more="[params]\nlr = 0.5")
    first = lab.batch()
    assert [
        (run["method"], run["dataset"], run["seed"], run["params"], run["status"], run["reason"]) for run in first
    ] == [("probe", "tiny", seed, {"lr": 0.5}, "completed", None) for seed in (0, 1)]
    assert all(
        run["metrics"]["auc_roc"] == lab.read(run, "eval/evaluation.json")["metrics"]["auc_roc"] for run in first
    )
    assert {service["name"] for service in lab.json("list", "services")} <= {"registry"}
    lab.write("methods/probe/README.md", "Notes are not code.")
    lab.plan(seeds=3, more="[params]\nLR = 5e-1\n[resources]\ncpus = 0.5")
    assert [run["status"] for run in lab.batch("--dry-run")] == ["completed", "completed", None]
    assert lab.batch()[:2] == first and len(lab.statuses()) == 3


@pytest.mark.parametrize(
    "edit",
    [("methods/probe/train_graflag.py", PROBE + "# edited"), ("datasets/tiny/edges.txt", "5 6\n")],
    ids=["code", "data"],
)
def test_other_code_or_data_is_another_run(lab, edit):
    lab.plan(seeds=1)
    (before,) = lab.batch()
    lab.write(*edit)
    assert lab.batch()[0]["experiment"] != before["experiment"]


def test_a_crash_fails_its_own_run_with_its_last_lines_and_is_retried_next_time(either):
    flag = either.share / "mended"
    either.method("probe", _DO=f"assert given['seed'] != 1 or os.path.exists({str(flag)!r}), 'bad luck'")
    either.plan(seeds=3)
    done = either.cli("--batch", "plan.toml", code=1)
    assert "  | AssertionError: bad luck" in done.stderr and "graflag logs -e exp__probe__tiny__" in done.stderr
    assert "runpy" not in done.stderr and "\x1b" not in done.stderr + done.stdout
    assert "1 failed" in done.stdout
    assert sorted(either.statuses().values()) == ["completed", "completed", "failed"]
    flag.touch()
    assert [run["status"] for run in either.batch()] == ["completed"] * 3 and len(either.statuses()) == 4
    assert json.loads(either.cli("report", "--format", "json").stdout)["cells"][0]["n"] == 3


def test_a_method_that_keeps_failing_alike_stops_taking_slots(lab):
    lab.method("broken", "import os, graflag_runner as sdk; sdk.error('no such file ' + os.getcwd()); exit(1)")
    lab.plan("broken probe", seeds=20)
    runs = lab.batch(code=1)
    assert [run["status"] for run in runs] == ["failed"] * 20 + ["completed"] * 20
    tried = [run for run in runs[:20] if not run["reason"].startswith("not run")]
    assert 3 <= len(tried) <= 3 + os.cpu_count() and all(
        "exit code 1: no such file" in run["reason"] for run in runs[:20]
    )


def test_failures_with_one_value_do_not_condemn_the_others(lab):
    lab.method("probe", _DO="assert given['lr'] > 1")
    lab.plan(seeds=8, more="[params]\nlr = [0.5, 2]")
    assert [run["status"] for run in lab.batch(code=1)] == ["failed"] * 8 + ["completed"] * 8


def test_a_dry_run_says_what_would_happen_and_does_none_of_it(swarm):
    swarm.write("methods/probe/method.toml", 'kinds = ["attributed_graph"]')
    swarm.write("images/slim/Dockerfile", f"FROM {swarm.cluster.slim_image}\nLABEL never=built")
    swarm.plan(datasets="tiny bond_disney demo_hubs uci")
    out = swarm.cli("--batch", "plan.toml", "--dry-run").stdout
    for words in (
        "left out: probe on uci",
        "would send",
        "would fetch tiny, bond_disney, demo_hubs",
        "would build slim:",
        "would run 6 of 6 runs",
    ):
        assert words in out
    assert not any(swarm.share.iterdir())


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ("metric = 'auc_rok'", "'auc_roc'"),
        ("[params]\nlrr = 1", "'lr'"),
        ("[resources]\ncpus = 9999", "no node has 9999 CPUs"),
        ("[resources]\nmemory = '99T'", "no node has"),
    ],
)
def test_a_mistake_is_refused_before_anything_runs(lab, more, words):
    lab.plan(more=more)
    done = lab.cli("--batch", "plan.toml", "--json", code=2)
    assert words in done.stderr and not done.stdout and not lab.statuses()


def test_a_share_that_cannot_be_a_folder_is_refused(lab):
    assert "has no folder" in lab.cli("list", "methods", "--share", "datasets/tiny/edges.txt", code=2).stderr


def test_an_unreachable_manager_exits_3(lab):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        lab.where = ["--host", f"127.0.0.1:{closed.getsockname()[1]}"]
        lab.plan()
        for args in (["--batch", "plan.toml"], ["list", "experiments"]):
            assert "127.0.0.1" in lab.cli(*args, code=3).stderr


def test_ctrl_c_leaves_the_sweep_running(lab):
    lab.method("probe", _UNTIL=lab.folder / "go")
    lab.plan()
    client = lab.start("--batch", "plan.toml", start_new_session=True)
    assert any("running" in line for line in client.stderr)
    os.killpg(client.pid, signal.SIGINT)
    assert "the sweep goes on" in client.communicate()[1] and client.returncode == 130
    (lab.folder / "go").touch()
    lab.wait_for("completed", 2)


def test_a_terminal_gets_a_progress_bar(lab):
    lab.env["TERM"] = "xterm"
    lab.plan(more="[params]\nsleep = 0.5")
    screen, terminal = pty.openpty()
    client = lab.start("--batch", "plan.toml", stderr=terminal)
    assert "mean ±" in client.communicate()[0]
    drawn = os.read(screen, 1 << 20).decode()
    assert "━" in drawn and "/2" in drawn and "probe on tiny" in drawn


def test_parameters_stay_text_all_the_way(either):
    text = "a b; $(touch /tmp/x) `x` {{.Node}} 'q' \"é\" \\ [/x]"
    either.method("probe", _DO="print('<' + os.environ['_NOTE'] + '>')", _NOTE="x")
    either.plan(seeds=1, more=f"[params]\nnote = {json.dumps(text)}")
    (run,) = either.batch()
    assert f"<{text}>" in either.read(run, "method_output.txt") and run["params"] == {"note": text}


def test_the_python_api_applies_a_plan_and_reports(lab):
    lab.plan(seeds=3, more="[params]\nlr = [1, 2]")
    program = f"""
import asyncio, sys, graflag_tui
async def notebook_cell():
    return graflag_tui.apply("plan.toml", local=True, share={str(lab.share)!r})
sweep = asyncio.run(notebook_cell())
assert [run["status"] for run in sweep.runs] == ["completed"] * 6
print(sweep.report().summary()["n_seeds"].tolist())
assert graflag_tui.load("plan", share={str(lab.share)!r}).render("csv") == sweep.render("csv")
assert not {{"torch", "textual"}} & set(sys.modules)
"""
    assert (
        subprocess.check_output([sys.executable, "-c", program], cwd=lab.folder, env=lab.env, text=True) == "[3, 3]\n"
    )


def test_init_never_overwrites_a_plan(lab):
    lab.cli("init", "new")
    assert (lab.folder / "new/plan.toml").read_text() == DEMO_PLAN
    lab.write("new/plan.toml", "mine")
    assert "exists already" in lab.cli("init", "new", code=2).stderr
    assert (lab.folder / "new/plan.toml").read_text() == "mine"


def test_real_data_gives_the_same_scores_here_and_on_both_nodes(mirror, cluster, tmp_path_factory):
    found = []
    for lab in (Lab(tmp_path_factory.mktemp("here")), Lab(tmp_path_factory.mktemp("there"), cluster)):
        lab.env["GRAFLAG_DATA_MIRROR"] = str(mirror)
        lab.plan("bond_dominant bond_gae degree", seeds=5, datasets="bond_inj_cora")
        runs = lab.batch()
        found.append([lab.read(run, "results.json")["scores"] for run in runs])
    assert found[0] == found[1] and found[0][0] != found[0][1]
    assert {lab.read(run, "status.json")["node"] for run in runs} == {"manager", "worker"}
    for run, expected in zip(runs, [0.77] * 5 + [0.71] * 5 + [0.725] * 5, strict=True):
        assert run["metrics"]["auc_roc"] == pytest.approx(expected, abs=0.01)
    assert eventually(lambda: cluster.docker("service", "ls", "--format={{.Name}}").split() in ([], ["registry"]))


def test_seeds_of_one_cell_are_never_split_or_mixed_by_earlier_runs(lab):
    lab.cli("run", "-m", "probe", "-d", "tiny", "-p", "LR=5e-1", "SEED=0")
    lab.plan(seeds=1)
    lab.batch()
    lab.plan(seeds=2, more="[params]\nlr = [0.1, 0.5]")
    assert [run["params"]["lr"] for run in lab.batch()] == [0.1, 0.1, 0.5, 0.5] and len(lab.statuses()) == 5
    lab.method("probe", _LR=0.2)
    lab.plan(seeds=[1])
    lab.batch()
    assert sorted(cell["n"] for cell in lab.json("report", "*")["cells"]) == [1, 1, 2, 2]


def test_flags_are_passed_only_for_declared_parameters(lab):
    lab.write("images/slim/Dockerfile", 'FROM x\nCMD ["python3", "-m", "graflag_runner", "--pass-env-args"]')
    lab.method("probe", PROBE + "print(sys.argv[1:])", _SEED=None)
    lab.plan(seeds=1, more="[params]\nlr = 2")
    flags = "['--sleep', '0', '--do', 'pass', '--until', 'none', '--lr', '2']"
    assert flags in lab.read(lab.batch()[0], "method_output.txt")


def test_a_git_lfs_pointer_is_not_data(lab):
    lab.write("datasets/tiny/edges.txt", "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n")
    lab.plan()
    assert "git lfs pull" in lab.cli("--batch", "plan.toml", code=2).stderr


def test_services_that_ended_unwatched_are_removed_by_the_next_plan(swarm):
    swarm.plan(seeds=1)
    swarm.batch("--detach")
    swarm.wait_for("completed")
    swarm.plan(seeds=[5])
    swarm.batch()
    assert {service["name"] for service in swarm.json("list", "services")} <= {"registry"}
