"""The Cluster view, and connecting."""

import asyncio
import dataclasses

from graflag_remote.engines.engine import Node
from graflag_tui.core.readings import GpuReading, NodeReading
from graflag_tui.ui.views import cluster_pages
from graflag_tui.ui.widgets.page import strips
from tests.harness import eventually


async def test_nodes_show_their_load_their_runs_and_the_queue(swarm, open_app):
    cpus = swarm.cluster.docker("info", "--format={{.NCPU}}")
    swarm.plan(seeds=3, more=f'[params]\nuntil = "/never"\n[resources]\ncpus = {cpus}')
    swarm.config = swarm.cluster.write_config(swarm.config, PROBE_IMAGE=swarm.cluster.slim_image)
    await asyncio.to_thread(swarm.batch, "--detach")
    async with open_app(swarm) as user:
        await user.press("4")
        load = r"CPU +·*[▁-█]+ +\d+% +Memory +·*[▁-█]+ +[\d.]+ .B / [\d.]+ GB"
        await user.sees(f"(?s)● manager.*{load}.*● worker.*{load}")
        await user.sees("▶ probe on tiny .*seed", r"1 ○ queued +plan +\w", "✓ ssh: logged in")

    def services():
        return swarm.cluster.docker("service", "ls", "--format={{.Name}}")

    await asyncio.to_thread(eventually, lambda: "probe" not in services())


def test_a_gpu_shows_its_use_and_its_run_and_an_unread_one_no_figure():
    node = Node("n1", 8, 65536, ("GPU-aa", "GPU-bb"))
    gpu = GpuReading("GPU-aa-1234", "A100", 100, 10240, 40960, 250)
    reading = NodeReading("n1", 0, 0, 1024, 65536, (gpu,))
    run = {"method": "gae", "dataset": "cora", "params": {}, "seed": 1, "node": "n1", "gpu": "GPU-aa"}
    drawn = cluster_pages.nodes([node], {"n1": [reading, None, reading]}, [run], 70, 5)
    lines = [" ".join(line.text.split()) for line in strips(drawn, 70)]
    assert "▁·▁ 0%" in lines[1] and "█·█ 100%" in lines[2] and lines[2].endswith("▂·▂ 10.0 GB / 40.0 GB")
    assert lines[3] == "A100 · 250 W ▶ gae on cora seed 1"
    assert lines[4].startswith("GPU 1") and "%" not in lines[4] and lines[5] == "GPU-bb · held by no run"


async def test_the_doctor_examines_a_cluster_whose_docker_does_not_answer(lab, open_app, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{lab.folder}/absent.sock")
    config = dataclasses.replace(lab.session(monkeypatch).config, engine="swarm")
    async with open_app(lab, config=config) as user:
        await user.press("4")
        await user.sees("does not answer", "✗ docker:")


async def test_a_failed_connection_says_why_and_changes_nothing(swarm, open_app, tmp_path, monkeypatch):
    config = dataclasses.replace(swarm.session(monkeypatch).config, share=str(swarm.share / "absent"))
    async with open_app(swarm, config=config) as user:
        await user.sees("✗ .* has no folder", "@ connect elsewhere")
        for view in "23456":
            await user.press(view)
            await user.sees("has no")
        await user.press("@", "tab", "tab")
        await user.enter("99999")
        await user.sees("SSH_PORT: '99999' is not a port")
        await user.press("ctrl+u", "tab", "tab")
        await user.enter(str(swarm.share))
        await user.sees("from now on")
        await user.press("enter")
        await user.sees(f"No runs on {swarm.cluster.manager_ip}")
        assert not (swarm.cluster.home / ".config/graflag/config.env").exists()
        monkeypatch.setenv("HOME", str(tmp_path))
        await user.press("@", "ctrl+l")
        await user.sees("No runs on this machine")
