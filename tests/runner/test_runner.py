"""`python3 -m graflag_runner`, as an image's CMD starts it."""

import csv
import json
import os
import signal
import subprocess
import sys
import textwrap

import psutil
import pytest

from tests.conftest import ROOT
from tests.harness import eventually

SAVE = """
from graflag_runner import ResultWriter
writer = ResultWriter()
writer.save_scores("NODE_ANOMALY_SCORES", [0.1, 0.9], ground_truth=[0, 1])
writer.finalize()
"""

FAKE_NVML = """
from types import SimpleNamespace as Reading
class NVMLError(Exception): pass
def nvmlInit(): pass
def nvmlDeviceGetCount(): return 2
def nvmlDeviceGetHandleByIndex(index): return index
def nvmlDeviceGetUUID(index): return f"GPU-{index}abc".encode()
def nvmlDeviceGetName(index): return "Stand-in"
def nvmlDeviceGetMemoryInfo(index): return Reading(used=(index + 1) * 100 * 2**20, total=8000 * 2**20)
def nvmlDeviceGetPowerUsage(index): return 75500
def nvmlDeviceGetUtilizationRates(index): raise NVMLError()
"""


class Runner:
    def __init__(self, folder):
        self.folder, self.exp = folder, folder / "exp"

    def start(self, script="", *flags, python=sys.executable, save=True, **env):
        (self.folder / "m.py").write_text(textwrap.dedent(script) + (SAVE if save else ""))
        base = {"DATA": f"{self.folder}/toy/", "EXP": f"{self.exp}/", "COMMAND": f"exec {python} m.py"}
        paths = os.pathsep.join([str(ROOT / "libs"), str(self.folder)])
        env = {"PATH": os.environ["PATH"], "PYTHONPATH": paths, "MONITOR_INTERVAL": "0.05", **base, **env}
        command = [python, "-m", "graflag_runner", *flags]
        return subprocess.Popen(command, cwd=self.folder, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)

    def run(self, *args, **options):
        process = self.start(*args, **options)
        self.output = process.communicate()[0].decode()
        assert process.returncode == (self.status["status"] != "completed"), self.output
        return self.status

    @property
    def status(self):
        return json.loads((self.exp / "status.json").read_text())

    @property
    def log(self):
        path = self.exp / "method_output.txt"
        return path.read_text(errors="replace") if path.exists() else ""

    @property
    def readings(self):
        return list(csv.DictReader((self.exp / "resources.csv").read_text().splitlines()))


@pytest.fixture
def runner(tmp_path):
    return Runner(tmp_path)


def test_a_completed_run_has_graflags_files(runner):
    status = runner.run("import sys, time; sys.stdout.buffer.write(b'caf\\xe9\\n'); time.sleep(.3)", METHOD_NAME="m")
    assert (status["status"], status["method_name"], status["exit_code"]) == ("completed", "m", 0)
    assert status["timestamp"].endswith("+00:00") and status["exec_time_ms"] > 300
    assert status["resources"]["peak_gpu_mb"] is None
    assert runner.log.startswith("=== METHOD OUTPUT ===\ncaf\ufffd\n") and "caf\ufffd\n" in runner.output
    assert list(runner.readings[0]) == ["timestamp", "cpu_percent", "memory_mb"]
    metadata = json.loads((runner.exp / "results.json").read_text())["metadata"]
    assert metadata == {"exec_time_ms": status["exec_time_ms"], "peak_memory_mb": status["resources"]["peak_memory_mb"]}


def test_it_runs_on_the_oldest_python(runner, oldest_python):
    assert runner.run("import sys; print(sys.version)", python=oldest_python)["status"] == "completed"
    assert "\n3.8." in runner.log


@pytest.mark.parametrize(
    ("command", "code", "reason"),
    [
        ("echo last words; exit 3", 3, "exit code 3: last words"),
        ("kill -9 $$", -9, "killed by SIGKILL (signal 9), most often for lack of memory"),
        ("sh -c 'kill -SEGV $$'; exit $?", 139, "killed by SIGSEGV (signal 11)"),
    ],
)
def test_a_failure_keeps_its_code_and_measurements(runner, command, code, reason):
    status = runner.run(COMMAND=f"sleep 0.3; {command}")
    assert (status["status"], status["exit_code"], status["error"]) == ("failed", code, reason)
    assert "stage" not in status and status["exec_time_ms"] > 300 and status["resources"]["peak_memory_mb"] > 0


@pytest.mark.parametrize("env", [{"SUPPORTED_DATASETS": "bond_*, uci"}, {"COMMAND": ""}])
def test_only_a_failure_to_start_is_called_startup(runner, env):
    status = runner.run(**env)
    assert (status["status"], status["stage"]) == ("failed", "startup") and next(iter(env)) in status["error"]


def test_sigterm_reaches_the_method_and_is_recorded(runner):
    script = "import signal, sys, time\nsignal.signal(15, lambda *_: sys.exit('told'))\nprint('up')\ntime.sleep(60)\n"
    process = runner.start(script)
    eventually(lambda: "up" in runner.log)
    process.terminate()
    process.communicate()
    assert (runner.status["status"], runner.status["error"]) == ("stopped", "stopped by SIGTERM")
    assert runner.log.endswith("up\ntold\n")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux ends a child with its parent")
def test_a_killed_runner_leaves_the_log_and_no_method(runner):
    process = runner.start("import os, time; print('pid', os.getpid()); time.sleep(60)")
    method = psutil.Process(int(eventually(lambda: runner.log.partition("pid ")[2].strip())))
    process.send_signal(signal.SIGKILL)
    process.communicate()
    assert eventually(lambda: not method.is_running() or method.status() == psutil.STATUS_ZOMBIE)


def test_output_is_not_billed_to_the_method(runner):
    status = runner.run(COMMAND="head -c 100000000 /dev/zero | tr '\\0' x; sleep 0.3; exit 1")
    assert status["resources"]["peak_memory_mb"] < 12
    assert (runner.exp / "method_output.txt").stat().st_size > 100_000_000 and len(status["error"]) < 500


def test_shared_pages_count_once(runner):
    script = """
        import os, time
        held = b"x" * (200 * 2**20)
        for _ in range(4):
            if not os.fork():
                time.sleep(1)
                os._exit(0)
        time.sleep(1)
    """
    assert 200 < runner.run(script)["resources"]["peak_memory_mb"] < 280


def test_private_pages_of_children_add_up(runner):
    script = """
        import os, time
        child = os.fork()
        held = b"x" * (100 * 2**20)
        time.sleep(1.5)
        os.wait() if child else os._exit(0)
    """
    assert runner.run(script)["resources"]["peak_memory_mb"] > 200


def test_a_spike_between_samples_is_caught(runner):
    status = runner.run("import time; time.sleep(.15); b'x' * (158 * 2**20); time.sleep(.2)", MONITOR_INTERVAL="2")
    assert status["resources"]["peak_memory_mb"] > 158


def test_the_run_ends_with_its_command_and_takes_the_background_along(runner):
    status = runner.run(COMMAND=f"sleep 600 & echo $!; {sys.executable} m.py")
    assert status["status"] == "completed"
    pid = int(runner.log.splitlines()[1])
    assert eventually(lambda: not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE)


def test_an_earlier_attempts_results_do_not_count(runner):
    runner.run()
    status = runner.run(save=False)
    assert status["status"] == "failed" and "wrote no results.json" in status["error"]
    assert (runner.exp / "results.previous.json").exists()


def test_parameters_become_quoted_flags(runner):
    runner.run("import sys; print(sys.argv[1:])", "--pass-env-args", _BATCH_SIZE="128", _NAME="a b; $(x)", _FAST="")
    assert "['--batch_size', '128', '--name', 'a b; $(x)', '--fast']" in runner.log


def test_cpu_use_is_sampled(runner):
    runner.run("import time\nwhile time.process_time() < 1: pass\n")
    assert max(float(row["cpu_percent"]) for row in runner.readings) > 10


@pytest.mark.parametrize(("visible", "used"), [("GPU-1abc", 200), ("1,0", 200), ("0", 100)])
def test_the_runs_own_gpu_is_read_and_a_missing_reading_stays_missing(runner, visible, used):
    (runner.folder / "pynvml.py").write_text(FAKE_NVML)
    resources = runner.run("import time; time.sleep(.4)", CUDA_VISIBLE_DEVICES=visible)["resources"]
    assert (resources["peak_gpu_mb"], resources["total_gpu_mb"]) == (used, 8000)
    row = runner.readings[0]
    assert (float(row["gpu_mb"]), float(row["gpu_watts"]), row["gpu_percent"]) == (used, 75.5, "")


@pytest.mark.parametrize("env", [{"_GPU": "-1"}, {"CUDA_VISIBLE_DEVICES": ""}])
def test_a_run_on_the_cpu_is_not_billed_a_gpu(runner, env):
    (runner.folder / "pynvml.py").write_text(FAKE_NVML)
    assert runner.run("import time; time.sleep(.3)", **env)["resources"]["peak_gpu_mb"] is None
