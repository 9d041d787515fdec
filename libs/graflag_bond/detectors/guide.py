"""GUIDE (Yuan et al., IEEE Big Data 2021): one autoencoder for attributes, another for counts of motifs."""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn

from graflag_graph.edges import Edges
from graflag_graph.errors import root, squared_error
from graflag_graph.layers import Activation, Stack, attend
from graflag_graph.sampler import Batch

from ..base import Neural
from ..limits import Size, require

# In the columns of `orbit_counts`: triangles, 2-paths, 4-cliques, diamonds, 4-cycles and edges.
SELECTED = ([3], [1, 2], [14], [12, 13], [11], [0])
ORBITS_UP_TO = {2: 1, 3: 4, 4: 15}


class NodeAttention(nn.Module):
    """Weighs each neighbour by how it differs from the node."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.direction = nn.Parameter(torch.randn(outputs))
        self.own, self.others = nn.Linear(inputs, outputs), nn.Linear(inputs, outputs)

    def forward(self, s: Tensor, edges: Edges) -> Tensor:
        h = self.others(s)
        # The node's own term is the same on all its edges, and the softmax removes it.
        return self.own(s) + attend(h, lambda source, _: -(h @ self.direction).index_select(0, source), edges)


class MotifCoder(Stack):
    def __init__(self, widths: list[int], act: Activation, dropout: float) -> None:
        super().__init__(widths, act, dropout)
        self.layers = nn.ModuleList(NodeAttention(a, b) for a, b in pairwise(widths))

    def forward(self, s: Tensor, edges: Edges) -> Tensor:
        for layer in self.layers:
            s = self.between(layer(s, edges))
        return s


@dataclass(eq=False)
class GUIDE(Neural):
    hid_a: int = 64
    hid_s: int = 4
    alpha: float = 0.5
    graphlet_size: int = 4
    selected_motif: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        size = self.graphlet_size
        require("alpha", self.alpha, self.alpha <= 1, "from 0 to 1")
        require("graphlet_size", size, size == 4 or not self.selected_motif, "4 while _SELECTED_MOTIF is true")
        require("graphlet_size", size, size in ORBITS_UP_TO, "2, 3 or 4 (_IMPLEMENTATION=pygod counts larger ones)")

    def floats(self, size: Size) -> float:
        return size.nodes * self.hid_a * (self.num_layers + 1) + size.edges * self.num_layers * 10

    def build(self) -> None:
        from ..motifs import orbit_counts

        counts = torch.from_numpy(orbit_counts(self.edges.index.cpu().numpy(), self.n))
        if self.selected_motif:
            counts = torch.stack([counts[:, orbits].sum(1) for orbits in SELECTED], 1)
        self.motifs = counts[:, : ORBITS_UP_TO[self.graphlet_size]].to(self.device, torch.get_default_dtype())

        down, up = self.halves
        a, s, kinds = self.hid_a, self.hid_s, self.motifs.shape[1]
        self.attribute_encoder = self.layers("GCN", self.features, a, a, down)
        self.attribute_decoder = self.layers("GCN", a, a, self.features, up)
        self.motif_coder = MotifCoder(
            [kinds, *[s] * (max(down, 2) + max(up, 2) - 1), kinds], self.activation, self.dropout
        )

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        h = self.attribute_encoder(batch.node_rows(self.x), batch.edges)
        attributes = squared_error(
            batch.seed_rows(self.x), self.attribute_decoder.factored(h, batch.edges)[: batch.size]
        )
        rebuilt = self.motif_coder(batch.node_rows(self.motifs), batch.edges.with_loops)
        motifs = squared_error(batch.seed_rows(self.motifs), rebuilt[: batch.size])
        score = self.alpha * root(attributes) + (1 - self.alpha) * root(motifs)
        return score.mean(), score
