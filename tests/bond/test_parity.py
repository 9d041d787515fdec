"""From equal initial weights, in float64, the fast detectors give PyGOD's scores.

Where a detector departs from PyGOD, the test makes that one change to PyGOD's class.
"""

from types import SimpleNamespace

import pygod.detector
import pygod.nn
import pytest
import torch

from graflag_bond import upstream
from graflag_bond.detectors import dmgd
from tests.bond import oracle
from tests.bond.oracle import both, difference, fit_ours, quiet, small_graph, start_from

pytestmark = pytest.mark.usefixtures("float64")

CLOSE = 1e-7
SMALL = {"hid_dim": 8, "epoch": 8}
UNEVEN = {"w1": 0.1, "w2": 0.3, "w3": 0.5, "w4": 0.7, "w5": 0.9}
CASES = [
    ("dominant", {}),
    ("dominant", {"sigmoid_s": True, "weight": 0.8, "weight_decay": 0.01, "lr": 0.01}),
    ("dominant", {"num_layers": 2, "act": None}),
    ("dominant", {"num_layers": 5, "act": "tanh", "hid_dim": 32}),
    ("dominant", {"backbone": "GraphSAGE"}),
    ("dominant", {"backbone": "torch_geometric.nn.GAT"}),
    ("gae", {}),
    ("gae", {"recon_s": True}),
    ("gae", {"recon_s": True, "sigmoid_s": True}),
    ("gae", {"backbone": "MLP", "num_neigh": 0}),
    ("gae", {"backbone": "GIN", "num_layers": 3}),
    ("gae", {"backbone": "EdgeCNN"}),
    ("cola", {}),
    ("cola", {"num_layers": 1}),
    ("conad", {"eta": 1.0, "weight": 0.3}),  # the contrast is the departure, and eta=1 turns it off
    ("done", {}),
    ("done", {**UNEVEN, "num_layers": 2}),
    ("done", {"num_layers": 5, "act": "elu", "weight_decay": 0.01}),
    ("adone", {}),
    ("adone", UNEVEN),
    ("anomalydae", {}),
    ("anomalydae", {"theta": 10.0, "eta": 3.0, "alpha": 0.2, "emb_dim": 5}),
]


@pytest.fixture(params=[1.0, 0.1], ids=["dense", "sparse"])
def graph(request, float64):
    return small_graph(density=request.param)


@pytest.mark.parametrize(("name", "settings"), CASES, ids=str)
def test_scores_equal_pygods(name, settings, graph):
    assert difference(*both(name, *graph, **{**SMALL, **settings})) < CLOSE


@pytest.mark.parametrize(
    "settings", [{}, {"selected_motif": False, "alpha": 0.9}, {"selected_motif": False, "graphlet_size": 3}], ids=str
)
def test_guide_equals_pygod_without_self_loops(settings):
    x, edges = small_graph(n=14, links=30)
    ours, theirs = both("guide", x, edges[:, edges[0] != edges[1]], hid_a=8, epoch=8, **settings)
    assert difference(ours, theirs) < CLOSE


@pytest.mark.parametrize("name", ["gae", "cola"])
def test_training_in_batches_follows_pygods(name, graph):
    settings, ours, theirs = {**SMALL, "batch_size": 16, "num_layers": 2}, [], []
    weights, _ = fit_ours(name, *graph, report=lambda _, loss: ours.append(loss), **settings)
    upstream.fit(start_from(oracle.pygod(name, **settings), weights), *graph, lambda _, loss: theirs.append(loss))
    assert ours == pytest.approx(theirs, rel=CLOSE)


@pytest.mark.parametrize("settings", [{}, {"k": 3, "alpha": 2.0, "beta": 0.5, "gamma": 3.0, "warmup": 4}], ids=str)
def test_dmgd_equals_pygod_from_the_same_clusters(settings, graph, monkeypatch):
    def kmeans(n_clusters, **_):
        def fit(points):
            cluster, centres = dmgd.kmeans(points, n_clusters)
            return SimpleNamespace(labels_=cluster.numpy(), cluster_centers_=centres.numpy())

        return SimpleNamespace(fit=fit)

    monkeypatch.setattr(pygod.nn.dmgd, "KMeans", kmeans)
    weights, ours = fit_ours("dmgd", *graph, **SMALL, **settings)
    theirs = start_from(oracle.pygod("dmgd", **SMALL, **settings), weights, lambda model: [*model.parameters()][1:])
    assert difference(ours, upstream.fit(theirs, *graph, quiet)) < CLOSE
    assert not theirs.model.r.any()  # the radii start at zero and get no gradient, so we have none


def test_gaan_equals_pygod_with_its_losses_on_edges_and_its_fakes_attached(graph):
    x, edges = graph
    weights, ours = fit_ours("gaan", x, edges, **SMALL, weight=0.3)
    theirs = start_from(oracle.pygod("gaan", **SMALL, weight=0.3), weights)
    forward = theirs.forward_model

    def on_edges(data):
        pairs = tuple(data.edge_index)  # a tuple picks entries, where a tensor picks rows
        model, made = theirs.model, []

        def attached(real, _):
            z = model.discriminator(made[0].detach())
            return pygod.nn.GAANBase.loss_func_ed(real, (z @ z.T).sigmoid()[pairs])

        model.loss_func_ed = attached
        with model.generator.register_forward_hook(lambda _, __, output: made.append(output)):
            return forward(SimpleNamespace(**{**data.to_dict(), "edge_index": SimpleNamespace(to=lambda _: pairs)}))

    theirs.forward_model = on_edges
    assert difference(ours, upstream.fit(theirs, x, upstream.without_repeats(edges, len(x)), quiet)) < 1e-6


@pytest.mark.parametrize("settings", [{"epoch": 22}, {"epoch": 4, "real_loss": False, "sample_size": 3}], ids=str)
def test_gadnr_equals_pygod_with_the_sign_of_its_kl_mended(settings, graph, monkeypatch):
    rebuild = pygod.nn.GADNRBase.full_batch_neigh_recon

    def swapped(*arguments):
        target, generated, *rest = rebuild(*arguments)
        return [generated, target, *rest]

    monkeypatch.setattr(pygod.nn.GADNRBase, "full_batch_neigh_recon", swapped)
    settings = {"hid_dim": 8, "lambda_loss2": 0.001, "lambda_loss3": 0.0001, **settings}
    assert difference(*both("gadnr", *graph, **settings)) < 1e-6


def test_ocgnn_equals_pygod_without_biases_and_with_its_radius_kept_up(graph):
    settings = {**SMALL, "warmup": 100, "beta": 0.3}  # PyGOD updates the radius only during its warm-up
    weights, ours = fit_ours("ocgnn", *graph, **settings)

    def without_biases(model):
        return [p.requires_grad_(not name.endswith("bias")) for name, p in model.named_parameters()]

    theirs = start_from(oracle.pygod("ocgnn", **settings), weights, without_biases)
    assert difference(ours, upstream.fit(theirs, *graph, quiet)) < CLOSE


@pytest.mark.parametrize("settings", [{}, {"gamma": 0.3, "weight_decay": 0.1, "lr": 0.01}], ids=str)
@pytest.mark.parametrize(("name", "base"), [("radar", "RadarBase"), ("anomalous", "ANOMALOUSBase")])
def test_residual_detectors_equal_pygod(name, base, settings, graph, monkeypatch):
    (w, _), ours = fit_ours(name, *graph, epoch=8, **settings)
    module = getattr(pygod.detector, name)
    init = getattr(module, base).__init__
    monkeypatch.setattr(getattr(module, base), "__init__", lambda self, _, r: init(self, w.T.clone(), r))
    assert difference(ours, upstream.fit(oracle.pygod(name, epoch=8, **settings), *graph, quiet)) < 1e-6


def test_one_has_pygods_loss_and_scores_at_equal_factors(graph, monkeypatch):
    settings = {"hid_a": 5, "hid_s": 6, "alpha": 0.5, "beta": 2.0, "gamma": 3.0, "epoch": 1}
    graph[0][:, 0] += 1  # a row of zeros is fitted exactly, which makes PyGOD's loss NaN
    one, losses = oracle.prepared("one", *graph, **settings), []
    factors, ours = [f.clone() for f in (one.g, one.h.T, one.u, one.v.T, one.w.T)], one.score()
    one.fit(lambda _, loss: losses.append(loss))
    init = pygod.detector.one.ONEBase.__init__
    monkeypatch.setattr(pygod.detector.one.ONEBase, "__init__", lambda self, *given: init(self, *factors, *given[5:]))
    theirs = upstream.fit(oracle.pygod("one", **settings), *graph, lambda _, loss: losses.append(loss))
    assert difference(ours, theirs) < CLOSE
    assert losses[0] == pytest.approx(losses[1])


@pytest.mark.parametrize("settings", [{}, {"eps": 0.4, "mu": 3}, {"eps": 0.6, "mu": 1}], ids=str)
def test_scan_equals_pygod_with_its_similarities_kept_as_floats(settings):
    x, edges = small_graph(n=50, links=90)
    edges = torch.cat([edges, edges[:, 40:].flip(0)], 1)
    theirs = oracle.pygod("scan", **settings)
    similarity = theirs._similarity
    theirs._similarity = lambda u, v: float(similarity(u, v))
    ours = oracle.scores("scan", x, edges, **settings)
    assert 0 < ours.mean() < 1
    assert torch.equal(ours, upstream.fit(theirs, x, edges, quiet))
