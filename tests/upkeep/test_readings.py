import contextlib
import json
import subprocess
import sys

from graflag_tui.core.readings import GpuReading, node_readings
from tests.harness import eventually

# Stands in for NVIDIA's library: one idle GPU that cannot tell its power.
NVML = """
from types import SimpleNamespace as Fields
class NVMLError(Exception): pass
def nvmlInit(): pass
def nvmlDeviceGetCount(): return 1
def nvmlDeviceGetHandleByIndex(index): return index
def nvmlDeviceGetUUID(handle): return b"GPU-0"
def nvmlDeviceGetName(handle): return "Stand-in"
def nvmlDeviceGetMemoryInfo(handle): return Fields(used=2**20, total=2**30)
def nvmlDeviceGetUtilizationRates(handle): return Fields(gpu=0)
def nvmlDeviceGetPowerUsage(handle): raise NVMLError
"""
WATCH = """
import asyncio, sys
from graflag_tui.core import config, readings, session
async def watch():
    async with session.Session(config.load_config(sys.argv[1])) as opened:
        async for reading in readings.node_readings(opened):
            print(reading, flush=True)
asyncio.run(watch())
"""


async def test_every_node_and_gpu_reports_and_the_probe_goes_with_its_client(either, monkeypatch):
    monkeypatch.syspath_prepend(either.write("nvml/pynvml.py", NVML).parent)
    monkeypatch.delitem(sys.modules, "pynvml", raising=False)
    async with either.session(monkeypatch) as session:
        seen = {node.name: [] for node in await session.engine.nodes()}
        async with contextlib.aclosing(node_readings(session)) as readings:
            async for reading in readings:
                seen[reading.node].append(reading)
                if min(map(len, seen.values())) == 2:
                    break
    for _, reading, *_ in seen.values():
        assert 0 <= reading.cpu_percent <= 100 and 0 < reading.memory_mb < reading.memory_total_mb
        assert reading.gpus == (GpuReading("GPU-0", "Stand-in", 0, 1, 1024, None),)
    if either.cluster:
        eventually(lambda: "probe" not in either.cluster.docker("service", "ls"))


def test_the_probe_reserves_nothing_and_disappears_when_its_client_is_killed(swarm):
    watcher = [sys.executable, "-c", WATCH, swarm.config]
    with subprocess.Popen(watcher, env=swarm.env, stdout=subprocess.PIPE) as client:
        try:
            assert client.stdout.readline()
            (service,) = json.loads(
                swarm.cluster.docker("service", "inspect", swarm.cluster.docker("service", "ls", "-q"))
            )
            assert not service["Spec"]["TaskTemplate"].get("Resources")
        finally:
            client.kill()
    eventually(lambda: not swarm.cluster.docker("service", "ls", "-q"))
    eventually(lambda: not list(swarm.share.glob(".graflag/probes/*/")))
