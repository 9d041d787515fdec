"""GAAN (Chen et al., CIKM 2020): a generator of attributes, and an encoder that judges edges by their ends."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import softplus

from graflag_graph.edges import Edges
from graflag_graph.errors import entries, root, squared_error
from graflag_graph.sampler import Batch
from graflag_graph.sparse import LowRank, Matrix

from ..base import Neural
from ..limits import Size


@dataclass(eq=False)
class GAAN(Neural):
    hid_dim: int = 64
    noise_dim: int = 16
    weight: float = 0.5

    @property
    def fanouts(self) -> list[int]:
        return [self.num_neigh]

    def floats(self, size: Size) -> float:
        return size.nodes * self.hid_dim * (2 * self.num_layers + 4) + 10 * size.edges

    def build(self) -> None:
        down, up = self.halves
        self.generator = self.layers("MLP", self.noise_dim, self.hid_dim, self.features, down)
        self.discriminator = self.layers("MLP", self.features, self.hid_dim, self.hid_dim, up)
        distinct = self.edges.adjacency
        self.edges = Edges(torch.stack([distinct.row, distinct.col]), self.n)

    def make_optimisers(self) -> None:
        self.optimiser, self.adversary = self.adam(self.discriminator), self.adam(self.generator)

    def edge_logits(self, x: Matrix, edges: Edges) -> Tensor:
        z = self.discriminator(x)
        return entries(LowRank(z, z), edges.adjacency)

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        edges, count = batch.edges, max(batch.edges.index.shape[1], 1)
        generated = self.generator.factored(torch.randn(edges.n, self.noise_dim).to(self.device), edges)
        surprise = softplus(-self.edge_logits(batch.node_rows(self.x), edges))
        fake = self.edge_logits(generated, edges)
        with torch.no_grad():
            attributes = squared_error(batch.seed_rows(self.x), generated[: batch.size])
            structure = edges.adjacency.row_sums(surprise)[: batch.size]
        if self.training:
            self.adversary.descend(softplus(-fake).sum() / count, keep_graph=True)
        loss = (surprise + softplus(fake)).sum() / (2 * count)
        return loss, self.weight * root(attributes) + (1 - self.weight) * root(structure)
