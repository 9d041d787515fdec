"""A graph's edges, and the sparse operators made from them, each built once."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from .sparse import Sparse, pointers


@dataclass(eq=False)
class Edges:
    """Directed edges among `n` nodes. As in PyG, messages flow from `index[0]` to `index[1]` and repeats count."""

    index: Tensor
    n: int

    def _count(self, row: Tensor, col: Tensor) -> Sparse:
        return Sparse.of(row, col, torch.ones(len(row), device=row.device), (self.n, self.n))

    @cached_property
    def adjacency(self) -> Sparse:
        """Entry (i, j) counts the edges from i to j."""
        return self._count(self.index[0], self.index[1])

    @cached_property
    def incoming(self) -> tuple[Tensor, Tensor]:
        """The edges' sources in order of target, and where each target's run of them starts."""
        source, target = self.index
        return source[torch.argsort(target, stable=True)], pointers(torch.bincount(target, minlength=self.n))

    @cached_property
    def gcn(self) -> Sparse:
        """Kipf and Welling's propagation: one self-loop on each node, scaled by both ends' in-degrees."""
        source, target = self._loop_once()
        matrix = self._count(target, source)
        scale = matrix.row_sums(matrix.value).rsqrt()
        matrix.value *= scale[matrix.row] * scale[matrix.col]
        return matrix

    @cached_property
    def mean(self) -> Sparse:
        """Averages over the edges into each node; a node with none gets zero."""
        matrix = self._count(self.index[1], self.index[0])
        matrix.value /= matrix.row_sums(matrix.value)[matrix.row]
        return matrix

    def _loop_once(self) -> Tensor:
        return Edges(self.index[:, self.index[0] != self.index[1]], self.n).with_loops.index

    @cached_property
    def looped(self) -> "Edges":
        """With exactly one self-loop on each node."""
        return Edges(self._loop_once(), self.n)

    @cached_property
    def with_loops(self) -> "Edges":
        """With one more self-loop on each node."""
        loops = torch.arange(self.n, device=self.index.device).expand(2, -1)
        return Edges(torch.cat([self.index, loops], 1), self.n)

    def undirected(self) -> "Edges":
        """Each linked pair once in each direction."""
        source, target = self.index
        keys = torch.cat([source * self.n + target, target * self.n + source]).unique()
        return Edges(torch.stack([keys // self.n, keys % self.n]), self.n)
