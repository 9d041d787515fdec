"""Small graphs with injected outliers: `python3 -m graflag_data.demo communities|hubs` writes graph.npz here.

The injection follows Ding et al., "Deep Anomaly Detection on Attributed Networks" (SDM 2019).
RandomState's stream is frozen, so every NumPy release gives the same graphs.
"""

from __future__ import annotations

import argparse

import numpy as np

CONTEXTUAL, STRUCTURAL = 1, 2
FEATURES = 32
GROUPS = 5


def _communities(rng: np.random.RandomState, group: np.ndarray) -> np.ndarray:
    """A stochastic block model whose nodes differ in how sociable they are."""
    pull = rng.lognormal(sigma=0.4, size=len(group))
    chance = np.where(group[:, None] == group, 0.07, 0.002) * np.outer(pull, pull)
    return np.triu(rng.random_sample(chance.shape) < chance, 1)


def _hubs(rng: np.random.RandomState, group: np.ndarray) -> np.ndarray:
    """Preferential attachment that favours a node's own group."""
    linked = np.zeros((len(group), len(group)), dtype=bool)
    degree = np.ones(len(group))
    for node in range(3, len(group)):
        weight = degree[:node] * np.where(group[:node] == group[node], 20, 1)
        chosen = rng.choice(node, 3, replace=False, p=weight / weight.sum())
        linked[chosen, node] = True
        degree[chosen] += 1
        degree[node] += 3
    return linked


SHAPES = {"communities": (_communities, 400, 1), "hubs": (_hubs, 500, 2)}  # wiring, nodes, seed


def generate(shape: str, cliques: int = 3, clique_size: int = 6, candidates: int = 10) -> dict[str, np.ndarray]:
    """`x`, `edge_index` and `y` of an undirected graph with as many contextual outliers as structural ones."""
    wire, nodes, seed = SHAPES[shape]
    rng = np.random.RandomState(seed)
    group = rng.randint(GROUPS, size=nodes)
    linked = wire(rng, group)
    spread = rng.lognormal(-1.2, 0.3, size=(nodes, 1))
    clean = rng.normal(scale=0.3, size=(GROUPS, FEATURES))[group] + spread * rng.normal(size=(nodes, FEATURES))
    x, y = clean.copy(), np.zeros(nodes, dtype=np.int64)
    structural, contextual = rng.choice(nodes, (2, cliques * clique_size), replace=False)
    for clique in structural.reshape(cliques, clique_size):
        linked[np.ix_(clique, clique)] = True
    for node in contextual:
        others = clean[rng.choice(nodes, candidates, replace=False)]
        x[node] = others[np.linalg.norm(others - clean[node], axis=1).argmax()]
    y[structural], y[contextual] = STRUCTURAL, CONTEXTUAL
    np.fill_diagonal(linked, False)
    # Shuffled, since early nodes are the hubs and an id must say nothing about a node.
    order = rng.permutation(nodes)
    edge_index = np.array(np.nonzero((linked | linked.T)[np.ix_(order, order)]), dtype=np.int64)
    return {"x": x[order].astype(np.float32), "edge_index": edge_index, "y": y[order]}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Write a generated graph to graph.npz in the current folder.")
    parser.add_argument("shape", choices=SHAPES)
    graph = generate(parser.parse_args().shape)
    np.savez("graph.npz", x=graph["x"], edge_index=graph["edge_index"], y=graph["y"])
