"""GAD-NR (Roy et al., WSDM 2024): rebuilds each node's features, degree and distribution of neighbours."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from graflag_graph.edges import Edges
from graflag_graph.errors import dot, root, squared_error
from graflag_graph.layers import MLP, Linear
from graflag_graph.sampler import Batch
from graflag_graph.sparse import compact, dense
from graflag_graph.training import Adam

from ..base import Backboned
from ..limits import Size, require

DEGREE_LR = 0.01
REWEIGHT_EVERY = 20


# Both distances are between Gaussians whose means differ by `gap` and whose covariances are I + uuᵀ and I + vvᵀ.
def kl(gap: Tensor, u: Tensor, v: Tensor) -> Tensor:
    uu, vv = dot(u, u), dot(v, v)
    along_v = (vv + dot(u, v).square() + dot(gap, v).square()) / (1 + vv)
    return (vv.log1p() - uu.log1p() + uu + dot(gap, gap) - along_v) / 2


def w2(gap: Tensor, u: Tensor, v: Tensor) -> Tensor:
    uu, vv = dot(u, u), dot(v, v)
    overlap = (2 + uu + vv + dot(u, v).square() + 2 * ((1 + uu) * (1 + vv)).sqrt()).sqrt()
    return dot(gap, gap) + 4 + uu + vv - 2 * overlap


DISTANCES = {"KL": kl, "W2": w2}


class Neighbours(nn.Module):
    """The target: the mean and spread of each node's neighbours, through fixed random SAGE and PNA layers."""

    def __init__(self, d: int) -> None:
        super().__init__()
        self.others, self.own = nn.Linear(d, d), nn.Linear(d, d, bias=False)
        self.before, self.after, self.output = nn.Linear(2 * d, d), nn.Linear(2 * d, d), nn.Linear(d, d)
        self.requires_grad_(False)

    def forward(self, h: Tensor, edges: Edges) -> tuple[Tensor, Tensor]:
        # The part of a message that comes from its target is the same on all that node's edges, and has no spread.
        message = h @ self.before.weight[:, h.shape[1] :].T
        variance = edges.mean @ message.square() - (edges.mean @ message).square()
        spread = torch.where(variance > 1e-5, variance, 0).sqrt()
        return self.others(edges.mean @ h) + self.own(h), self.output(self.after(torch.cat([h, spread], 1)))


class Decoder(nn.Module):
    def __init__(self, widths: list[int]) -> None:
        super().__init__()
        self.body, self.head = MLP(widths, torch.relu, 0.0), nn.Linear(widths[-1], widths[-1])

    def forward(self, h: Tensor) -> Tensor:
        return self.head(self.body(h).relu()).relu()


@dataclass(eq=False)
class GADNR(Backboned):
    lr: float = 0.01
    weight_decay: float = 0.0003
    num_layers: int = 1
    deg_dec_layers: int = 4
    fea_dec_layers: int = 3
    sample_size: int = 2
    sample_time: int = 3
    neigh_loss: str = "KL"
    real_loss: bool = True
    lambda_loss1: float = 0.01
    lambda_loss2: float = 0.001
    lambda_loss3: float = 0.0001

    fewest_layers = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        require("neigh_loss", self.neigh_loss, self.neigh_loss.upper() in DISTANCES, "KL or W2")

    def floats(self, size: Size) -> float:
        arrays = 2 * (self.deg_dec_layers + self.fea_dec_layers) + self.sample_time * (6 * self.sample_size + 5)
        return super().floats(size) + size.nodes * (self.hid_dim * arrays + size.features)

    def build(self) -> None:
        d = self.hid_dim
        self.x = compact(functional.normalize(dense(self.x), p=1))
        self.edges = self.edges.undirected().with_loops
        self.degree = torch.bincount(self.edges.index[1])
        self.input = Linear(self.features, d)
        self.neighbours = Neighbours(d)
        self.to_mean, self.to_log_spread = nn.Linear(d, d), nn.Linear(d, d)
        self.generator = nn.ModuleList(nn.Linear(d, d) for _ in range(4))
        self.encoder = self.gnn(d, d, self.num_layers)
        self.degree_decoder = Decoder([d] * self.deg_dec_layers + [1])
        self.feature_decoder = Decoder([d] * (self.fea_dec_layers + 1))

    def make_optimisers(self) -> None:
        self.degree_optimiser = Adam(self.degree_decoder.parameters(), DEGREE_LR, self.weight_decay)
        rest = (parameter for name, parameter in self.named_parameters() if not name.startswith("degree_decoder."))
        self.optimiser = Adam(rest, self.lr, self.weight_decay)

    def update(self, loss: Tensor) -> None:
        loss.backward()
        self.optimiser.step()
        self.degree_optimiser.step()

    def neighbour_error(self, h: Tensor, mean: Tensor, spread: Tensor) -> Tensor:
        """How far neighbours generated from `h` are from the real ones, over `sample_time` draws."""
        centre, scale, count = self.to_mean(h), self.to_log_spread(h).exp(), self.sample_size
        errors = []
        for _ in range(self.sample_time):
            drawn = torch.addcmul(centre, scale, torch.randn(count, *h.shape).to(self.device))
            for depth, layer in enumerate(self.generator):
                drawn = layer(drawn.relu() if depth else drawn)
            average = drawn.mean(0)
            error = root((drawn - average).square().sum(0) / (count * (count - 1)))
            errors.append(DISTANCES[self.neigh_loss.upper()](average - mean, spread, error))
        return torch.stack(errors).mean(0)

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        h0 = self.input(batch.node_rows(self.x))
        h = self.encoder(h0, batch.edges)[: batch.size]
        mean, spread = self.neighbours(h0.detach(), batch.edges)
        neighbours = self.neighbour_error(h, mean[: batch.size], spread[: batch.size])
        features = squared_error(h0[: batch.size], self.feature_decoder(h)) / self.hid_dim
        degree = (self.degree_decoder(h)[:, 0] - self.degree[batch.seeds]).square()

        shifts = self.epochs_begun // REWEIGHT_EVERY
        total = self.lambda_loss1 * neighbours + (self.lambda_loss2 + shifts / 2) * features
        total = total + self.lambda_loss3 * 0.5**shifts * degree
        return total.mean(), total if self.real_loss else per_range(neighbours) + 2.5 * per_range(features)


def per_range(errors: Tensor) -> Tensor:
    return errors / (errors.max() - errors.min()).clamp_min(1e-18)
