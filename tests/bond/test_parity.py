"""From equal initial weights, in float64, the fast detectors give PyGOD's scores."""

import pytest

from tests.bond.oracle import both, difference, small_graph

pytestmark = pytest.mark.usefixtures("float64")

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
]


@pytest.mark.parametrize("density", [1.0, 0.1])
@pytest.mark.parametrize(("name", "settings"), CASES, ids=str)
def test_scores_equal_pygods(name, settings, density):
    ours, theirs = both(name, *small_graph(density=density), **{"hid_dim": 8, "epoch": 8, **settings})
    assert difference(ours, theirs) < 1e-8
