"""Samples the CPU, memory and GPU use of a run's process tree into resources.csv."""

from __future__ import annotations

import contextlib
import os
import time
from pathlib import Path

import psutil

from .gpu import MB, Gpu

COLUMNS = ("timestamp", "cpu_percent", "gpu_mb", "gpu_percent", "gpu_watts", "memory_mb")
GPU_COLUMNS = ("gpu_mb", "gpu_percent", "gpu_watts")


class ResourceMonitor:
    """Has no thread of its own: the supervisor calls `sample`, so that it is single-threaded when it forks."""

    def __init__(self, path: Path, gpu: Gpu | None) -> None:
        self._path, self._gpu = path, gpu
        self._columns = [column for column in COLUMNS if gpu or column not in GPU_COLUMNS]
        self._last = (time.monotonic(), 0.0)
        self._total_gpu_mb: float | None = None
        self.peak_memory_mb: float | None = None
        self.peak_gpu_mb: float | None = None
        path.write_bytes(",".join(self._columns).encode() + b"\r\n")

    def sample(self, pid: int, record: bool) -> None:
        """Update the peaks and, with `record`, add a row."""
        memory, cpu_seconds = _tree_use(pid)
        if not memory:
            return  # the process has just ended
        self.saw_memory(memory)
        gpu = self._gpu.read() if self._gpu else {}
        if (used := gpu.get("gpu_mb")) is not None:
            self.peak_gpu_mb = max(self.peak_gpu_mb or 0.0, used)
            self._total_gpu_mb = gpu["gpu_total_mb"]
        if record:
            moment = time.monotonic()
            cpu = max(0.0, 100 * (cpu_seconds - self._last[1]) / (moment - self._last[0]))
            self._last = (moment, cpu_seconds)
            row = {"timestamp": time.time(), "cpu_percent": cpu, "memory_mb": memory, **gpu}
            cells = ("" if row[column] is None else f"{row[column]:.2f}" for column in self._columns)
            with contextlib.suppress(OSError), self._path.open("ab") as file:  # a full disk is the run's to report
                file.write(",".join(cells).encode() + b"\r\n")

    def saw_memory(self, megabytes: float) -> None:
        self.peak_memory_mb = max(self.peak_memory_mb or 0.0, megabytes)

    def summary(self) -> dict[str, float | None]:
        values = {
            "peak_memory_mb": self.peak_memory_mb,
            "peak_gpu_mb": self.peak_gpu_mb,
            "total_memory_mb": os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / MB,
            "total_gpu_mb": self._total_gpu_mb,
        }
        return {key: None if value is None else round(value, 2) for key, value in values.items()}


def _tree_use(pid: int) -> tuple[float, float]:
    """Megabytes and CPU seconds of a process and its descendants, with pages that they share counted once."""
    largest = proportional = 0
    seconds = 0.0
    try:
        root = psutil.Process(pid)
        tree = [root, *root.children(recursive=True)]
    except psutil.Error:
        return 0.0, 0.0
    for process in tree:
        with contextlib.suppress(psutil.Error):
            seconds += sum(process.cpu_times()[:4])
            largest = max(largest, process.memory_info().rss)
            if len(tree) > 1:  # walking the page tables is dear, and a lone process shares nothing with itself
                full = process.memory_full_info()
                proportional += getattr(full, "pss", full.uss)
    return max(largest, proportional) / MB, seconds
