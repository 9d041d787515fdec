"""Layer stacks that compute what PyG's do, from the same initial distributions, without importing it."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from .edges import Edges
from .errors import WeightedSum
from .sparse import LowRank, Matrix, dense

Activation = Callable[[Tensor], Tensor]


def activation(name: str | None) -> Activation:
    """A function of torch.nn.functional by its short or full name; None is no activation."""
    short = str(name).strip().rpartition(".")[2].lower()
    if short == "none":
        return lambda h: h
    if short not in ACTIVATIONS:
        raise ValueError(f"unknown activation {name!r}; choose from {', '.join(ACTIVATIONS)} or None")
    return getattr(functional, short)


ACTIVATIONS = (
    *("relu", "relu6", "leaky_relu", "rrelu", "elu", "celu", "selu", "gelu", "silu", "mish", "tanh", "sigmoid"),
    *("softplus", "softsign", "logsigmoid", "hardtanh", "hardswish", "hardsigmoid"),
    *("hardshrink", "softshrink", "tanhshrink"),
)


def glorot(*shape: int) -> nn.Parameter:
    return nn.Parameter(nn.init.xavier_uniform_(torch.empty(shape)))


class Linear(nn.Linear):
    """Also takes a sparse or low-rank input."""

    def forward(self, x: Matrix) -> Tensor:
        return super().forward(x) if isinstance(x, Tensor) else x @ self.weight.T + self.bias


class BatchNorm(nn.Module):
    """Normalises by the nodes it is given, and keeps no running statistics."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width))
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, h: Tensor) -> Tensor:
        return torch.batch_norm(h, self.weight, self.bias, None, None, True, 0.0, 1e-5, False)


class Stack(nn.Module):
    """Layers of the given widths, with activation and dropout between them."""

    def __init__(self, widths: list[int], act: Activation, dropout: float) -> None:
        super().__init__()
        self.widths, self.act, self.dropout = widths, act, dropout

    def between(self, h: Tensor) -> Tensor:
        return functional.dropout(self.act(h), self.dropout, self.training)

    def factored(self, x: Matrix, edges: Edges) -> Tensor | LowRank:
        """The output, as two factors where the last layer widens it a lot."""
        return self(x, edges)

    @property
    def widens(self) -> bool:
        return self.widths[-1] > 2 * self.widths[-2]


class GCNLayer(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.weight = glorot(outputs, inputs)

    def forward(self, x: Matrix, edges: Edges) -> Tensor:
        return (edges.gcn @ (x @ self.weight.T)) + self.bias


class GCN(Stack):
    def __init__(self, widths: list[int], act: Activation, dropout: float) -> None:
        super().__init__(widths, act, dropout)
        self.layers = nn.ModuleList(GCNLayer(a, b) for a, b in pairwise(widths))

    def _hidden(self, x: Matrix, edges: Edges) -> Matrix:
        for layer in list(self.layers)[:-1]:
            x = self.between(layer(x, edges))
        return x

    def forward(self, x: Matrix, edges: Edges) -> Tensor:
        return self.layers[-1](self._hidden(x, edges), edges)

    def factored(self, x: Matrix, edges: Edges) -> Tensor | LowRank:
        if not self.widens:
            return self(x, edges)
        last: Any = self.layers[-1]
        return LowRank.affine(edges.gcn @ dense(self._hidden(x, edges)), last.weight, last.bias)


class MLP(Stack):
    """With batch normalisation before each activation. It ignores the edges."""

    def __init__(self, widths: list[int], act: Activation, dropout: float) -> None:
        super().__init__(widths, act, dropout)
        self.layers = nn.ModuleList(Linear(a, b) for a, b in pairwise(widths))
        self.norms = nn.ModuleList(BatchNorm(width) for width in widths[1:-1])

    def _hidden(self, x: Matrix) -> Matrix:
        for layer, norm in zip(self.layers, self.norms, strict=False):
            x = self.between(norm(layer(x)))
        return x

    def forward(self, x: Matrix, edges: Edges | None = None) -> Tensor:
        return self.layers[-1](self._hidden(x))

    def factored(self, x: Matrix, edges: Edges | None = None) -> Tensor | LowRank:
        if not self.widens:
            return self(x)
        last: Any = self.layers[-1]
        return LowRank.affine(dense(self._hidden(x)), last.weight, last.bias)


class PyGStack(Stack):
    """One of PyG's own models. Its messages take memory for each edge."""

    def __init__(self, name: str, widths: list[int], act: Activation, dropout: float) -> None:
        import torch_geometric.nn

        super().__init__(widths, act, dropout)
        self.model = getattr(torch_geometric.nn, name)(
            widths[0], widths[1], len(widths) - 1, widths[-1], dropout=dropout, act=act
        )

    def forward(self, x: Matrix, edges: Edges) -> Tensor:
        return self.model(dense(x), edges.index)


OWN_STACKS = {"GCN": GCN, "MLP": MLP}
BACKBONES = (*OWN_STACKS, "GraphSAGE", "GIN", "GAT", "EdgeCNN")


def backbone_name(name: str | None) -> str:
    """A backbone's class name in torch_geometric.nn, from its short or full name in any letter case."""
    for known in BACKBONES:
        if known.lower() == str(name).rpartition(".")[2].lower():
            return known
    raise ValueError(f"unknown backbone {name!r}; choose from {', '.join(BACKBONES)}")


def stack(backbone: str | None, widths: list[int], act: Activation, dropout: float) -> Stack:
    name = backbone_name(backbone)
    own = OWN_STACKS.get(name)
    return own(widths, act, dropout) if own else PyGStack(name, widths, act, dropout)


def attend(h: Tensor, logits: Callable[[Tensor, Tensor], Tensor], edges: Edges) -> Tensor:
    """Each node's sum of its sources' rows of `h`, weighted by the softmax of `logits(source, target)`.

    Every node needs an incoming edge.
    """
    pattern = edges.mean  # its values count repeated edges
    target = pattern.row
    raw = logits(pattern.col, target)
    peak = raw.new_zeros(edges.n).scatter_reduce(0, target, raw.detach(), "amax", include_self=False)
    weight = (raw - peak[target]).exp() * pattern.value
    return WeightedSum.apply(pattern, weight, h) / pattern.row_sums(weight)[:, None]
