"""Every detector copes with untidy graphs, honours its parameters, and repeats itself."""

from dataclasses import fields

import pytest
import torch

from graflag_bond.base import Neural
from graflag_bond.detectors import DETECTORS
from tests.bond.oracle import scores, small_graph

NEURAL = [name for name, detector in DETECTORS.items() if issubclass(detector, Neural)]


def brief(name):
    small = {"epoch": 4, "hid_dim": 8, "hid_a": 8}
    return {field.name: small[field.name] for field in fields(DETECTORS[name]) if field.name in small}


def untidy():
    x, edges = small_graph()
    isolated = torch.cat([x, x[:2]])
    return {
        "isolated last nodes, repeated edges, self-loops and one-way edges": (isolated, edges),
        "sparse features": (isolated * (isolated > 0.95), edges),
        "constant features": (torch.ones_like(x), edges),
        "zero features": (torch.zeros_like(x), edges),
        "one feature": (x[:, :1].clone(), edges),
        "large features": (1e6 * x, edges),
        "only self-loops": (x, torch.arange(40).repeat(2, 1)),
        "two nodes": (x[:2], torch.tensor([[0], [1]])),
    }


@pytest.mark.parametrize("kind", untidy())
@pytest.mark.parametrize("name", DETECTORS)
def test_scores_are_finite_and_the_input_is_unchanged(name, kind):
    x, edges = untidy()[kind]
    before = x.clone(), edges.clone()
    result = scores(name, x, edges, **brief(name))
    assert result.shape == (len(x),)
    assert result.isfinite().all()
    assert torch.equal(x, before[0])
    assert torch.equal(edges, before[1])


@pytest.mark.parametrize("name", NEURAL)
def test_batches_repeat_with_their_seed_even_when_the_last_is_one_isolated_node(name):
    x, edges = small_graph(density=0.1)
    settings = {**brief(name), "epoch": 3, "batch_size": 20, "num_neigh": 2, "dropout": 0.1}
    first, again, other = (scores(name, torch.cat([x, x[:1]]), edges, seed, **settings) for seed in (1, 1, 2))
    assert first.isfinite().all()
    assert torch.equal(first, again)
    assert not torch.equal(first, other)


OTHER = {
    "act": "tanh",
    "backbone": "GraphSAGE",
    "neigh_loss": "W2",
    "batch_size": 16,
    "num_neigh": 1,
    "graphlet_size": 3,
}
# What else must be set for a parameter to matter.
GIVEN = {
    ("gae", "sigmoid_s"): {"recon_s": True},
    ("guide", "graphlet_size"): {"selected_motif": False},
    ("gadnr", "act"): {"num_layers": 2},
    ("gadnr", "dropout"): {"num_layers": 2},
    ("dmgd", "act"): {"num_layers": 4},
    ("dmgd", "dropout"): {"num_layers": 4},
    ("anomalydae", "num_layers"): {"num_neigh": 1, "batch_size": 2},
    ("conad", "m"): {"m": 3, "r": 0.9},
    ("conad", "k"): {"k": 1, "r": 0.9},
    ("conad", "margin"): {"margin": 0.01},
    ("scan", "mu"): {"mu": 3},
}


@pytest.mark.parametrize("name", DETECTORS)
def test_every_parameter_changes_the_scores(name):
    graph, usual = small_graph(), vars(DETECTORS[name](**brief(name)))
    plain = scores(name, *graph, **brief(name))
    for key in (field.name for field in fields(DETECTORS[name])):
        given = GIVEN.get((name, key), {})
        value = given.get(key, usual[key])
        if key in OTHER:
            other = OTHER[key]
        elif isinstance(value, bool):
            other = not value
        else:
            other = value + (1 if isinstance(value, int) else 0.3)
        settings = {**brief(name), **given}
        before = scores(name, *graph, **settings) if given else plain
        assert not torch.equal(before, scores(name, *graph, **{**settings, key: other})), key
