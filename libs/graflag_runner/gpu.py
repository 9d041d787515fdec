"""GPU readings through NVML. What cannot be read is None, never zero."""

from __future__ import annotations

import os
from typing import Any, Callable

MB = 2**20


def _nvml() -> Any:
    try:
        import pynvml

        pynvml.nvmlInit()
    except Exception:  # no module, no driver, or a driver that does not match its library
        return None
    return pynvml


class Gpu:
    def __init__(self, nvml: Any, handle: Any) -> None:
        self._nvml, self._handle = nvml, handle
        self.uuid = self._text(nvml.nvmlDeviceGetUUID)
        self.name = self._text(nvml.nvmlDeviceGetName)

    def _ask(self, query: Callable[[Any], Any]) -> Any:
        try:
            return query(self._handle)
        except self._nvml.NVMLError:  # each query fails apart: MIG has memory but no utilisation
            return None

    def _text(self, query: Callable[[Any], Any]) -> str:
        value = self._ask(query) or ""
        return value.decode() if isinstance(value, bytes) else value

    def read(self) -> dict[str, float | None]:
        memory = self._ask(self._nvml.nvmlDeviceGetMemoryInfo)
        rates = self._ask(self._nvml.nvmlDeviceGetUtilizationRates)
        milliwatts = self._ask(self._nvml.nvmlDeviceGetPowerUsage)
        return {
            "gpu_mb": None if memory is None else memory.used / MB,
            "gpu_total_mb": None if memory is None else memory.total / MB,
            "gpu_percent": None if rates is None else rates.gpu,
            "gpu_watts": None if milliwatts is None else milliwatts / 1000,
        }


def all_gpus() -> list[Gpu]:
    nvml = _nvml()
    if nvml is None:
        return []
    return [Gpu(nvml, nvml.nvmlDeviceGetHandleByIndex(i)) for i in range(nvml.nvmlDeviceGetCount())]


def visible_gpus() -> list[Gpu]:
    """The GPUs that CUDA offers this process, in its order. NVML itself ignores CUDA_VISIBLE_DEVICES."""
    wanted = os.environ.get("CUDA_VISIBLE_DEVICES")
    if wanted is None:
        return all_gpus()
    names = [name.strip() for name in wanted.split(",") if name.strip()]
    gpus = all_gpus() if names else []
    return [gpu for name in names for i, gpu in enumerate(gpus) if name == str(i) or gpu.uuid.startswith(name)]


def own_gpu(parameter: str) -> Gpu | None:
    """The GPU that a run with this `_GPU` value computes on."""
    index = int(parameter) if parameter.lstrip("-").isdigit() else 0
    gpus = visible_gpus() if index >= 0 else []
    return gpus[index] if 0 <= index < len(gpus) else None
