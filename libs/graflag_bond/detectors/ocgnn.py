"""OCGNN (Wang et al., NCA 2021): draws the embeddings into a small sphere, and scores by distance beyond it."""

from dataclasses import dataclass

import torch
from torch import Tensor

from graflag_graph.errors import squared_error
from graflag_graph.sampler import Batch

from ..base import Backboned
from ..limits import require


@dataclass(eq=False)
class OCGNN(Backboned):
    num_layers: int = 2
    beta: float = 0.5
    warmup: int = 2
    eps: float = 0.001

    fewest_layers = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        require("beta", self.beta, 0 < self.beta <= 1, "above 0 and at most 1")
        require("warmup", self.warmup, self.warmup >= 1, "at least 1, as the warm-up places the centre")

    def build(self) -> None:
        self.encoder = self.gnn(self.features, self.hid_dim, self.num_layers)
        # Biases would let the network send every node to the centre whatever its input.
        for name, parameter in self.encoder.named_parameters():
            if name.endswith("bias"):
                parameter.requires_grad_(False).zero_()
        self.steps, self.radius = 0, torch.zeros((), device=self.device)

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        h = self.encoder(batch.node_rows(self.x), batch.edges)[: batch.size]
        if self.training and self.steps < self.warmup:
            mean = h.detach().mean(0)
            self.centre = mean.sign() * mean.abs().clamp_min(self.eps)
        squares = squared_error(self.centre, h)
        score = squares - self.radius**2
        loss = self.radius**2 + score.relu().mean() / self.beta
        if self.training:
            self.steps += 1
            self.radius = squares.detach().sqrt().quantile(1 - self.beta)
        return loss, score
