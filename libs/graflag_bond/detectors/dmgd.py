"""DMGD (Bandyopadhyay et al., ECAI 2020): embeds adjacency rows, and scores by distance from a community's centre."""

from dataclasses import dataclass

import torch
from torch import Tensor

from graflag_graph.errors import neighbour_distance, squared_error
from graflag_graph.layers import OWN_STACKS
from graflag_graph.sampler import Batch

from ..base import Backboned
from ..limits import Size, require


def nearest(points: Tensor, centres: Tensor) -> Tensor:
    return torch.cdist(points, centres).argmin(1)


def means(points: Tensor, cluster: Tensor, k: int) -> Tensor:
    sums = points.new_zeros(k, points.shape[1]).index_add_(0, cluster, points)
    return sums / torch.bincount(cluster, minlength=k).clamp_min(1)[:, None]


def kmeans(points: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Each point's cluster and the centres, by Lloyd's method from a k-means++ start."""
    centres = points[torch.randint(len(points), (1,)).to(points.device)]
    for _ in range(k - 1):
        odds = torch.cdist(points, centres).amin(1).square().cpu().double() + 1e-300
        centres = torch.cat([centres, points[torch.multinomial(odds, 1).to(points.device)]])
    cluster = nearest(points, centres)
    for _ in range(300):
        centres = means(points, cluster, k)
        before, cluster = cluster, nearest(points, centres)
        if torch.equal(before, cluster):
            break
    return cluster, centres


@dataclass(eq=False)
class DMGD(Backboned):
    num_layers: int = 2
    alpha: float = 1.0
    beta: float = 1.0
    gamma: float = 1.0
    warmup: int = 2
    k: int = 2

    working_arrays = 13

    def __post_init__(self) -> None:
        super().__post_init__()
        require("epoch", self.epoch, self.epoch > self.warmup, f"above _WARMUP ({self.warmup}), which gives no scores")

    @property
    def fanouts(self) -> list[int]:
        return [self.num_neigh] if self.backbone == "MLP" else super().fanouts

    def floats(self, size: Size) -> float:
        # PyG's own layers take their input, here the adjacency rows, densely.
        rows = 0 if self.backbone in OWN_STACKS else size.nodes * (size.nodes + size.edges)
        return super().floats(size) + size.nodes * self.k + rows

    def build(self) -> None:
        require("k", self.k, self.k <= self.n, f"at most the number of nodes ({self.n})")
        down, up = self.halves
        self.encoder = self.gnn(self.n, self.hid_dim, down)
        self.decoder = self.gnn(self.hid_dim, self.n, up)
        self.steps = 0
        self.centres: Tensor | None = None

    def own_centres(self, h: Tensor) -> Tensor:
        """The centre of each node's community. Each call moves the centres to their members' means."""
        if self.centres is None:
            cluster, self.centres = kmeans(h, self.k)
        else:
            cluster = nearest(h, self.centres)
            self.centres = means(h, cluster, self.k)
        return self.centres[cluster]

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        adjacency = self.edges.adjacency
        h = self.encoder(batch.node_rows(adjacency), batch.edges)
        error = squared_error(batch.seed_rows(adjacency), self.decoder.factored(h, batch.edges)[: batch.size])
        loss = self.beta * error.sum() + self.gamma * neighbour_distance(h, batch.edges)[: batch.size].sum()
        self.steps += 1
        if self.steps <= self.warmup:
            return loss, torch.zeros_like(error)
        seeds = h[: batch.size]
        score = squared_error(self.own_centres(seeds.detach()), seeds)
        return loss + self.alpha * score.sum(), score
