"""Nodes are lost, engines restart, builds fail, and GPUs are scarce."""

import itertools
from datetime import datetime

import pytest

from tests.harness import PROBE, Lab, eventually
from tests.testbed import Cluster
from tests.testbed.fixtures import require_cluster


@pytest.fixture(scope="module")
def own_cluster():
    """With two GPUs a node, and free to be broken."""
    require_cluster()
    with Cluster(gpus=2) as cluster:
        yield cluster


@pytest.fixture
def rough(own_cluster, tmp_path):
    lab = Lab(tmp_path, own_cluster)
    yield lab
    lab.close()


def spans(lab, runs):
    for run in runs:
        status = lab.read(run, "status.json")
        start = datetime.fromisoformat(status["started"]).timestamp()
        yield status["gpu"], status["node"], start, start + status["exec_time_ms"] / 1000


def test_no_two_tasks_hold_one_gpu_and_each_sees_only_its_own(rough):
    show = "print('sees', os.environ['CUDA_VISIBLE_DEVICES'], os.environ['_GPU'], os.environ['OMP_NUM_THREADS'])"
    rough.method("probe", _GPU=0, _SLEEP=1.5, _DO=show)
    rough.method("other", _GPU=0, _SLEEP=1.5, _DO=show, COMMAND="exec python3 train_graflag.py")
    rough.write(
        "plan.toml",
        "seeds = 4\ndatasets = ['tiny']\n"
        + "".join(
            f"[[sweep]]\nmethods = ['{name}']\nresources.cpus = {cpus}\n"
            for name, cpus in (("probe", 0.1), ("other", 0.2))
        ),
    )
    runs = rough.batch()
    held = list(spans(rough, runs))
    assert {gpu for gpu, *_ in held} == {f"GPU-{node}-{i}" for node in ("manager", "worker") for i in (0, 1)}
    for run, (gpu, node, *_) in zip(runs, held, strict=True):
        assert node in gpu and f"sees {gpu} 0 1\n" in rough.read(run, "method_output.txt")
    assert not [(a, b) for a, b in itertools.combinations(held, 2) if a[0] == b[0] and a[2] < b[3] and b[2] < a[3]]


def test_small_runs_can_share_a_reserved_gpu(rough):
    rough.method("probe", _GPU=0, _UNTIL=rough.share / "go")
    rough.plan(seeds=12, more="[resources]\ncpus = 0.1\nruns_per_gpu = 3")
    runs = rough.batch("--detach")
    rough.wait_for("running", 12)
    gpus = [rough.read(run, "status.json")["gpu"] for run in runs]
    assert sorted(map(gpus.count, set(gpus))) == [3] * 4
    (rough.share / "go").touch()
    assert [run["status"] for run in rough.batch()] == ["completed"] * 12


def test_a_restart_of_the_managers_docker_runs_no_finished_run_again(rough):
    tally = rough.share / "tally"
    rough.method("probe", PROBE + f"open({str(tally)!r}, 'a').write(f\"{{given['seed']}} \")")
    rough.plan(seeds=4)
    rough.batch("--detach")
    rough.wait_for("completed", 4)
    rough.method("waits", _UNTIL=rough.share / "go")
    rough.plan("waits", seeds=4)
    client = rough.start("--batch", "plan.toml")
    rough.wait_for("running", 4)
    rough.cluster.restart_manager_docker()
    (rough.share / "go").touch()
    assert client.wait(120) == 0, client.communicate()
    assert sorted(tally.read_text().split()) == list("0123") and list(rough.statuses().values()) == ["completed"] * 8


def test_a_cut_off_workers_runs_go_elsewhere_and_its_copies_spoil_nothing(rough):
    script = """
import os, signal, socket, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
from graflag_runner import ResultWriter
node, share = socket.gethostname(), os.environ["EXP"].partition("/experiments/")[0]
print("on", node)
while not os.path.exists(f"{share}/go-{node}"):
    time.sleep(0.02)
writer = ResultWriter()
writer.save_scores("NODE_ANOMALY_SCORES", [1, 2] if node == "manager" else [2, 1], ground_truth=[0, 1])
writer.finalize()
"""
    rough.method("probe", script)
    rough.plan(seeds=4, more="[resources]\ncpus = 2")
    client = rough.start("--batch", "plan.toml", "--json")
    running = rough.wait_for("running", 2)
    (lost,) = [name for name in running if rough.read(name, "status.json")["node"] == "worker"]
    rough.cluster.cut_off_worker()
    try:
        (rough.share / "go-manager").touch()
        eventually(lambda: rough.statuses()[lost] == "completed", 120)
        (rough.share / "go-worker").touch()
        assert client.wait(60) == 0
        first_copy = rough.share / "experiments" / lost / ".attempts"
        eventually(
            lambda: list(first_copy.glob("*/*/results*.json")) or not rough.cluster.docker("ps", "-q", node="worker")
        )
    finally:
        rough.cluster.rejoin_worker()
    assert rough.read(lost, "results.json")["scores"] == [1, 2] and "on manager" in rough.read(
        lost, "method_output.txt"
    )
    assert rough.read(lost, "status.json")["node"] == "manager"
    assert "on worker" in next(first_copy.glob("*/*/method_output.txt")).read_text()
    assert list(rough.statuses().values()) == ["completed"] * 4


def builds(done):
    return done.stderr.count("=== BUILD")


def test_an_image_is_built_once_and_only_when_its_inputs_change(swarm):
    dockerfile = f"FROM {swarm.cluster.slim_image}\nLABEL share={swarm.share.name}\nCOPY . /context\n"
    swarm.write("images/slim/Dockerfile", dockerfile)
    swarm.write("images/slim/extra.txt", "x")
    swarm.method("other", _DO="print(sorted(os.listdir('/context')), os.listdir('/context/images/slim'))")
    swarm.plan("probe other", seeds=1)
    assert builds(swarm.cli("--batch", "plan.toml")) == 1
    swarm.method("probe", PROBE + "print('edited')")
    done = swarm.cli("run", "-m", "probe", "-d", "tiny")
    assert builds(done) == 0 and "edited" in done.stdout
    (swarm.folder / "images/slim/extra.txt").unlink()
    done = swarm.cli("run", "-m", "other", "-d", "tiny")
    assert builds(done) == 1 and "['images', 'libs'] ['Dockerfile']" in done.stdout
    name = done.stdout.split()[-1]
    assert "@sha256:" in swarm.read(name, "service_details.json")["image"] and "=== PUSH" in swarm.read(
        name, "build.log"
    )
    assert builds(swarm.cli("run", "-m", "other", "-d", "tiny", "--build")) == 1


def test_a_failed_build_fails_its_runs_alone_and_keeps_its_whole_log(swarm):
    swarm.write("images/bad/Dockerfile", f"FROM {swarm.cluster.slim_image}\nRUN seq 100000 && exit 7")
    swarm.method("bad", IMAGE="bad")
    swarm.plan("bad probe")
    runs = swarm.batch(code=1)
    assert [run["status"] for run in runs] == ["failed", "failed", "completed", "completed"]
    assert "build failed" in runs[0]["reason"] and "code: 7" in runs[0]["reason"]
    whole = "".join(f"{number}\n" for number in range(1, 100001))
    assert whole in swarm.read(runs[1], "build.log") and whole in swarm.cli("logs", "-e", runs[0]["experiment"]).stdout


def test_a_failed_push_fails_the_run(cluster, tmp_path):
    """The registry here answers every look-up with "not found", and refuses every upload."""
    server = cluster.folder / "refusing_registry.py"
    server.write_text(
        "import http.server as h\n"
        "class Refusing(h.BaseHTTPRequestHandler):\n"
        "    def do_GET(self): self.send_response(200); self.end_headers()\n"
        "    def do_HEAD(self): self.send_error(404)\n"
        "    def do_POST(self): self.send_error(403)\n"
        f"h.ThreadingHTTPServer(({cluster.manager_ip!r}, 5999), Refusing).serve_forever()\n"
    )
    pid = cluster.ssh(f"python3 {server} >/dev/null 2>&1 & echo $!")
    try:
        eventually(lambda: "5999" in cluster.ssh("ss -ltn"))
        lab = Lab(tmp_path, cluster, REGISTRY=f"{cluster.manager_ip}:5999")
        run = lab.json("run", "-m", "probe", "-d", "tiny", code=1)
    finally:
        cluster.ssh(f"kill {pid}")
    assert run["status"] == "failed" and "push failed" in run["reason"] and "=== PUSH" in lab.read(run, "build.log")
