"""The error of rebuilding adjacency rows from dot products of embeddings."""

from collections.abc import Callable

import torch
from torch import Tensor

from graflag_graph.edges import Edges
from graflag_graph.errors import sigmoid_error, squared_error
from graflag_graph.sampler import Batch
from graflag_graph.sparse import LowRank


class Structure:
    """Covers each seed's whole row. The nodes outside a mini-batch keep the embeddings they last had as seeds.

    `embed` gives the embeddings of a batch's nodes; it is called once, to fill that table.
    """

    def __init__(self, edges: Edges, embed: Callable[[Batch], Tensor]) -> None:
        self.edges, self.embed = edges, embed
        self.table: Tensor | None = None

    def error(self, batch: Batch, z: Tensor, sigmoid: bool, weights: tuple[float, float] = (1.0, 1.0)) -> Tensor:
        """Squared, for each seed. With `sigmoid`, `weights` are those of edges and of other entries."""
        if batch.whole:
            target, estimate = self.edges.adjacency, LowRank(z, z)
        else:
            if self.table is None:
                with torch.no_grad():
                    self.table = self.embed(Batch.of_all(self.edges))
            seeds = z[: batch.size]
            columns = self.table.index_copy(0, batch.seeds, seeds)
            self.table = columns.detach()
            target, estimate = self.edges.adjacency[batch.seeds], LowRank(seeds, columns)
        return sigmoid_error(target, estimate, *weights) if sigmoid else squared_error(target, estimate)
