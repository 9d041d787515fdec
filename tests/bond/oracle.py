"""Runs a fast detector and PyGOD's class from the same initial weights and the same random draws."""

import torch

from graflag_bond import upstream
from graflag_bond.detectors import DETECTORS


def quiet(epoch, loss):
    pass


def small_graph(n=40, features=30, links=150, density=1.0, seed=0):
    """One-way edges, some repeated, with self-loops. A ring keeps PyGOD clear of isolated nodes."""
    generator = torch.Generator().manual_seed(seed)
    x = torch.rand(n, features, generator=generator) * (torch.rand(n, features, generator=generator) < density)
    ring = torch.stack([torch.arange(n), torch.arange(n).roll(1)])
    drawn = torch.randint(n, (2, links), generator=generator)
    return x, torch.cat([ring, drawn, drawn[:, :5], torch.tensor([[3, 3, 7], [3, 3, 7]])], 1)


def prepared(name, x, edge_index, seed=0, **settings):
    torch.manual_seed(seed)
    return DETECTORS[name](**settings).prepare(x, edge_index)


def scores(name, x, edge_index, seed=0, **settings):
    return prepared(name, x, edge_index, seed, **settings).fit(quiet)


def pygod(name, **settings):
    for key in settings.keys() & {"act", "backbone"}:
        settings[key] = upstream.convert(f"_{key.upper()}", str(settings[key]), None)
    return upstream.BondDetector.get_detector_class(name)(**settings)


def copy_weights(weights, parameters):
    with torch.no_grad():
        for weight, parameter in zip(weights, parameters, strict=True):
            assert weight.numel() == parameter.numel()
            parameter.copy_(weight.reshape(parameter.shape))


def start_from(detector, weights, pick=lambda model: model.parameters()):
    """Makes a neural PyGOD detector start from `weights`, which fill the parameters that `pick` lists."""
    build = detector.init_model

    def init_model(**kwargs):
        model = build(**kwargs)
        copy_weights(weights, pick(model))
        torch.manual_seed(1)
        return model

    detector.init_model = init_model
    return detector


def fit_ours(name, x, edge_index, report=quiet, **settings):
    """The initial weights and the scores."""
    ours = prepared(name, x, edge_index, **settings)
    weights = [parameter.detach().clone() for parameter in ours.parameters()]
    torch.manual_seed(1)
    return weights, ours.fit(report)


def both(name, x, edge_index, **settings):
    """Our scores and PyGOD's."""
    weights, ours = fit_ours(name, x, edge_index, **settings)
    return ours, upstream.fit(start_from(pygod(name, **settings), weights), x, edge_index, quiet)


def difference(ours, theirs):
    """The largest difference, as a share of the largest score."""
    return float((ours - theirs).abs().max() / theirs.abs().max())
