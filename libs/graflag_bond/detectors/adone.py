"""AdONE (Bandyopadhyay et al., WSDM 2020): DONE, with a discriminator to align its two embeddings."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from graflag_graph.layers import MLP

from .done import DONE


@dataclass(eq=False)
class AdONE(DONE):
    def build(self) -> None:
        super().build()
        self.discriminator = MLP([self.hid_dim, max(self.hid_dim // 2, 1), 1], torch.tanh, self.dropout)

    def make_optimisers(self) -> None:
        self.optimiser, self.adversary = self.adam(self.coders), self.adam(self.discriminator)

    def told_apart(self, h_a: Tensor, h_s: Tensor) -> Tensor:
        """The log-likelihood that the discriminator gives to the true origin of each embedding."""
        return (logsigmoid(-self.discriminator(h_a)) + logsigmoid(self.discriminator(h_s))).mean()

    def alignment(self, h_a: Tensor, h_s: Tensor, weight: Tensor, gap: Tensor) -> Tensor:
        if self.training:
            self.adversary.descend(-self.told_apart(h_a.detach(), h_s.detach()))
        return weight.mean() * self.told_apart(h_a, h_s)
