"""GraFlag's verbs, on both engines."""

import json
import re

import pytest

from tests.harness import PROBE, eventually

RUN = ("run", "-m", "probe", "-d", "tiny")


def test_run_logs_evaluate_verify_list_and_status(either):
    lab = either
    lab.method("probe", _DO="[print('line', i) for i in range(500)]")
    done = lab.cli(*RUN)
    name = done.stdout.split()[-1]
    assert re.fullmatch(r"exp__probe__tiny__\d{8}_\d{6}", name)
    lines = [f"line {i}" for i in range(500)]
    for printed in (done.stdout, lab.cli("logs", "-e", f"experiments/{name}/", "--tee", "copy.txt").stdout):
        assert [line for line in printed.splitlines() if line.startswith("line")] == lines
    assert "line 499" in (lab.folder / "copy.txt").read_text()
    report = lab.json("evaluate", "-e", name)
    assert report == lab.read(name, "eval/evaluation.json")
    assert (
        (lab.share / "experiments" / name / "eval" / report["plots"]["roc_curve"]).read_bytes().startswith(b"\x89PNG")
    )
    assert "[INFO] 0 failed" in lab.cli("verify", "-e", name).stdout
    assert lab.json("verify", "-e", name)["n_scores"] == 40
    assert [(run["experiment"], run["status"]) for run in lab.json("list", "experiments")] == [(name, "completed")]
    assert next(row for row in lab.json("list", "datasets") if row["name"] == "tiny")["bytes"] == 8
    status = lab.json("status")
    assert status["runs"] == {"completed": 1} and len(status["nodes"]) == (2 if lab.cluster else 1)
    for what in ("methods", "datasets", "experiments"):
        assert what[:-1].upper() in lab.cli("list", what).stdout


def test_runs_started_in_one_second_each_get_a_folder(lab):
    clients = [lab.start(*RUN, "-p", f"SEED={seed}", "--json") for seed in range(4)]
    runs = [json.loads(client.communicate()[0]) for client in clients]
    assert len({run["experiment"] for run in runs}) == 4
    for seed, run in enumerate(runs):
        assert lab.read(run, "service_config.json")["env_contents"]["_SEED"] == str(seed)
        assert f"probe starts {seed}" in lab.read(run, "method_output.txt")


@pytest.mark.parametrize("name", ["/", "", ".", "..", "../experiments", "*", "typo"])
def test_only_an_existing_experiment_can_be_stopped_or_deleted(lab, name):
    (lab.share / "experiments/exp__a__b__20260101_000000").mkdir(parents=True)
    assert "there is no experiment" in lab.cli("stop", "-e", name, "--rm", code=2).stderr
    assert (lab.share / "experiments/exp__a__b__20260101_000000").is_dir()


def test_parameters_accumulate_and_are_normalised(lab):
    lab.method("probe", _TAG="x")
    run = lab.json(*RUN, "-p", "lr=1e-3", "-p", "_SLEEP=0.01", "tag=01")
    contents = lab.read(run, "service_config.json")["env_contents"]
    assert {key: contents[key] for key in contents if "LR" in key.upper() or key in ("_SLEEP", "_TAG")} == {
        "_LR": "1e-3",
        "_SLEEP": "0.01",
        "_TAG": "01",
    }


@pytest.mark.parametrize(
    ("pair", "words"),
    [
        ("EXP=3", "set by the runner"),
        ("SLEP=1", "did you mean 'sleep'"),
        ("LR", "NAME=VALUE"),
        ("SEED=x", "whole number"),
    ],
)
def test_a_bad_parameter_is_refused_before_launch(lab, pair, words):
    assert words in lab.cli(*RUN, "-p", pair, code=2).stderr and not lab.statuses()


def test_the_device_that_ran_is_the_one_recorded(lab):
    lab.method("probe", _GPU=0, _DO="print('gpu', os.environ['_GPU'], repr(os.environ['CUDA_VISIBLE_DEVICES']))")
    run = lab.json(*RUN, "--no-gpu")
    config = lab.read(run, "service_config.json")
    assert (config["env_contents"]["_GPU"], config["gpu_required"]) == ("-1", False)
    assert "gpu -1 ''" in lab.read(run, "method_output.txt")


def test_a_run_is_repeated_from_its_config_and_flags_win(lab):
    first = lab.json(*RUN, "-p", "LR=0.3", "SEED=7", "--timeout", "5m")
    config = lab.share / "experiments" / first["experiment"] / "service_config.json"
    again = lab.json("run", "--from-config", config)
    assert again["experiment"] != first["experiment"]
    assert [again[key] for key in ("seed", "params", "metrics")] == [7, {"lr": 0.3}, first["metrics"]]
    assert lab.read(again, "service_config.json")["graflag_tui"]["resources"]["timeout"] == 300
    assert lab.json("run", "--from-config", config, "-p", "lr=0.4")["params"] == {"lr": 0.4}


def test_names_come_from_the_config_and_may_be_long(either):
    method, dataset = "a_method_with_a_very_long_name_indeed_v0.1", "a__b_dataset_with_a_very_long_name_too"
    either.method(method)
    either.write(f"datasets/{dataset}/edges.txt", "0 1")
    either.cli("run", "-m", method, "-d", dataset)
    assert [(run["method"], run["dataset"]) for run in either.json("list", "experiments")] == [(method, dataset)]


def test_an_unsupported_dataset_or_a_missing_gpu_is_refused_at_once(swarm):
    assert "no node offers one" in swarm.cli(*RUN, "--gpu", code=2).stderr
    swarm.method("probe", SUPPORTED_DATASETS="bond_*")
    assert "SUPPORTED_DATASETS is bond_*" in swarm.cli(*RUN, code=2).stderr
    assert not swarm.statuses()


def test_stop_ends_a_followed_run_and_rm_deletes_it(either):
    either.method("probe", _SLEEP=600)
    client = either.start(*RUN)
    (name,) = either.wait_for("running")
    follower = either.start("logs", "-f", "-e", name)
    assert any("probe starts" in line for line in follower.stdout)
    either.cli("stop", "-e", name)
    assert "stopped by the user" in client.communicate()[0] and client.returncode == 1
    follower.communicate()
    assert "probe starts" in either.read(name, "method_output.txt")
    either.cli("stop", "-e", name, "--rm")
    assert eventually(lambda: not any((either.share / "experiments").iterdir()))


def test_verify_fails_a_parameter_that_reached_nothing(lab):
    lab.method("probe", PROBE.replace("params()", "params(lambda seed, do, sleep, until: 0)"))
    assert "LR" in lab.cli("verify", "-e", lab.json(*RUN, "-p", "LR=5")["experiment"], code=1).stdout


def test_a_clusters_plugins_run_with_its_runs_but_here_only_with_consent(swarm):
    plugin = swarm.share / "libs/graflag_evaluator/plugins/mine.py"
    plugin.parent.mkdir(parents=True)
    plugin.write_text(
        "from graflag_evaluator import MetricCalculator as M\n"
        "M.register_metric('NODE_ANOMALY_SCORES', lambda scores, truth, **_: {'size': len(scores)})"
    )
    run = swarm.json(*RUN)
    assert run["metrics"]["size"] == 40
    assert "--plugins" in swarm.cli("evaluate", "-e", run["experiment"], code=2).stderr
    assert swarm.json("evaluate", "-e", run["experiment"], "--plugins")["metrics"]["size"] == 40


def test_report_takes_sweeps_globs_metrics_and_formats(lab):
    lab.method("other")
    lab.plan("probe other", seeds=3, more="name = 'a & b'")
    lab.batch()
    assert "a & b" in lab.cli("report").stdout
    lab.cli("report", "a & b", "--out", "out/table.tex")
    assert r"a \& b" in (lab.folder / "out/table.tex").read_text()
    cost = lab.json("report", "exp__other__*", "--metric", "exec_time_ms")
    assert (cost["methods"], cost["lower_is_better"]) == (["other"], True)
    assert "did you mean 'a & b'" in lab.cli("report", "a&b", code=2).stderr
    assert "'auc_pr'" in lab.cli("report", "--metric", "aucpr", code=2).stderr
