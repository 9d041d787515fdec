"""PyGOD's release has no CARD, so its parts are checked against PyG's and against one subgraph at a time."""

import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.transforms import GDC

from graflag_bond.detectors import card
from graflag_graph.sampler import Batch, sample
from graflag_graph.sparse import dense
from tests.bond.oracle import prepared, small_graph

pytestmark = pytest.mark.usefixtures("float64")


def test_the_diffusion_has_the_edges_of_pygs_exact_one(monkeypatch):
    monkeypatch.setattr(card, "STRONGEST", 6)
    model = prepared("card", *small_graph(n=70), hid_dim=4)
    exact = GDC(
        diffusion_kwargs={"method": "ppr", "alpha": 0.01}, sparsification_kwargs={"method": "topk", "k": 6, "dim": 0}
    )
    theirs = exact(Data(edge_index=model.edges.index, num_nodes=70)).edge_index
    ours, theirs = ({*map(tuple, index.T.tolist())} for index in (model.diffused.index, theirs))
    assert len(ours) == len(theirs) == 6 * 70
    assert len(ours - theirs) <= 2  # near ties


def test_all_subgraphs_at_once_equal_one_at_a_time():
    x, edges = small_graph(n=20, links=8, density=0.1)
    x = torch.cat([x, x[:1]])  # and an isolated node
    model = prepared("card", x, edges, hid_dim=6, subgraph_num_neigh=9)
    a = dense(model.edges.adjacency)
    assert a.sum(1).max() <= 9  # so sampling leaves nothing to chance
    modularity = a - a.sum(1).outer(a.sum(1)) / (2 * a.sum())
    own, around = model.read_subgraphs(model.edges, torch.arange(21))
    for node in range(21):
        subgraph, _ = sample(model.edges, torch.tensor([node]), [9, 9])
        masked = x[subgraph.nodes]
        masked[0] = 0
        community = model.community_encoder(modularity[subgraph.nodes][:, subgraph.nodes.repeat(9)[:9]])
        h = model.combiner(model.encoder(masked, subgraph.edges) + 0.1 * community, subgraph.edges)
        torch.testing.assert_close(own[node], h[0])
        torch.testing.assert_close(around[node], h[1:].mean(0) if len(h) > 1 else h[0])


def test_both_views_of_a_batch_are_of_its_own_nodes():
    model, seen = prepared("card", *small_graph(), hid_dim=4), []
    read = model.read_subgraphs
    model.read_subgraphs = lambda edges, seeds: seen.append((edges, seeds.tolist())) or read(edges, seeds)
    model(sample(model.edges, torch.tensor([30, 31, 32]), [2, 2])[0])
    assert seen == [(model.edges, [30, 31, 32]), (model.diffused, [30, 31, 32])]


def test_with_fp_of_one_the_score_is_the_global_reconstruction_error():
    x, edges = small_graph()
    model = prepared("card", x, edges, hid_dim=4, fp=1.0)
    loss, score = model(Batch.of_all(model.edges))
    rebuilt = model.global_decoder(model.global_encoder(x, model.edges), model.edges)
    torch.testing.assert_close(score, (x - rebuilt).norm(dim=1))
    torch.testing.assert_close(loss, score.mean())
