"""ANOMALOUS (Peng et al., IJCAI 2018): Radar's residual, of X ≈ X W X + R."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..limits import Size
from .radar import Radar


@dataclass(eq=False)
class ANOMALOUS(Radar):
    def floats(self, size: Size) -> float:
        return size.features * (11 * size.nodes + 2 * size.features)

    def first_weights(self) -> Tensor:
        return torch.randn(self.n, self.features)

    def rebuilt(self) -> Tensor:
        return self.x @ super().rebuilt()

    def pull_back(self, grad: Tensor) -> Tensor:
        return super().pull_back(self.x.T @ grad)
