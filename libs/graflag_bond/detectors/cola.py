"""CoLA (Liu et al., TNNLS 2021): tells a node's own attributes from another's, given its embedding."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from graflag_graph.errors import dot
from graflag_graph.sampler import Batch
from graflag_graph.sparse import Matrix

from ..base import Backboned


class Discriminator(nn.Bilinear):
    """A bilinear form that is applied to its first argument once, for true and for shuffled pairs."""

    def __init__(self, first: int, second: int) -> None:
        super().__init__(first, second, 1)

    def contrast(self, x: Matrix, h: Tensor) -> tuple[Tensor, Tensor]:
        """The logits of each row of `h` with its own row of `x`, and with a random one."""
        own = x @ self.weight[0]
        other = own.index_select(0, torch.randperm(len(own))[: len(h)].to(own.device))
        return dot(own[: len(h)], h) + self.bias, dot(other, h) + self.bias


def contrast_loss(true: Tensor, false: Tensor) -> Tensor:
    """The cross-entropy of logits that should be high and logits that should be low."""
    return (softplus(-true) + softplus(false)).mean() / 2


@dataclass(eq=False)
class CoLA(Backboned):
    fewest_layers = 1
    working_arrays = 5

    def build(self) -> None:
        self.encoder = self.gnn(self.features, self.hid_dim, self.num_layers)
        self.discriminator = Discriminator(self.features, self.hid_dim)

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        x = batch.node_rows(self.x)
        true, false = self.discriminator.contrast(x, self.encoder(x, batch.edges)[: batch.size])
        return contrast_loss(true, false), false - true
