"""Every view as plain text, against the files in layouts/. To accept a change: UPDATE_LAYOUTS=1 pytest tests/ui."""

import asyncio
import math
import os
import re
import time
from pathlib import Path

import pytest

from graflag_remote.engines.engine import Node
from graflag_remote.engines.process import ProcessEngine
from graflag_tui.core import catalogue, doctor
from graflag_tui.core.readings import GpuReading, NodeReading
from graflag_tui.ui.views import cluster
from tests.ui.shares import write_run, write_sweep

LAYOUTS = Path(__file__).with_name("layouts")
LOG = b"loading the graph\nepoch 1 loss 0.9\nTraceback (most recent call last):\nValueError: 3 is not a rate\n"


@pytest.fixture
def fixed(lab, tmp_path, monkeypatch):
    """Nothing bundled, and two nodes of which one has a GPU."""

    async def nodes(_):
        return [Node("head", 8, 32768, (), role="manager"), Node("gpu1", 32, 131072, ("GPU-a",), role="worker")]

    async def readings(_):
        yield NodeReading("head", math.inf, 12, 4096, 32768, ())
        yield NodeReading("gpu1", math.inf, 55, 65536, 131072, (GpuReading("GPU-a", "A100", 97, 30720, 40960, 250),))

    async def examine(_):
        return [doctor.Finding("ok", "ssh", "logged in"), doctor.Finding("warning", "share", "1 GB free", "clear it")]

    monkeypatch.setattr(catalogue, "BUNDLED", tmp_path / "nothing")
    monkeypatch.setattr(ProcessEngine, "nodes", nodes)
    monkeypatch.setattr(cluster, "node_readings", readings)
    monkeypatch.setattr(cluster, "KEPT", 1)
    monkeypatch.setattr(doctor, "examine", examine)
    return lab


def populate(share):
    def runs(method, base, **more):
        cells = [(dataset, seed) for dataset in ("cora", "weibo") for seed in range(3)]
        return [write_run(share, method, *cell, auc=base + cell[1] / 90, seconds=base * 9, **more) for cell in cells]

    write_sweep(share, "baselines", runs("degree", 0.6))
    unlucky = [
        write_run(share, "conad", "cora", 0, "failed", LOG, reason="ValueError: 3 is not a rate"),
        write_run(share, "conad", "cora", 1, "running", LOG[:35], node="gpu1", gpu="GPU-a"),
        write_run(share, "conad", "cora", 2, "queued"),
    ]
    tuned = [*runs("dominant", 0.76, params={"lr": 0.001}), *runs("dominant", 0.81, params={"lr": 0.004})]
    write_sweep(share, "tuning", unlucky + tuned + runs("gae", 0.7))


async def compare(user, name):
    """Waits for the screen to become the expected one, since panes fill in their own time."""

    def seen():
        return re.sub(r"No link for \d+ s", "No link for 5 s", user.screen) + "\n"

    file = LAYOUTS / f"{user.app.size.width}x{user.app.size.height}" / f"{name}.txt"
    if os.environ.get("UPDATE_LAYOUTS"):
        await asyncio.sleep(1.5)
        await user.settle()
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(seen())
    try:
        await user.until(lambda: seen() == file.read_text())
    except AssertionError:
        assert seen() == file.read_text()


@pytest.mark.parametrize("size", [(80, 24), (200, 50)], ids=str)
async def test_busy_views(fixed, open_app, size):
    populate(fixed.share)
    async with open_app(fixed, size) as user:
        await user.sees("tuning")
        await compare(user, "sweep")
        for name, keys in {"failed-run": "j", "results": "2", "cluster": "4", "library": "5", "sync": "6"}.items():
            await user.press(*keys)
            await compare(user, name)
        await user.press("3")
        await user.sees("○ probe")
        await user.press("space", "tab", "space", "]")
        await compare(user, "new-sweep")


async def test_empty_and_disconnected_views(fixed, open_app):
    async with open_app(fixed, (80, 24)) as user:
        for name, keys in {"empty-runs": "1", "empty-results": "2", "empty-new-sweep": "3", "connect": "1@"}.items():
            await user.press(*keys)
            await compare(user, name)
    populate(fixed.share)
    async with open_app(fixed, (80, 24)) as user:
        await user.sees("tuning")
        await user.press("j", "j")
        await user.sees("epoch 1", "295.0 MB")
        board = user.app.shell.feed.board
        board.problem, board.lost_at = "the link dropped", time.time()
        await compare(user, "disconnected")
