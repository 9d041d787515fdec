"""Each fault of PyGOD's that the fast detectors mend."""

import multiprocessing

import numpy as np
import pytest
import scipy.linalg
import torch
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from torch.distributions import MultivariateNormal, kl_divergence

from graflag_bond import upstream
from graflag_bond.detectors import DETECTORS, dmgd, gadnr
from graflag_graph.sampler import Batch, batches
from graflag_graph.sparse import dense
from tests.bond import oracle
from tests.bond.oracle import difference, prepared, quiet, scores, small_graph


def correlation(a, b):
    return float(torch.corrcoef(torch.stack([a.argsort().argsort(), b.argsort().argsort()]).float())[0, 1])


def test_conad_moves_anomalies_away_and_keeps_the_rest_close():
    x, edges = small_graph(n=200, links=600)

    def contrast(eta):
        model = prepared("conad", x, edges, hid_dim=16, epoch=60, m=20, eta=eta, margin=2.0)
        model.fit(quiet)
        changed, changed_edges, anomalous = model.augment(x, model.edges)
        shift = (model.encoder(changed, changed_edges) - model.encoder(x, model.edges)).norm(dim=1).detach()
        return torch.where(anomalous, (2 - shift).relu(), shift).mean()

    assert contrast(0.1) < 0.8 * contrast(1.0)


def test_conad_leaves_the_nodes_that_it_calls_normal_as_they_are():
    x, edges = small_graph(n=400, links=600)
    model = prepared("conad", x, edges, m=7)
    changed, changed_edges, anomalous = model.augment(x, model.edges)
    assert 50 < anomalous.sum() < 110
    assert torch.equal(dense(changed)[~anomalous], x[~anomalous])
    before, after = dense(model.edges.adjacency), dense(changed_edges.adjacency)
    assert torch.equal(before[~anomalous], after[~anomalous])
    assert ((dense(changed) != x).any(1) | (before != after).any(1))[anomalous].all()


def test_gaan_counts_a_repeated_edge_once():
    x, edges = small_graph()
    assert torch.equal(scores("gaan", x, edges, epoch=3), scores("gaan", x, edges.repeat(1, 2), epoch=3))


def test_gaans_discriminator_learns_to_reject_generated_nodes():
    losses = []
    prepared("gaan", *small_graph(), hid_dim=16, epoch=60).fit(lambda _, loss: losses.append(loss))
    assert losses[-1] < 0.8 * losses[0]


def test_scan_does_not_depend_on_the_order_of_edges():
    x, pendants = torch.ones(8, 1), torch.arange(8).reshape(2, 4)
    edges = torch.cat([torch.cat([part, part.flip(0)], 1) for part in (pendants, torch.combinations(pendants[0]).T)], 1)
    theirs = [upstream.fit(oracle.pygod("scan"), x, order, quiet) for order in (edges, edges.flip(1))]
    assert not torch.equal(*theirs)
    assert scores("scan", x, edges).tolist() == scores("scan", x, edges.flip(1)).tolist() == [1] * 4 + [0] * 4


def test_scan_gives_equal_scores_when_every_node_is_in_a_cluster():
    clique = torch.combinations(torch.arange(6)).T
    assert scores("scan", torch.ones(6, 1), torch.cat([clique, clique.flip(0)], 1)).tolist() == [1.0] * 6


def test_ocgnn_does_not_collapse():
    x, edges = small_graph(n=200, features=400, links=400, density=0.02)
    x = torch.nn.functional.normalize(x, p=1) / 4
    torch.manual_seed(0)
    theirs = oracle.pygod("ocgnn")
    assert len(upstream.fit(theirs, x, edges, quiet).unique()) < 20
    assert len(scores("ocgnn", x, edges).unique()) > 190


def test_one_scores_the_graph_and_not_its_random_start():
    first, second = small_graph(n=150, links=500), small_graph(n=150, links=500, seed=1)
    narrow = {"hid_a": 6, "hid_s": 6}
    assert abs(correlation(scores("one", *first, **narrow), scores("one", *second, **narrow))) < 0.3
    assert correlation(scores("one", *first, **narrow), scores("one", *first, seed=1, **narrow)) > 0.8


def test_one_lowers_its_loss_in_every_epoch():
    losses = []
    prepared("one", *small_graph(n=150, links=500), hid_a=6, hid_s=6).fit(lambda _, loss: losses.append(loss))
    assert losses == sorted(losses, reverse=True)
    assert losses[-1] < 0.95 * losses[0]


@pytest.mark.parametrize("name", ["radar", "anomalous"])
def test_a_large_constant_attribute_does_not_round_the_residuals_away(name):
    x, edges = small_graph()
    with_constant = torch.nn.functional.pad(x, (0, 1), value=193978.0)  # as in bond_books
    assert correlation(*(scores(name, given, edges, epoch=1, lr=0.0) for given in (x, with_constant))) > 0.99


def test_dmgd_refuses_to_stop_within_its_warm_up():
    with pytest.raises(ValueError, match=r"_EPOCH must be above _WARMUP \(2\)"):
        DETECTORS["dmgd"](epoch=2)


@pytest.mark.parametrize("batch_size", [0, 16])
def test_dmgd_keeps_neighbours_close_with_an_mlp_too(batch_size):
    settings = {"backbone": "MLP", "epoch": 4, "batch_size": batch_size}
    assert not torch.equal(*(scores("dmgd", *small_graph(), **settings, gamma=gamma) for gamma in (0.0, 1.0)))


def test_kmeans_finds_the_clusters_that_scikit_learn_finds():
    torch.manual_seed(0)
    points = torch.randn(90, 4) + 30 * torch.eye(4)[torch.arange(90) % 3]
    theirs = KMeans(3, n_init=3, random_state=0).fit(points)
    assert adjusted_rand_score(dmgd.kmeans(points, 3)[0], theirs.labels_) == 1


@pytest.mark.usefixtures("float64")
def test_gadnr_has_true_distances_between_gaussians():
    torch.manual_seed(0)
    gap, u, v = torch.randn(3, 7, 5)
    real, made = (torch.eye(5) + w[:, :, None] * w[:, None] for w in (u, v))
    expected = kl_divergence(MultivariateNormal(0 * gap, real), MultivariateNormal(gap, made))
    torch.testing.assert_close(gadnr.kl(gap, u, v), expected)
    for shift, a, b, ours in zip(gap.numpy(), real.numpy(), made.numpy(), gadnr.w2(gap, u, v), strict=True):
        half = scipy.linalg.sqrtm(a)
        assert float(ours) == pytest.approx(shift @ shift + np.trace(a + b - 2 * scipy.linalg.sqrtm(half @ b @ half)))


def test_gadnr_trains_its_neighbour_loss_in_batches_and_starts_no_workers():
    model = prepared("gadnr", *small_graph(), hid_dim=8, epoch=1, batch_size=16, weight_decay=0.0)
    before = model.to_mean.weight.detach().clone()
    model.fit(lambda *_: pytest.fail("it started workers") if multiprocessing.active_children() else None)
    assert not torch.equal(before, model.to_mean.weight)


@pytest.mark.usefixtures("float64")
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("dominant", {}),
        ("dominant", {"sigmoid_s": True}),
        ("conad", {}),
        ("gae", {"recon_s": True}),
        ("anomalydae", {}),
    ],
    ids=str,
)
def test_a_batch_is_scored_on_whole_rows(name, settings):
    model = prepared(name, *small_graph(n=200, links=30), hid_dim=8, **settings)
    parts = list(batches(model.edges, 8, [-1] * 5))
    assert max(len(batch.nodes) for batch in parts) < 100
    assert difference(torch.cat([model(batch)[1] for batch in parts]).detach(), model.score()) < 1e-9


@pytest.mark.parametrize("name", ["anomalydae", "done", "adone", "dominant", "guide"])
def test_with_frozen_weights_scores_depend_on_neither_batch_size_nor_dropout(name):
    graph, frozen = small_graph(), {"epoch": 1, "lr": 0.0}
    whole = scores(name, *graph, **frozen)
    assert difference(scores(name, *graph, **frozen, batch_size=13, num_neigh=2), whole) < 1e-6
    assert difference(scores(name, *graph, **frozen, dropout=0.5), whole) < 1e-6


def test_adone_stays_finite_when_its_discriminator_is_certain():
    model = prepared("adone", *small_graph(), hid_dim=8)
    model.discriminator.layers[-1].bias.data.fill_(200)
    assert model.eval()(Batch.of_all(model.edges))[0].isfinite()


def test_guide_counts_the_motifs_of_the_graph_that_it_is_given():
    x = torch.ones(5, 2)
    triangle, path = torch.tensor([[0, 1, 2, 0], [1, 2, 0, 0]]), torch.tensor([[0, 1, 2, 3], [1, 2, 3, 3]])
    assert prepared("guide", x, triangle).motifs[:, 0].tolist() == [1, 1, 1, 0, 0]  # despite node 0's self-loop
    assert prepared("guide", x, path).motifs[:, 0].tolist() == [0] * 5
    assert not prepared("guide", x, path).motifs[4].any()
