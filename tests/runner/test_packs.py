"""A forked run behaves as a process of its own would."""

import pytest

from graflag_runner.experiment import Experiment, status_document
from graflag_runner.supervisor.launch import python_arguments
from tests.harness import PROBE


@pytest.mark.parametrize(
    ("command", "arguments"),
    [
        ("python3 train.py", ["train.py"]),
        ("python3 -u -m a.b --tag 'x; y'", ["-m", "a.b", "--tag", "x; y"]),
        ("python3 train.py > out", None),
        ("python3 train.py --lr $_LR", None),
        ("python3 a.py && python3 b.py", None),
        ("python3 -O train.py", None),
        ("python2 train.py", None),
        ("A=1 python3 train.py", None),
        ("python3 t.py \"it's $HOME, isn't it\"", None),
        ("python3 -m", None),
        ("python3 'open", None),
    ],
)
def test_only_plain_python_commands_fork(command, arguments):
    assert python_arguments(command) == arguments


def test_runs_of_a_pack_share_no_state(lab):
    script = """
import atexit, os, sys, threading, time
import numpy as np
import helper
assert not hasattr(np, "touched") and not os.path.exists("scratch") and "LEAK" not in os.environ
np.touched = os.environ["LEAK"] = "yes"
open("scratch", "w").close()
print("random", np.random.rand(), "main", __name__, sys.argv, "parent", os.getppid())
unclosed = open(os.environ["EXP"] + "unclosed.txt", "w")
unclosed.write("kept")
atexit.register(print, "atexit ran")
threading.Thread(target=lambda: (time.sleep(0.1), print("thread ran"))).start()
"""
    lab.method("probe", script + PROBE + "sys.exit()", COMMAND="python3 train_graflag.py 'a b'")
    lab.write("methods/probe/helper.py", "")
    lab.write("methods/probe/method.toml", 'preload = ["numpy.random"]')
    lab.plan(seeds=6)
    runs = lab.batch()
    logs = [lab.read(run, "method_output.txt") for run in runs]
    first = [log.splitlines()[1].split() for log in logs]
    assert len({words[1] for words in first}) == 6
    assert all(
        "__main__ ['train_graflag.py', 'a b']" in log and "atexit ran" in log and "thread ran" in log for log in logs
    )
    assert {lab.read(run, "unclosed.txt") for run in runs} == {"kept"}
    assert not (lab.folder / "methods/probe/scratch").exists()


def test_scores_are_the_same_forked_or_through_the_shell(lab):
    lab.method("shelled", COMMAND="true && python3 train_graflag.py")
    lab.plan("probe shelled", seeds=3)
    scores = [lab.read(run, "results.json")["scores"] for run in lab.batch()]
    assert scores[:3] == scores[3:] and scores[0] != scores[1]


def test_an_env_file_that_sets_up_the_interpreter_is_honoured(lab):
    lab.method("probe", "import sys; print('optimise', sys.flags.optimize)" + PROBE, PYTHONOPTIMIZE=2)
    lab.plan(seeds=1)
    assert "optimise 2" in lab.read(lab.batch()[0], "method_output.txt")


def test_a_pack_runs_on_the_oldest_python(lab, oldest_python):
    lab.write("old.env", f"PYTHON={oldest_python}\n")
    lab.method("probe", _DO="print(sys.version)")
    lab.plan()
    for run in lab.batch("-c", "old.env"):
        assert run["metrics"]["auc_roc"] > 0.5
        assert lab.read(run, "status.json")["versions"]["python"].startswith("3.8.")


def test_the_first_attempt_to_finish_publishes(tmp_path):
    experiment = Experiment(tmp_path / "exp")
    for attempt in "ab":
        experiment.attempt_folder(attempt).mkdir(parents=True)
        (experiment.attempt_folder(attempt) / "results.json").write_text(attempt)
    assert experiment.conclude(status_document("completed", attempt="b"))
    assert not experiment.conclude(status_document("failed", attempt="a"))
    experiment.announce("running", attempt="a")
    assert experiment.results.read_text() == "b" and '"completed"' in experiment.status.read_text()
