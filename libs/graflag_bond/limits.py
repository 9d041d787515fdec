"""Refuses, before any work, parameters that make no sense and runs that cannot fit in memory."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import psutil
import torch

# Each rule: the parameters it covers, its test, and its wording. Any other number must not be negative.
RULES: list[tuple[str, Callable[[float], bool], str]] = [
    (
        "epoch hid_dim hid_a hid_s emb_dim noise_dim k sample_time subgraph_num_neigh deg_dec_layers fea_dec_layers",
        lambda value: value >= 1,
        "at least 1",
    ),
    ("sample_size graphlet_size", lambda value: value >= 2, "at least 2"),
    ("num_neigh", lambda value: value >= -1, "-1 (all) or more"),
    ("dropout", lambda value: 0 <= value < 1, "from 0 to below 1"),
    ("weight r fp", lambda value: 0 <= value <= 1, "from 0 to 1"),
    ("f", lambda value: value > 0, "above 0"),
]
KINDS: dict[Any, str] = {int: "a whole number", float: "a number", bool: "true or false"}
# Index arrays, their transposes, and the sort that builds them.
BYTES_PER_EDGE = 100


class Size(NamedTuple):
    nodes: int
    edges: int
    features: int


def require(name: str, value: object, holds: bool, wording: str) -> None:
    if not holds:
        raise ValueError(f"_{name.upper()} must be {wording}, not {value!r}")


def check_parameter(name: str, value: Any, kind: Any) -> None:
    if kind not in KINDS:
        return
    typed = type(value) is kind or (kind is float and type(value) is int)
    require(name, value, typed and math.isfinite(value), KINDS[kind])
    test, wording = next((rule[1:] for rule in RULES if name in rule[0].split()), (lambda v: v >= 0, "0 or more"))
    require(name, value, test(value), wording)


def free_memory(device: torch.device) -> int:
    """The bytes that this process can still take: the device's, or the machine's within a container's limit."""
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0]
    free = psutil.virtual_memory().available
    for limit in Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        if limit.exists() and (text := limit.read_text().strip()).isdigit():
            free = min(free, int(text))
    return free


def check_memory(name: str, floats: float, size: Size, device: torch.device, remedy: str) -> None:
    needed, free = 4 * floats + BYTES_PER_EDGE * size.edges, free_memory(device)
    if needed > free:
        raise MemoryError(
            f"{name} needs about {needed / 1e9:,.1f} GB for {size.nodes:,} nodes, {size.edges:,} edges and "
            f"{size.features:,} features, but {free / 1e9:,.1f} GB is free on {device}; {remedy}"
        )
