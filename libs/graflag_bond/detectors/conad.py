"""CONAD (Xu et al., PAKDD 2022): DOMINANT, with embeddings that must move when a node is made anomalous."""

from dataclasses import dataclass

import torch
from torch import Tensor

from graflag_graph.edges import Edges
from graflag_graph.errors import dot, root
from graflag_graph.sampler import Batch, choose
from graflag_graph.sparse import Constant, Gathered, dense

from ..limits import Size, require
from .dominant import DOMINANT


@dataclass(eq=False)
class CONAD(DOMINANT):
    eta: float = 0.5
    margin: float = 0.5
    r: float = 0.2
    m: int = 50
    k: int = 50
    f: float = 10.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require("eta", self.eta, self.eta <= 1, "from 0 to 1")

    def floats(self, size: Size) -> float:
        return 1.2 * super().floats(size) + size.nodes * self.r * (size.features / 4 + 4 * self.m)

    def augment(self, x: Constant, edges: Edges) -> tuple[Gathered, Edges, Tensor]:
        """A copy of the graph with a share `r` of its nodes made anomalous in four ways, and which nodes those are."""
        n, draw = edges.n, torch.rand(edges.n).to(self.device)

        def share(low: float, high: float) -> Tensor:
            return ((low * self.r <= draw) & (draw < high * self.r)).nonzero()[:, 0]

        # Hubs and outliers lose their edges, and each hub gets `m` random ones.
        hubs, m = share(0, 1 / 4), min(self.m, n)
        kept = edges.index[:, draw[edges.index[0]] >= self.r / 2]
        added = torch.stack([hubs.repeat_interleave(m), choose(torch.full_like(hubs, n), m).flatten()])

        # Deviants take the attributes of the farthest of `k` random nodes; the rest have theirs scaled.
        rows, scale = torch.arange(n, device=self.device), torch.ones(n, device=self.device)
        deviants, pool = share(1 / 2, 3 / 4), torch.randperm(n)[: self.k].to(self.device)
        rows[deviants] = pool[torch.cdist(dense(x[deviants]), dense(x[pool])).argmax(1)]
        scale[share(3 / 4, 7 / 8)] = self.f
        scale[share(7 / 8, 1)] = 1 / self.f
        return Gathered(x, rows, scale), Edges(torch.cat([kept, added], 1), n), draw < self.r

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        h = self.encode(batch)
        score = self.errors(batch, h)
        x, edges, anomalous = self.augment(batch.node_rows(self.x), batch.edges)
        shift = self.encoder(x, edges) - h
        distance = root(dot(shift, shift))
        contrast = torch.where(anomalous, (self.margin - distance).relu(), distance)[: batch.size]
        return self.eta * score.mean() + (1 - self.eta) * contrast.mean(), score
