"""The cost of the cluster's plumbing, against GraFlag 1.2.0 on the same test cluster. Needs root.

    python benchmarks/cluster.py [--delays 0 50]

Times are wall-clock, from command to exit, with images built. Exits 1 if a target is missed.
"""

import argparse
import json
import random
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from bench import NOTHING, Cluster, Ours, Theirs, verdict, write

CLOCK = "import random, time\nfor _ in range(40):\n    print('at', time.time())\n    time.sleep(random.random() / 5)\n"


def median(client: Ours | Theirs, *args: object, repeats: int = 3) -> float:
    return statistics.median(client(*args)[0] for _ in range(repeats))


def runs(ours: Ours, theirs: Theirs, delay: int) -> Iterator[bool]:
    peer = median(theirs, "run", "-m", "nothing", "-d", "tiny", "--no-gpu")
    one = median(ours, "run", "-m", "nothing", "-d", "tiny", repeats=5)
    yield verdict(
        "one run", f"{one:.2f} s evaluated, GraFlag {peer:.2f} s unevaluated, {peer / one:.1f}x", peer / one >= 4
    )
    seeds = list(range(1000 * delay, 1000 * delay + 200))
    write(ours.folder / "plan.toml", f"methods = ['nothing']\ndatasets = ['tiny']\nseeds = {seeds}")
    each = ours("--batch", "plan.toml")[0] / 200
    yield verdict("200 runs", f"{each * 200:.2f} s, 1/{peer / each:.0f} of GraFlag's time per run", peer / each > 50)


def log_delay(ours: Ours) -> bool:
    ours.add_method("clock", CLOCK + NOTHING)
    command = ours.command("run", "-m", "clock", "-d", "tiny")
    with subprocess.Popen(
        command, cwd=ours.folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as client:
        assert client.stdout
        lags = sorted(time.time() - float(line.split()[1]) for line in client.stdout if line.startswith("at "))
    median_lag, slow = statistics.median(lags), lags[int(0.95 * len(lags))]
    return verdict("a printed line", f"median {median_lag:.3f} s, 95th percentile {slow:.3f} s", slow <= 0.25)


def populate(share: Path, template: Path, count: int) -> None:
    """Finished runs of 20 methods on 10 datasets, like a real one but with an empty results.json."""
    config, status, report = (
        json.loads((template / name).read_text())
        for name in ("service_config.json", "status.json", "eval/evaluation.json")
    )
    shutil.rmtree(share / "experiments")
    draw = random.Random(0)
    for number in range(count):
        method, dataset = f"method{number % 20}", f"data{number // 20 % 10}"
        folder = share / "experiments" / f"exp__{method}__{dataset}__20260101_{number:06d}"
        config |= {"method_name": method, "dataset": dataset}
        config["graflag_tui"] |= {"seed": number // 200, "identity": str(number)}
        report["metrics"]["auc_roc"], report["scores_hash"] = (
            round(draw.gauss(0.6 + number % 20 / 100, 0.02), 4),
            str(number),
        )
        for name, value in (("service_config.json", config), ("status.json", status), ("eval/evaluation.json", report)):
            write(folder / name, json.dumps(value, indent=2))
        write(folder / "results.json", "")


def listings(ours: Ours, theirs: Theirs, template: Path, delays: list[int]) -> Iterator[bool]:
    seconds = {}
    for count in (1000, 10000):
        for share in (ours.share, theirs.share)[: 2 if count == 1000 else 1]:
            populate(share, template, count)
        for delay in delays:
            ours.cluster.set_delay(delay)
            (ours.share / ".graflag/index.json").unlink(missing_ok=True)
            first, printed = ours("list", "experiments")
            assert printed.count("exp__") == count
            seconds[count, delay] = took = median(ours, "list", "experiments", repeats=5)
            work, figures = f"list {count:,}, {delay} ms", f"{took:.2f} s ({first:.2f} s with no index)"
            if count == 1000:
                peer = median(theirs, "list", "experiments")
                yield verdict(work, f"{figures}, GraFlag {peer:.2f} s for 50, {peer / took:.1f}x", peer / took >= 5)
                continue
            yield verdict(
                work, f"{figures}, {took / seconds[1000, delay]:.1f}x the time", took <= 10 * seconds[1000, delay]
            )
            table = median(ours, "report", "*")
            yield verdict(f"report of {count:,}, {delay} ms", f"{table:.2f} s", table < 3)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--delays", type=int, nargs="+", default=[0, 50], help="added round-trip times in ms")
    delays, met = parser.parse_args().delays, []
    with Cluster() as cluster:
        ours, theirs = Ours(cluster), Theirs(cluster)
        theirs.run("nothing", "tiny", "--build")
        write(ours.folder / "plan.toml", "methods = ['nothing']\ndatasets = ['tiny']\nseeds = [901, 902, 903, 904]")
        ours("--batch", "plan.toml")
        template = shutil.copytree(next((ours.share / "experiments").iterdir()), cluster.folder / "template")
        for delay in delays:
            print(f"with {delay} ms of added delay")
            cluster.set_delay(delay)
            met += [*runs(ours, theirs, delay), log_delay(ours)]
        met += listings(ours, theirs, template, delays)
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
