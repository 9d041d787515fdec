"""AnomalyDAE (Fan et al., ICASSP 2020): embeds nodes and attributes, and rebuilds both from dot products."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from graflag_graph.edges import Edges
from graflag_graph.errors import root, squared_error
from graflag_graph.layers import Linear, attend, glorot
from graflag_graph.sampler import Batch
from graflag_graph.sparse import LowRank, dense

from ..base import Neural
from ..limits import Size, require
from ..structure import Structure


class Attention(nn.Module):
    """A graph attention layer with one head."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.as_source, self.as_target = glorot(1, outputs), glorot(1, outputs)
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.weight = glorot(outputs, inputs)

    def forward(self, x: Tensor, edges: Edges) -> Tensor:
        h = x @ self.weight.T

        def logits(source: Tensor, target: Tensor) -> Tensor:
            sent, received = h @ self.as_source[0], h @ self.as_target[0]
            return functional.leaky_relu(sent.index_select(0, source) + received.index_select(0, target), 0.2)

        return attend(h, logits, edges.looped) + self.bias


def penalties(ratio: float) -> tuple[float, float]:
    """The weights of errors on positive entries and on the rest, which PyGOD leaves at 1 when they are equal."""
    return (1.0, 1.0) if ratio == 1 else (ratio / (1 + ratio), 1 / (1 + ratio))


@dataclass(eq=False)
class AnomalyDAE(Neural):
    hid_dim: int = 64
    emb_dim: int = 64
    alpha: float = 0.5
    theta: float = 1.0
    eta: float = 1.0

    fewest_layers = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        require("alpha", self.alpha, self.alpha <= 1, "from 0 to 1")

    def floats(self, size: Size) -> float:
        weighted = 0 if self.eta == 1 else 5 * size.features
        return size.nodes * (6 * self.emb_dim + 6 * self.hid_dim + weighted) + 25 * size.edges

    def build(self) -> None:
        self.node_input = Linear(self.features, self.emb_dim)
        self.attention = Attention(self.emb_dim, self.hid_dim)
        self.attribute_input = Linear(self.n, self.emb_dim)
        self.attribute_output = Linear(self.emb_dim, self.hid_dim)
        self.structure = Structure(self.edges, self.embed)

    def drop(self, h: Tensor) -> Tensor:
        return functional.dropout(h, self.dropout, self.training)

    def embed(self, batch: Batch) -> Tensor:
        return self.attention(self.drop(self.activation(self.node_input(batch.node_rows(self.x)))), batch.edges)

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        z = self.embed(batch)
        # An attribute is embedded from its values on all nodes, whatever the batch.
        columns = self.drop(self.attribute_output(self.drop(self.activation(self.attribute_input(self.x.T)))))
        x, rebuilt = batch.seed_rows(self.x), LowRank(z[: batch.size], columns)
        if self.eta == 1:
            attributes = squared_error(x, rebuilt)
        else:
            x = dense(x)
            positive, rest = map(x.new_tensor, penalties(self.eta))
            attributes = (torch.where(x > 0, positive, rest) * (x - dense(rebuilt)).square()).sum(1)
        structure = self.structure.error(batch, z, True, penalties(self.theta))
        score = (1 - self.alpha) * root(attributes) + self.alpha * root(structure)
        return score.mean(), score
