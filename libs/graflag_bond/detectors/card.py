"""CARD (Wang et al., 2024): contrasts each node with a sampled subgraph around it, in the graph and its diffusion."""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from graflag_graph.edges import Edges
from graflag_graph.errors import root, squared_error
from graflag_graph.sampler import Batch, sample
from graflag_graph.solve import conjugate_gradients
from graflag_graph.sparse import Gathered, Sparse, pointers

from ..base import Backboned
from ..limits import Size
from .cola import Discriminator, contrast_loss

TELEPORT = 0.01
STRONGEST = 128
COLUMNS_AT_ONCE = 64


def diffusion(edges: Edges) -> Edges:
    """Edges into each node from those that personalised PageRank ties it to most, for an undirected graph."""
    a = edges.with_loops.adjacency
    scale = a.row_sums(a.value).rsqrt()
    walk = Sparse(a.ptr, a.col, (TELEPORT - 1) * a.value * scale[a.row] * scale[a.col], edges.n)
    nodes, found = torch.arange(edges.n, device=scale.device), []
    for targets in nodes.split(COLUMNS_AT_ONCE):
        start = (nodes[:, None] == targets).to(scale.dtype)
        ranks = conjugate_gradients(lambda r: (walk @ r).add_(r), start, start, tolerance=1e-4)
        strength, sources = ranks.T.contiguous().topk(min(STRONGEST, edges.n))
        found.append(torch.stack([sources, targets[:, None].expand_as(sources)])[:, strength > 0])
    return Edges(torch.cat(found, 1), edges.n)


def prelu_layers(*widths: int) -> nn.Sequential:

    return nn.Sequential(*(layer for a, b in pairwise(widths) for layer in (nn.Linear(a, b), nn.PReLU())))


@dataclass(eq=False)
class CARD(Backboned):
    num_layers: int = 2
    subgraph_num_neigh: int = 4
    fp: float = 0.6
    gama: float = 0.5
    alpha: float = 0.1

    fewest_layers = 1

    def floats(self, size: Size) -> float:
        subgraph = min(sum(self.subgraph_num_neigh**hop for hop in range(self.num_layers + 1)), size.nodes)
        each = subgraph * self.hid_dim * (2 * self.num_layers + 12) + 5 * size.features
        return super().floats(size) + (self.batch_size or size.nodes) * each + size.nodes * 10 * STRONGEST

    def build(self) -> None:
        d, depth = self.hid_dim, self.num_layers
        self.edges = self.edges.undirected()
        self.diffused = diffusion(self.edges)
        self.keys = self.edges.index[0] * self.n + self.edges.index[1]
        self.degree = torch.bincount(self.edges.index[0], minlength=self.n).to(torch.get_default_dtype())
        self.encoder = self.gnn(self.features, d, depth)
        self.global_encoder, self.global_decoder = self.gnn(self.features, d, depth), self.gnn(d, self.features, depth)
        self.local_decoder = prelu_layers(d, d, d, self.features)
        self.community_encoder = prelu_layers(self.subgraph_num_neigh, max(d // 2, 1), d)
        self.combiner = self.gnn(d, d, depth)
        self.discriminator = Discriminator(d, d)

    def modularity(self, row: Tensor, col: Tensor) -> Tensor:
        keys = row * self.n + col
        linked = self.keys[torch.searchsorted(self.keys, keys).clamp_max(len(self.keys) - 1)] == keys
        return linked.to(self.degree.dtype) - self.degree[row] * self.degree[col] / (2 * len(self.keys))

    def read_subgraphs(self, edges: Edges, seeds: Tensor) -> tuple[Tensor, Tensor]:
        """Each seed's embedding with its attributes masked, and the mean embedding of the rest of its subgraph."""
        k, count = self.subgraph_num_neigh, len(seeds)
        union, owner = sample(edges, seeds, [k] * self.num_layers, disjoint=True)
        sizes = torch.bincount(owner)
        # A node's community features are its modularities with the first k nodes of its subgraph, repeated if fewer.
        places = pointers(sizes)[:-1, None] + torch.arange(k, device=self.device) % sizes[:, None]
        first = union.nodes[owner.argsort(stable=True)[places]]
        community = self.community_encoder(self.modularity(union.nodes[:, None], first[owner]))

        distinct, rows = union.nodes.unique(return_inverse=True)
        visible = (torch.arange(len(rows), device=self.device) >= count).to(community.dtype)
        h = self.encoder(Gathered(self.x[distinct], rows, visible), union.edges)
        h = self.combiner(h.add(community, alpha=self.alpha), union.edges)
        own, others = h.split([count, len(h) - count])
        rest = torch.zeros_like(own).index_add(0, owner[count:], others) / (sizes - 1).clamp_min(1)[:, None]
        return own, torch.where(sizes[:, None] > 1, rest, own)

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        own, around = self.read_subgraphs(self.edges, batch.seeds)
        true, false = self.discriminator.contrast(own, around)
        diffused_true, diffused_false = self.discriminator.contrast(*self.read_subgraphs(self.diffused, batch.seeds))

        x = batch.seed_rows(self.x)
        h = self.global_encoder(batch.node_rows(self.x), batch.edges)
        overall = root(squared_error(x, self.global_decoder.factored(h, batch.edges)[: batch.size]))
        local = self.gama * root(squared_error(x, self.local_decoder(around)))

        agreement = functional.normalize(true, dim=0) @ functional.normalize(diffused_true, dim=0)
        contrast = (contrast_loss(true, false) + contrast_loss(diffused_true, diffused_false)) / 2 + 2 - 2 * agreement
        rebuilding = (1 - self.fp) * local + self.fp * overall
        margin = (false - true + diffused_false - diffused_true) / 2
        return (1 - self.fp) * contrast + rebuilding.mean(), (1 - self.fp) * margin + rebuilding
