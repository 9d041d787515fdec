"""Methods with images of their own, on the test cluster. Its manager serves the authors' repository and the wheel."""

import json
import os
import shutil
import subprocess
import sys

import platformdirs
import pytest

from tests.authoring.guide import edit, git, make_repository, write_guide
from tests.harness import eventually

PORT = 8407
WHEELS = platformdirs.user_cache_path("graflag-tui-peers") / "wheels"  # found before any test changes HOME
RELEASE = "1.1.1"


@pytest.fixture(scope="module")
def served(cluster):
    """The folder that builds reach at http://127.0.0.1:PORT, and the commit to pin."""
    folder, manager = cluster.folder / "served", cluster.hosts["manager"]
    commit = make_repository(folder / "counting")
    git(folder / "counting", "update-server-info")
    manager.spawn("python3", "-m", "http.server", "--bind", "127.0.0.1", "--directory", folder, PORT)
    eventually(lambda: manager.listens(PORT))
    return folder, commit


@pytest.fixture(scope="module")
def wheel(served):
    """GraFlag's own runner, from PyPI."""
    name = f"graflag_runner-{RELEASE}-py3-none-any.whl"
    if not (WHEELS / name).exists():
        download = ["download", "--no-deps", "--retries=1", "-d", WHEELS, f"graflag-runner=={RELEASE}"]
        done = subprocess.run([sys.executable, "-m", "pip", *download], capture_output=True, text=True)
        if done.returncode:
            give_up = pytest.fail if os.environ.get("GRAFLAG_REQUIRE_CLUSTER") == "1" else pytest.skip
            give_up(f"pip cannot download graflag-runner {RELEASE}: {done.stderr[-300:]}")
    shutil.copy(WHEELS / name, served[0])


@pytest.fixture
def guide(swarm, cluster, served):
    return write_guide(swarm.folder, cluster.slim_image, f"http://127.0.0.1:{PORT}/counting/.git", served[1])


def test_a_method_written_to_graflags_guide_passes_the_gates(swarm, cluster, guide):
    done = swarm.cli("gates", "guide", "-d", "stream", "-p", "POWER=2", "--json")
    passage = json.loads(done.stdout)
    assert "asyncssh" not in done.stderr  # as it would be, had the client taken on a method's logging
    assert [(gate["outcome"], gate["evidence"]) for gate in passage["gates"]] == [("passed", [])] * 5
    assert swarm.read(passage, "eval/evaluation.json")["metrics"]["auc_roc"] == 1  # 0 without the patch
    assert "runner 0.1.0, power 2.0" in swarm.read(passage, "method_output.txt")
    readme = (guide / "README.md").read_text()
    assert "the same with the 40 scored labels shuffled" in readme
    assert cluster.manager_ip not in readme and str(cluster.folder) not in readme
    assert os.listdir(swarm.share / "experiments") == [passage["experiment"]]
    assert "graflag-" not in cluster.docker("service", "ls")


@pytest.mark.parametrize("numpy", [True, False], ids=["with numpy", "without numpy"])
def test_an_image_with_graflags_own_runner_runs_and_is_evaluated(swarm, cluster, guide, wheel, numpy):
    cluster.write_config(swarm.config, GRAFLAG_LIBS="pypi")
    removal = "" if numpy else "RUN rm -r /usr/local/lib/python3*/dist-packages/numpy && ! python3 -c 'import numpy'\n"
    edit(guide / "Dockerfile", "WORKDIR", f"ENV PIP_FIND_LINKS=http://127.0.0.1:{PORT}/\n{removal}WORKDIR")
    swarm.plan("guide", seeds=2, datasets="stream", more="[params]\npower = 2")
    runs = swarm.batch()
    assert [(run["status"], run["metrics"]["auc_roc"]) for run in runs] == [("completed", 1)] * 2
    assert f"runner {RELEASE}, power 2.0" in swarm.read(runs[0], "method_output.txt")
    assert swarm.read(runs[0], "results.json")["metadata"]["exec_time_ms"] > 0
    assert "epoch" in swarm.read(runs[0], "training.csv")
    assert "the image brings its own SDK" in swarm.cli("verify", "-e", runs[0]["experiment"]).stdout


def test_a_new_methods_dockerfile_builds_and_runs_the_authors_code(swarm, served):
    swarm.cli("new", "mine", "--source", f"http://127.0.0.1:{PORT}/counting/.git", "--ref", served[1])
    theirs = "from graflag_runner import upstream\nupstream()\nimport counting\nimport torch\n"
    edit(swarm.folder / "methods/mine/train_graflag.py", "import torch\n", theirs)
    swarm.cli("check", "mine")
    assert swarm.json("run", "-m", "mine", "-d", "demo_communities", "-p", "EPOCHS=2")["metrics"]["auc_roc"] > 0.5
