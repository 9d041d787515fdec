"""A whole sweep on the test cluster, from command to evaluated results, against GraFlag 1.2.0 with PyGOD. Needs root.

    GRAFLAG_DATA_MIRROR=DIR python benchmarks/headline.py [--seeds 5] [--epochs 100]

Both sides start with images built and the data on the share. GraFlag runs PyGOD's own classes, given our sampler, two
at once with one thread each, and evaluates each run when it ends. Exits 1 if the target is missed.
"""

import argparse
import json
import shutil
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from bench import ROOT, Cluster, Ours, Theirs, verdict, write

METHODS = ["bond_dominant", "bond_gae", "bond_done", "bond_cola"]
DATASET = "bond_inj_cora"
PYGOD = "COMMAND=PYTHONPATH=/opt/ours OMP_NUM_THREADS=1 python3 -m graflag_bond.train\n_IMPLEMENTATION=pygod\n"


def our_sweep(ours: Ours, seeds: list[int], epochs: int) -> tuple[float, list[tuple[str, float]]]:
    write(
        ours.folder / "plan.toml",
        f"methods = {METHODS}\ndatasets = ['{DATASET}']\nseeds = {seeds}\nparams.epoch = {epochs}",
    )
    seconds = ours("--batch", "plan.toml")[0]
    cells = json.loads(ours("report", "--json")[1])["cells"]
    return seconds, [(cell["method"], cell["mean"]) for cell in cells]


def their_sweep(theirs: Theirs, seeds: list[int], epochs: int) -> tuple[float, list[tuple[str, float]]]:
    def run(job: tuple[int, str]) -> tuple[str, float]:
        name = theirs.run(job[1], DATASET, "-p", f"SEED={job[0]}", f"EPOCH={epochs}")[1]
        theirs("evaluate", "-e", name)
        report = json.loads((theirs.share / "experiments" / name / "eval/evaluation.json").read_text())
        return job[1], report["metrics"]["auc_roc"]

    start = time.perf_counter()
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(run, [(seed, method) for seed in seeds for method in METHODS]))
    return time.perf_counter() - start, results


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--epochs", type=int, default=100)
    options = parser.parse_args()
    seeds = list(range(options.seeds))
    with Cluster() as cluster:
        ours, theirs = Ours(cluster), Theirs(cluster)
        our_sweep(ours, [99], 1)
        (theirs.share / "datasets" / DATASET).mkdir()
        shutil.copy(next(ours.share.glob(f".graflag/data/*/{DATASET}/*.pt")), theirs.share / "datasets" / DATASET)
        for method in METHODS:
            own = (ROOT / "methods" / method / ".env").read_text().splitlines(keepends=True)
            theirs.add_method(method, "".join(line for line in own if line.startswith("_")) + PYGOD)
            warm = theirs.run(method, DATASET, "--build", "-p", "EPOCH=1")[1]
        theirs("evaluate", "-e", warm)
        mine, our_scores = our_sweep(ours, seeds, options.epochs)
        print(f"graflag-tui: {mine:.1f} s", flush=True)
        peer, their_scores = their_sweep(theirs, seeds, options.epochs)
    for method in METHODS:
        means = [
            statistics.fmean(auc for name, auc in scores if name == method) for scores in (our_scores, their_scores)
        ]
        print(f"{method}: mean ROC-AUC {means[0]:.3f}, PyGOD {means[1]:.3f}")
    figures = f"{mine:.1f} s, GraFlag {peer:.0f} s, {peer / mine:.1f}x"
    return int(not verdict(f"{len(METHODS) * len(seeds)} runs", figures, peer / mine >= 20))


if __name__ == "__main__":
    sys.exit(main())
