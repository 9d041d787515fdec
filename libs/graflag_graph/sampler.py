"""Neighbour sampling in plain torch. Draws come from the CPU's generator, so they are the same on every device."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from .edges import Edges
from .sparse import Constant, spans


@dataclass(eq=False)
class Batch:
    """A subgraph whose first `size` nodes are the seeds. `nodes` holds their ids in the graph that it came from."""

    nodes: Tensor
    edges: Edges
    size: int
    whole: bool = False

    @classmethod
    def of_all(cls, edges: Edges) -> "Batch":
        return cls(torch.arange(edges.n, device=edges.index.device), edges, edges.n, whole=True)

    @property
    def seeds(self) -> Tensor:
        return self.nodes[: self.size]

    def node_rows(self, matrix: Constant) -> Constant:
        return matrix if self.whole else matrix[self.nodes]

    def seed_rows(self, matrix: Constant) -> Constant:
        return matrix if self.whole else matrix[self.seeds]


def choose(counts: Tensor, k: int) -> Tensor:
    """For each count, which is at least `k`, a uniform choice of `k` distinct numbers below it (Floyd's method)."""
    draws = torch.rand(len(counts), k, dtype=torch.float64).to(counts.device)
    chosen = counts.new_empty(len(counts), k)
    for i in range(k):
        top = counts - k + i
        pick = (draws[:, i] * (top + 1)).long()
        chosen[:, i] = torch.where((chosen[:, :i] == pick[:, None]).any(1), top, pick)
    return chosen


def _edges_into(edges: Edges, nodes: Tensor, fanout: int) -> tuple[Tensor, Tensor]:
    """At most `fanout` edges into each node (all, if negative): the target's place in `nodes`, and the source."""
    sources, ptr = edges.incoming
    starts, degree = ptr[nodes], ptr[nodes + 1] - ptr[nodes]
    if fanout < 0:
        place, entry = spans(starts, degree)
    else:
        place, entry = spans(starts, degree.clamp_max(fanout))
        over = degree > fanout
        if over.any():
            entry[over[place]] = (starts[over, None] + choose(degree[over], fanout)).flatten()
    return place, sources[entry]


def sample(edges: Edges, seeds: Tensor, fanouts: Sequence[int], disjoint: bool = False) -> tuple[Batch, Tensor]:
    """Follows incoming edges from distinct `seeds`, one hop for each fanout, as PyG's NeighborLoader does.

    With `disjoint` each seed gets a subgraph of its own. The second result says which subgraph each node is in.
    """
    n = edges.n
    keys = seeds + n * torch.arange(len(seeds), device=seeds.device) if disjoint else seeds
    found, start = [edges.index[:, :0]], 0
    for fanout in fanouts:
        frontier = keys[start:]
        place, source = _edges_into(edges, frontier % n, fanout)
        distinct, slot = torch.cat([keys, (frontier - frontier % n)[place] + source]).unique(return_inverse=True)
        local = torch.full_like(distinct, -1)
        local[slot[: len(keys)]] = torch.arange(len(keys), device=keys.device)
        new = (local < 0).nonzero()[:, 0]
        local[new] = len(keys) + torch.arange(len(new), device=keys.device)
        found.append(torch.stack([local[slot[len(keys) :]], start + place]))
        start, keys = len(keys), torch.cat([keys, distinct[new]])
    return Batch(keys % n, Edges(torch.cat(found, 1), len(keys)), len(seeds)), keys // n


def batches(edges: Edges, size: int, fanouts: Sequence[int]) -> Iterator[Batch]:
    """One pass over the nodes in order, `size` seeds at a time; 0 takes them all at once."""
    everything = Batch.of_all(edges)
    if not 0 < size < edges.n and all(fanout < 0 for fanout in fanouts):
        yield everything
    else:
        for seeds in everything.nodes.split(size or edges.n):
            yield sample(edges, seeds, fanouts)[0]
