"""Run records and reports for the tests."""

import numpy as np


def run(method="a", dataset="d", seed=0, value=0.5, *, code="c0de", data="da7a", **fields):
    params = fields.get("params", {})
    name = "__".join(["exp", method, dataset, *map(str, params.values()), f"s{seed}"])
    return {
        "experiment": name,
        "method": method,
        "dataset": dataset,
        "seed": seed,
        "params": {},
        "status": "completed",
        "reason": "",
        "sweep": "test",
        "metrics": {} if value is None else {"auc_roc": value},
        "resources": {"exec_time_ms": 100.0, "peak_memory_mb": 50.0, "peak_gpu_mb": None},
        "samples_hash": "all",
        "scores_hash": f"{name}{value}",
        "provenance": {
            "code": code,
            "data": data,
            "image": "bond:1f",
            "versions": {"torch": "2.6"},
            "hardware": {"cpu": "Xeon"},
        },
        **fields,
    }


def cell(method, values, dataset="d", **fields):
    return [run(method, dataset, seed, value, **fields) for seed, value in enumerate(values)]


def sweep(methods, datasets, seeds=5):
    """Made-up runs in which later methods tend to score higher and cost more."""
    rng = np.random.default_rng(0)
    records = []
    for i, method in enumerate(methods):
        for j, dataset in enumerate(datasets):
            centre = 0.55 + 0.3 * i / len(methods) + rng.normal(0, 0.04)
            for seed in range(seeds):
                cost = {"exec_time_ms": 40 * 1.4**i * (j + 1) * rng.uniform(0.9, 1.1), "peak_memory_mb": 200 + 30.0 * i}
                records.append(run(method, dataset, seed, round(centre + rng.normal(0, 0.015), 4), resources=cost))
    return records


def report(tasks, key="test_acc", **options):
    """A report of one-epoch histories from task -> model -> values."""
    from graflag_stats import BenchmarkReport

    histories = {t: {m: [{key: [v]} for v in values] for m, values in cells.items()} for t, cells in tasks.items()}
    seeds = max((len(values) for cells in tasks.values() for values in cells.values()), default=0)
    return BenchmarkReport(tuple(range(seeds)), histories, **options)
