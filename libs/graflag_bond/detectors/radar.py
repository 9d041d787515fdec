"""Radar (Li et al., IJCAI 2017): the residual R of X ≈ W X + R, kept smooth over the graph."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from graflag_graph.edges import Edges
from graflag_graph.errors import squared_norms
from graflag_graph.solve import conjugate_gradients
from graflag_graph.sparse import Sparse, dense
from graflag_graph.training import Report, train

from ..base import Trained
from ..limits import Size

COLUMNS_AT_ONCE = 64


def laplacian(edges: Edges) -> Sparse:
    """Of the graph in which each pair has as many edges as its busier direction."""
    a, shape = edges.adjacency, (edges.n, edges.n)
    row, col = torch.cat([a.row, a.col]), torch.cat([a.col, a.row])
    total, excess = (Sparse.of(row, col, torch.cat([a.value, sign * a.value]), shape) for sign in (1, -1))
    weight = (total.value + excess.value.abs()) / 2
    row = total.row
    return Sparse.of(torch.cat([row, row]), torch.cat([row, total.col]), torch.cat([weight, -weight]), shape)


@dataclass(eq=False)
class Radar(Trained):
    """The gradients are written out, as each array here is as large as X. `w` holds the transpose of W."""

    gamma: float = 1.0

    def floats(self, size: Size) -> float:
        return size.nodes * (4 * size.nodes + 8 * size.features)

    def first_weights(self) -> Tensor:
        return torch.eye(self.n)

    def rebuilt(self) -> Tensor:
        return (self.x.T @ self.w).T

    def pull_back(self, grad: Tensor) -> Tensor:
        """The gradient of `w`, given that of `rebuilt()`."""
        return self.x @ grad.T

    def build(self) -> None:
        self.laplacian, self.target = laplacian(self.edges), dense(self.x)

        def smoothing(r: Tensor) -> Tensor:
            return (self.laplacian @ r).mul_(self.gamma).add_(r, alpha=1 + self.weight_decay)

        parts = self.target.split(COLUMNS_AT_ONCE, 1)
        self.w = nn.Parameter(self.first_weights())
        self.r = nn.Parameter(torch.cat([conjugate_gradients(smoothing, x, torch.zeros_like(x)) for x in parts], 1))

    @torch.no_grad()
    def fit(self, report: Report) -> Tensor:
        optimiser = self.adam(self)

        def run_epoch() -> float:
            error = (self.r - self.target).add_(self.rebuilt())
            norm, rough = float(squared_norms(error).sum().sqrt()), self.laplacian @ self.r
            loss = norm + self.gamma * float(self.r.flatten() @ rough.flatten())
            self.w.grad = self.pull_back(error.div_(norm or 1))
            self.r.grad = error.add_(rough, alpha=2 * self.gamma)
            optimiser.step()
            return loss

        train(self.epoch, run_epoch, report)
        return squared_norms(self.r.double())  # in float32 one large attribute would round the others away
