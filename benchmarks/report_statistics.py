"""Times BenchmarkReport's statistics against graphnetz 0.2.0's, on 30 models, 30 tasks and 20 seeds.

Both sides get the same histories and the same numpy, scipy and pandas, in a fresh process. Each statistic is timed
once, in CPU seconds and without imports, and the two sides' figures must agree. Exits 1 if a target is missed.
graphnetz takes minutes over `power`, which would swamp the total, so that is timed only with --power.
"""

import argparse
import importlib
import json
import os
import subprocess
import sys
import sysconfig
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from peers import peer_python

MODELS, TASKS, SEEDS, EPOCHS = 30, 30, 20, 10
TARGET, TOLERANCE = 2, 1e-7
STATISTICS: dict[str, Callable[[Any], Any]] = {
    "summary, t": lambda report: report.summary(),
    "summary, bootstrap": lambda report: report.summary(method="bootstrap"),
    "summary, best_val": lambda report: report.summary(epoch_selection="best_val"),
    "pairwise, t": lambda report: report.pairwise().filter(["mean_diff", "cohens_dz", "p_raw", "p_holm"]),
    "pairwise, Wilcoxon": lambda report: report.pairwise(method="wilcoxon").filter(["p_raw", "p_holm"]),
    "power": lambda report: report.power().filter(regex="mde|observed_power|seeds_for"),
    "equivalence": lambda report: report.equivalence(0.01).filter(like="p_"),
    "mean_ranks": lambda report: report.mean_ranks(aggregation="reliability").sort_index(),
    "friedman": lambda report: [*map(report.friedman().get, ["chi2", "p_value", "critical_difference"])],
    "rank_stability": lambda report: report.rank_stability()["separation"]["separates_frac"].sort_values(),
}


def measure(package: str, names: list[str]) -> dict[str, tuple[float, list[float]]]:
    """Each statistic's CPU time and figures."""
    rng = np.random.default_rng(0)

    def cell(model: int) -> list[dict[str, list[float]]]:
        centre = 0.6 + 0.002 * model + rng.normal(0, 0.01)
        return [
            {key: rng.normal(centre, 0.02, EPOCHS).tolist() for key in ("val_acc", "test_acc")} for _ in range(SEEDS)
        ]

    histories = {f"task{t:02}": {f"model{m:02}": cell(m) for m in range(MODELS)} for t in range(TASKS)}
    report = importlib.import_module(package).BenchmarkReport(tuple(range(SEEDS)), histories)
    warnings.simplefilter("ignore")
    results = {}
    for name in names:
        start = time.process_time()
        figures = STATISTICS[name](report)
        results[name] = time.process_time() - start, np.asarray(figures, float).ravel().tolist()
    return results


def compare(names: list[str]) -> int:

    def side(python: Any, package: str, **env: str) -> dict[str, Any]:
        settings = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"} | env
        return json.loads(subprocess.check_output([python, __file__, "--side", package, *sys.argv[1:]], env=settings))

    peer = peer_python("graphnetz-report", "--no-deps", "graphnetz==0.2.0")
    ours = side(sys.executable, "graflag_stats")
    theirs = side(peer, "graphnetz", PYTHONPATH=sysconfig.get_path("purelib"))
    print(f"{'statistic':20}{'graphnetz s':>12}{'ours s':>9}{'ratio':>8}{'largest difference':>20}")
    agree = True
    for name in names:
        (slow, expected), (fast, found) = theirs[name], ours[name]
        gap = np.abs(np.subtract(expected, found))  # a figure that either side leaves undefined gives NaN
        agree &= bool(np.nanmax(gap) <= TOLERANCE and not np.isnan(found).any())
        print(f"{name:20}{slow:12.3f}{fast:9.3f}{slow / fast:8.1f}{np.nanmax(gap):20.1e}")
    slow, fast = (sum(seconds for seconds, _ in results.values()) for results in (theirs, ours))
    print(f"{'all':20}{slow:12.3f}{fast:9.3f}{slow / fast:8.1f}")
    print(f"The target is a ratio of {TARGET}. The figures {'agree' if agree else 'DIFFER'}.")
    return 0 if agree and slow >= TARGET * fast else 1


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--power", action="store_true", help="time the power analysis too")
    parser.add_argument("--side", help=argparse.SUPPRESS)
    options = parser.parse_args()
    chosen = [name for name in STATISTICS if options.power or name != "power"]
    if options.side:
        print(json.dumps(measure(options.side, chosen)))
    else:
        sys.exit(compare(chosen))
