"""The fast detectors against PyGOD's own classes: time at equal epochs and threads, memory, and equal scores.

    python benchmarks/detectors.py [ROW ...] [--epochs N] [--only DETECTOR ...] [--threads N]

Each measurement is a fresh process. Time covers set-up and training, not imports or reading the data; with one thread
it is CPU time. Memory is the process's peak, libraries included. The exit code is 1 if a target is missed.
"""

import argparse
import multiprocessing
import os
import resource
import shutil
import statistics
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

# These differ from PyGOD only by rounding, so both sides start from the same weights and their scores are compared.
SAME_WEIGHTS = ("dominant", "gae")
ROUNDING = 0.01  # of the largest score; rounding grows over 100 epochs of float32
SHORTEST = {"dmgd": 3}  # it has no scores before its warm-up ends


class Measured(NamedTuple):
    seconds: float
    peak_mb: float
    added_mb: float  # over the libraries
    scores: Any


def peak_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def load(source: str | int) -> tuple[Any, Any]:
    """A dataset by name, or a random graph of that many nodes with 10 edges and 64 features each."""
    import torch

    from graflag_data import fetch
    from graflag_runner import read_graph

    if isinstance(source, int):
        torch.manual_seed(0)
        return torch.rand(source, 64), torch.randint(source, (2, 10 * source))
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(ROOT / "datasets" / source, Path(scratch, source))
        fetch(folder, verbose=False)
        graph = read_graph(folder)
    return torch.from_numpy(graph.x), torch.from_numpy(graph.edge_index)


def work(name: str, source: str | int, epochs: int | None, side: str, threads: int, device: str) -> Measured:
    import torch

    from graflag_bond import upstream
    from graflag_bond.detectors import DETECTORS
    from tests.bond import oracle

    warnings.simplefilter("ignore")
    torch.set_num_threads(threads)
    defaults = vars(DETECTORS[name]())
    settings = {}
    if "epoch" in defaults:
        settings["epoch"] = min(max(epochs or defaults["epoch"], SHORTEST.get(name, 1)), defaults["epoch"])

    def ready(x: Any, edge_index: Any, **settings: Any) -> Any:
        if side == "fast":
            return lambda: oracle.scores(name, x.to(device), edge_index.to(device), **settings).cpu()
        if name == "gaan":
            edge_index = upstream.without_repeats(edge_index, len(x))
        detector = oracle.pygod(name, **settings, **({"gpu": 0} if device == "cuda" else {}))
        if name in SAME_WEIGHTS:
            oracle.start_from(detector, list(oracle.prepared(name, x, edge_index).parameters()))
        return lambda: upstream.fit(detector, x, edge_index, oracle.quiet)

    ready(*oracle.small_graph(12, links=6), **dict.fromkeys(settings, 3))()  # sets off the lazy imports
    libraries = peak_mb()
    fit = ready(*load(source), **settings)
    clock = time.process_time if threads == 1 and device == "cpu" else time.perf_counter
    start = clock()
    scores = fit()
    return Measured(clock() - start, peak_mb(), peak_mb() - libraries, scores.numpy())


def measure(
    options: argparse.Namespace, name: str, source: str | int, epochs: int | None, side: str, device: str = "cpu"
) -> Measured:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, name, source, options.epochs or epochs, side, options.threads, device).result()


def verdict(line: str, met: bool) -> bool:
    print(f"  {line}  {'ok' if met else 'MISSED'}", flush=True)
    return met


def difference(ours: Measured, theirs: Measured) -> float:
    return float(abs(ours.scores - theirs.scores).max() / abs(theirs.scores).max())


def race(
    options: argparse.Namespace, name: str, dataset: str, epochs: int | None, target: float, device: str = "cpu"
) -> tuple[bool, float, Measured]:
    ours, theirs = (measure(options, name, dataset, epochs, side, device) for side in ("fast", "pygod"))
    ratio = theirs.seconds / ours.seconds
    line = (
        f"{name:<11} fast {ours.seconds:7.2f} s {ours.peak_mb:5.0f} MB   PyGOD {theirs.seconds:7.2f} s "
        f"{theirs.peak_mb:5.0f} MB  {ratio:6.1f}x (target {target:g}x)"
    )
    equal = True
    if name in SAME_WEIGHTS:
        equal = difference(ours, theirs) < ROUNDING
        line += f", scores differ by {difference(ours, theirs):.0e}"
    return verdict(line, ratio >= target and equal), ratio, ours


def chosen(options: argparse.Namespace, *left_out: str) -> list[str]:
    names = [folder.name.removeprefix("bond_") for folder in sorted(ROOT.glob("methods/bond_*"))]
    return [name for name in options.only or names if name not in left_out]


def pair(options: argparse.Namespace) -> list[bool]:
    """dominant and gae on bond_inj_cora"""
    return [race(options, name, "bond_inj_cora", None, 15)[0] for name in SAME_WEIGHTS]


def cora(options: argparse.Namespace) -> list[bool]:
    """all but card on bond_inj_cora (PyGOD takes half an hour at its default epochs)"""
    met, ratios, _ = zip(*(race(options, n, "bond_inj_cora", None, 3) for n in chosen(options, "card")), strict=True)
    mean = statistics.geometric_mean(ratios)
    return [*met, verdict(f"geometric mean of {len(ratios)}: {mean:.1f}x (target 25x)", mean >= 25)]


def amazon(options: argparse.Namespace) -> list[bool]:
    """dominant on bond_inj_amazon, 5 epochs (PyGOD takes 5 GB)"""
    met, _, ours = race(options, "dominant", "bond_inj_amazon", 5, 70)
    return [met, verdict(f"peak {ours.peak_mb:.0f} MB (target under 1000)", ours.peak_mb < 1000)]


def linear(options: argparse.Namespace) -> list[bool]:
    """memory over the libraries at 3,000 and 30,000 nodes; a quadratic array would grow 100 times"""
    met = []
    for name in chosen(options, "radar"):
        small, large = (measure(options, name, nodes, 1, "fast").added_mb for nodes in (3_000, 30_000))
        line = f"{name:<11} {small:5.0f} MB -> {large:5.0f} MB  {large / small:4.1f}x (target at most 12x)"
        met.append(verdict(line, large <= 12 * small))
    return met


def million(options: argparse.Namespace) -> list[bool]:
    """1 million nodes, 10 million edges, 64 features, 2 epochs"""
    met = []
    for name in options.only or ("dominant", "gae", "done", "cola"):
        ours = measure(options, name, 1_000_000, 2, "fast")
        line = f"{name:<11} {ours.seconds:5.1f} s {ours.peak_mb:5.0f} MB (target under 8000)"
        met.append(verdict(line, ours.peak_mb < 8000))
    return met


def gpu(options: argparse.Namespace) -> list[bool]:
    """dominant on bond_inj_amazon, both sides on the first GPU"""
    met, _, ours = race(options, "dominant", "bond_inj_amazon", None, 5, "cuda")
    apart = difference(ours, measure(options, "dominant", "bond_inj_amazon", None, "fast"))
    return [met, verdict(f"scores differ from the CPU's by {apart:.0e}", apart < ROUNDING)]


ROWS = {row.__name__: row for row in (pair, cora, amazon, linear, million, gpu)}


def main() -> int:
    listing = "rows:\n" + "\n".join(f"  {name:<8} {row.__doc__}" for name, row in ROWS.items())
    formatter = partial(argparse.RawDescriptionHelpFormatter, width=120)
    parser = argparse.ArgumentParser(description=__doc__, epilog=listing, formatter_class=formatter)
    parser.add_argument("rows", nargs="*", metavar="ROW", default=["pair", "amazon"], help="default: pair amazon")
    parser.add_argument("--epochs", type=int, help="for both sides; never more than a detector's default")
    parser.add_argument("--only", nargs="+", metavar="DETECTOR", help="for the rows cora, linear and million")
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    if unknown := set(options.rows) - set(ROWS):
        parser.error(f"no row {', '.join(unknown)}; choose from {', '.join(ROWS)}")
    os.environ["OMP_NUM_THREADS"] = str(options.threads)
    met = []
    for name in options.rows:
        print(f"{name}: {ROWS[name].__doc__}", flush=True)
        met += ROWS[name](options)
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
