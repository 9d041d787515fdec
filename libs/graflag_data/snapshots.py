"""`python3 -m graflag_data.snapshots EDGES`: cut `src dst weight time` rows into snapshots, in the current folder.

This is GraFlag's protocol for the `*_snapshot` datasets, in the file layout of StrGNN (Cai et al., CIKM 2021).
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np

from graflag_runner.readers.tables import Table

SNAPSHOTS = 10
SPANS = {"train": (5, 8), "test": (8, 10)}
ANOMALY_RATE = 0.05
SEED = 42


def timed_pairs(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """The positively weighted edges in time order, with nodes numbered from 0, and the equal time span of each."""
    table = Table(path)
    rows = np.column_stack([table.numbers(column) for column in range(4)]).astype(np.int64)
    rows = rows[rows[:, 2] > 0]
    rows = rows[np.argsort(rows[:, 3], kind="stable")]
    age = rows[:, 3] - rows[0, 3]
    pairs = np.searchsorted(np.unique(rows[:, :2]), rows[:, :2])
    return pairs, np.minimum(age / (age[-1] / SNAPSHOTS), SNAPSHOTS - 1).astype(np.int64)


def make_split(pairs: np.ndarray, spans: np.ndarray) -> dict[str, np.ndarray]:
    """Each part's distinct edges ("pos"), and uniformly drawn pairs that are never linked ("neg")."""
    rng, nodes = np.random.RandomState(SEED), pairs.max() + 1
    taken = {edge for u, v in pairs.tolist() for edge in ((u, v), (v, u))}
    parts = {}
    for part, (start, stop) in SPANS.items():
        rows = np.column_stack([pairs, spans])[(start <= spans) & (spans < stop)]
        normal = rows[np.sort(np.unique(rows[:, :2], axis=0, return_index=True)[1])]
        anomalies: list[tuple[int, int, int]] = []
        while len(anomalies) < int(len(normal) * ANOMALY_RATE):
            u, v, span = rng.randint(nodes), rng.randint(nodes), rng.randint(start, stop)
            if u != v and (u, v) not in taken:
                taken.add((u, v))
                anomalies.append((u, v, span))
        parts.update({f"{part}_pos": normal, f"{part}_neg": np.array(anomalies, dtype=np.int64).reshape(-1, 3)})
    edges = {key: rows[:, :2].copy() for key, rows in parts.items()}
    return {**edges, **{f"{key}_id": rows[:, 2] for key, rows in parts.items()}}


def _write_adjacency(name: str, shape: tuple[int, ...], layers: list[np.ndarray]) -> None:
    """A dense array written in place, so that its zeros need not pass through memory."""
    stack = np.lib.format.open_memmap(name, "w+", np.float32, shape)
    for matrix, pairs in zip(stack.reshape(-1, *shape[-2:]), layers):
        matrix[pairs[:, 0], pairs[:, 1]] = matrix[pairs[:, 1], pairs[:, 0]] = 1
    stack.flush()


def main() -> None:
    parser = argparse.ArgumentParser(description="Write acc_graph.npy, sta_graph.npy and split.npz here.")
    parser.add_argument("edges", type=Path)
    pairs, spans = timed_pairs(parser.parse_args().edges)
    nodes = int(pairs.max()) + 1
    _write_adjacency("acc_graph.npy", (SNAPSHOTS, nodes, nodes), [pairs[spans <= t] for t in range(SNAPSHOTS)])
    _write_adjacency("sta_graph.npy", (nodes, nodes), [pairs])
    np.savez("split.npz", **make_split(pairs, spans))  # type: ignore[arg-type]


if __name__ == "__main__":
    main()
