"""DOMINANT (Ding et al., SDM 2019): one encoder, with decoders for attributes and for structure."""

from dataclasses import dataclass

from torch import Tensor

from graflag_graph.errors import root, squared_error
from graflag_graph.sampler import Batch

from ..base import Backboned
from ..structure import Structure


@dataclass(eq=False)
class DOMINANT(Backboned):
    sigmoid_s: bool = False
    weight: float = 0.5

    working_arrays = 6

    def build(self) -> None:
        down, up = self.halves
        self.encoder = self.gnn(self.features, self.hid_dim, down)
        self.attribute_decoder = self.gnn(self.hid_dim, self.features, up)
        # PyGOD asks for no layers here when the decoder has one, and gets one followed by nothing.
        self.structure_decoder = self.gnn(self.hid_dim, self.hid_dim, max(up - 1, 1))
        self.structure = Structure(self.edges, lambda batch: self.structure_decoder(self.encode(batch), batch.edges))

    def encode(self, batch: Batch) -> Tensor:
        return self.encoder(batch.node_rows(self.x), batch.edges)

    def errors(self, batch: Batch, h: Tensor) -> Tensor:
        rebuilt = self.attribute_decoder.factored(h, batch.edges)[: batch.size]
        attributes = squared_error(batch.seed_rows(self.x), rebuilt)
        structure = self.structure.error(batch, self.structure_decoder(h, batch.edges), self.sigmoid_s)
        return self.weight * root(attributes) + (1 - self.weight) * root(structure)

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        score = self.errors(batch, self.encode(batch))
        return score.mean(), score
