"""ONE (Bandyopadhyay et al., AAAI 2019): X ≈ U Vᵀ, A ≈ G Hᵀ and G ≈ U Wᵀ, with less weight on outlying nodes.

Each epoch solves for each factor in turn, as the paper does, starting from truncated SVDs.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from graflag_graph.errors import squared_error
from graflag_graph.solve import conjugate_gradients
from graflag_graph.sparse import Constant, LowRank
from graflag_graph.training import Report, train

from ..base import Detector
from ..limits import Size
from .done import shares, trust

ROW_STEPS = 8


def factorise(matrix: Constant, rank: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Factors of equal size from a randomised SVD, with zero columns beyond the matrix's own size."""
    basis = torch.linalg.qr(matrix @ torch.randn(matrix.shape[1], rank).to(device)).Q
    basis = torch.linalg.qr(matrix @ (matrix.T @ basis)).Q
    right, strength, turn = torch.linalg.svd(matrix.T @ basis, full_matrices=False)
    spare = (0, rank - len(strength))
    return functional.pad(basis @ turn.T * strength.sqrt(), spare), functional.pad(right * strength.sqrt(), spare)


@dataclass(eq=False)
class ONE(Detector):
    epoch: int = 5
    weight_decay: float = 0.0
    hid_a: int = 36
    hid_s: int = 36
    alpha: float = 1.0
    beta: float = 1.0
    gamma: float = 1.0

    def floats(self, size: Size) -> float:
        return size.nodes * 7 * (self.hid_a + self.hid_s)

    def build(self) -> None:
        self.ridge = self.weight_decay * self.n / 2  # the loss is a mean over nodes
        self.u, self.v = factorise(self.x, self.hid_a, self.device)
        self.g, self.h = factorise(self.edges.adjacency, self.hid_s, self.device)
        self.w = self.shared_factor(self.g, self.u, torch.ones_like(self.u[:, :1]))

    def shared_factor(self, target: Constant, left: Tensor, weight: Tensor) -> Tensor:
        """The R that best gives target ≈ left Rᵀ, with a weight for each row."""
        gram = (left.T @ (weight * left)).double()
        gram.diagonal().add_(self.ridge)
        inverse = torch.linalg.pinv(gram, hermitian=True, rtol=10 * torch.finfo(left.dtype).eps)
        return target.T @ (weight * left) @ inverse.to(left.dtype)

    def node_factor(self, start: Tensor, *terms: tuple[Constant, Tensor, Tensor]) -> Tensor:
        """A better L for target ≈ L rightᵀ, over each term's (target, right, row weights)."""
        grams = [(right.T @ right, weight.T) for _, right, weight in terms]
        wanted = torch.stack([weight * (target @ right) for target, right, weight in terms]).sum(0).T

        def normal(rows: Tensor) -> Tensor:
            return sum((weight * (gram @ rows) for gram, weight in grams), self.ridge * rows)

        return conjugate_gradients(normal, wanted, start.T, ROW_STEPS).T.contiguous()

    def errors(self) -> list[Tensor]:
        fits = (self.x, self.u, self.v), (self.edges.adjacency, self.g, self.h), (self.g, self.u, self.w)
        return [squared_error(target, LowRank(left, right)) for target, left, right in fits]

    def fit(self, report: Report) -> Tensor:
        adjacency, identity = self.edges.adjacency, torch.eye(self.hid_s, device=self.device)

        def run_epoch() -> float:
            errors = torch.stack(self.errors())
            balance = errors.new_tensor([[self.alpha], [self.beta], [self.gamma]])
            weights = balance * torch.stack([trust(shares(error)) for error in errors])
            a, b, c = weights[:, :, None]
            self.u = self.node_factor(self.u, (self.x, self.v, a), (self.g, self.w, c))
            self.g = self.node_factor(self.g, (adjacency, self.h, b), (self.u @ self.w.T, identity, c))
            self.v = self.shared_factor(self.x, self.u, a)
            self.h = self.shared_factor(adjacency, self.g, b)
            self.w = self.shared_factor(self.g, self.u, c)
            return float((weights * errors).sum() / self.n)

        train(self.epoch, run_epoch, report)
        return self.score()

    def score(self) -> Tensor:
        return torch.stack([shares(error) for error in self.errors()]).mean(0)
