"""A graph autoencoder (Kipf and Welling, 2016) that rebuilds the attributes, or with `recon_s` the structure."""

from dataclasses import dataclass

from torch import Tensor

from graflag_graph.errors import squared_error
from graflag_graph.sampler import Batch
from graflag_graph.sparse import LowRank, dense

from ..base import Backboned
from ..structure import Structure


@dataclass(eq=False)
class GAE(Backboned):
    recon_s: bool = False
    sigmoid_s: bool = False

    @property
    def fanouts(self) -> list[int]:
        return [] if self.backbone == "MLP" else super().fanouts

    def idle(self) -> dict[str, str]:
        return super().idle() | ({} if self.recon_s else {"sigmoid_s": "it applies to the structure; set _RECON_S"})

    def build(self) -> None:
        down, up = self.halves
        self.encoder = self.gnn(self.features, self.hid_dim, down)
        self.decoder = self.gnn(self.hid_dim, self.hid_dim if self.recon_s else self.features, up)
        self.structure = Structure(self.edges, lambda batch: dense(self.decode(batch)))

    def decode(self, batch: Batch) -> Tensor | LowRank:
        return self.decoder.factored(self.encoder(batch.node_rows(self.x), batch.edges), batch.edges)

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        decoded = self.decode(batch)
        if self.recon_s:
            score = self.structure.error(batch, dense(decoded), self.sigmoid_s) / self.n
        else:
            score = squared_error(batch.seed_rows(self.x), decoded[: batch.size]) / self.features
        return score.mean(), score
