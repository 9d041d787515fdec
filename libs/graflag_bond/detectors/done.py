"""DONE (Bandyopadhyay et al., WSDM 2020): two autoencoders whose losses give less weight to outlying nodes."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from graflag_graph.errors import neighbour_distance, squared_error
from graflag_graph.sampler import Batch
from graflag_graph.sparse import Constant

from ..base import Neural
from ..limits import Size

TINY = 1e-18


def shares(errors: Tensor) -> Tensor:
    """Each node's part of the total error."""
    return errors / errors.sum().clamp_min(TINY)


def trust(share: Tensor) -> Tensor:
    """The weight of a node's error in the loss: the more outlying the node, the less."""
    return -share.clamp_min(TINY).log()


@dataclass(eq=False)
class DONE(Neural):
    hid_dim: int = 64
    w1: float = 0.2
    w2: float = 0.2
    w3: float = 0.2
    w4: float = 0.2
    w5: float = 0.2

    @property
    def fanouts(self) -> list[int]:
        return [self.num_neigh]

    def floats(self, size: Size) -> float:
        return size.nodes * self.hid_dim * (3 * self.num_layers + 12)

    def build(self) -> None:
        down, up = self.halves
        d = self.hid_dim
        self.coders = nn.ModuleList(
            nn.ModuleList([self.layers("MLP", width, d, d, down), self.layers("MLP", d, d, width, up)])
            for width in (self.features, self.n)
        )

    def view(self, coder: Any, batch: Batch, data: Constant, rebuild: float, smooth: float) -> tuple[Tensor, ...]:
        """One autoencoder's embeddings of the seeds, its loss, and the seeds' shares of its error."""
        encoder, decoder = coder
        h = encoder(batch.node_rows(data))
        error = rebuild * squared_error(batch.seed_rows(data), decoder.factored(h)[: batch.size])
        error = error + smooth * neighbour_distance(h, batch.edges)[: batch.size]
        share = shares(error)
        return h[: batch.size], (trust(share) * error).mean(), share

    def alignment(self, h_a: Tensor, h_s: Tensor, weight: Tensor, gap: Tensor) -> Tensor:
        """The loss that ties the two embeddings together."""
        return (weight * gap).mean()

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        # The structure has the larger temporaries, so it goes first forwards and last backwards.
        h_s, loss_s, share_s = self.view(self.coders[1], batch, self.edges.adjacency, self.w1, self.w2)
        h_a, loss_a, share_a = self.view(self.coders[0], batch, self.x, self.w3, self.w4)
        gap = squared_error(h_a, h_s)
        share = shares(gap)
        loss = loss_a + loss_s + self.w5 * self.alignment(h_a, h_s, trust(share), gap)
        return loss, (share_a + share_s + share) / 3
