"""Sync against rsync on the test cluster, both through one relay, with and without added delay.

    python benchmarks/sync.py [--megabytes 256] [--files 10000] [--repeats 5]

It needs what the test cluster needs, and rsync. Bytes are counted at the manager's network interface, both ways and
with all headers. Times are medians, and the two sides take turns. Exits 1 if a target is missed.
"""

import argparse
import asyncio
import filecmp
import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from tests.testbed.cluster import Cluster

DELAYS = (0, 50)
RSYNC = ("rsync", "-a", "--delete")


class Cost(NamedTuple):
    seconds: float
    bytes: float


class Bench:
    def __init__(self, cluster: Cluster, repeats: int) -> None:
        self.cluster, self.repeats, self.missed = cluster, repeats, False
        self.config = cluster.write_config(cluster.folder / "bench.env", ENGINE="process")

    def traffic(self) -> int:
        rows = Path(f"/proc/{self.cluster.hosts['manager'].init}/net/dev").read_text().splitlines()[2:]
        columns = [row.partition(":")[2].split() for row in rows if not row.strip().startswith("lo:")]
        return sum(int(column[0]) + int(column[8]) for column in columns)

    def cost(self, action: Callable[[], object]) -> Cost:
        before, began = self.traffic(), time.perf_counter()
        action()
        return Cost(time.perf_counter() - began, self.traffic() - before)

    def command(self, *argv: object) -> list[str]:
        return self.cluster.in_client_namespace(argv, relayed=True)

    def run(self, *argv: object) -> None:
        subprocess.run(self.command(*argv), check=True, capture_output=True)

    def graflag(self, *args: object) -> None:
        self.run(sys.executable, "-m", "graflag_tui", "-c", self.config, *args)

    def there(self, folder: Path) -> str:
        return f"root@{self.cluster.manager_ip}:{folder}/"

    def report(
        self, work: str, pairs: list[tuple[Cost, Cost]], ratio: float | None, limit: float | None = None
    ) -> None:
        ours, theirs = (Cost(*map(statistics.median, zip(*side, strict=True))) for side in zip(*pairs, strict=True))
        met = (ratio is None or ours.seconds <= ratio * theirs.seconds) and (limit is None or ours.bytes < limit)
        self.missed |= not met
        print(
            f"{work:<46} {ours.seconds:7.3f} s {ours.bytes / 1024:7.1f} KB   rsync {theirs.seconds:7.3f} s "
            f"{theirs.bytes / 1024:7.1f} KB   {ours.seconds / theirs.seconds:5.2f} of its time   "
            f"{'no target' if ratio is None else 'met' if met else 'MISSED'}",
            flush=True,
        )

    def delays(self) -> Iterator[int]:
        for delay in DELAYS:
            self.cluster.set_delay(delay)
            yield delay
        self.cluster.set_delay(0)


def insert(rng: random.Random, *files: Path) -> None:
    data = files[0].read_bytes()
    at, added = rng.randrange(len(data)), rng.randbytes(1024)
    for file in files:
        file.write_bytes(data[:at] + added + data[at:])
    os.sync()


def large_file(bench: Bench, megabytes: int) -> None:
    """A whole command on each side: start, connection and transfer."""
    cluster, rng = bench.cluster, random.Random(0)
    ours, theirs = cluster.folder / "large/datasets/big", cluster.folder / "rsync-large"
    shared, mirrored = cluster.share / "datasets/big", cluster.share / "rsync-large"
    for folder in (ours, theirs):
        folder.mkdir(parents=True)
        with (folder / "data.bin").open("wb") as file:
            for number in range(megabytes):
                file.write(random.Random(number).randbytes(1 << 20))
    bench.graflag("sync", "--path", ours)
    bench.run(*RSYNC, f"{theirs}/", bench.there(mirrored))
    directions = {
        "sent": ((ours, theirs), ["sync", "--force"], [f"{theirs}/", bench.there(mirrored)]),
        "pulled": ((shared, mirrored), ["sync", "--pull"], [bench.there(mirrored), f"{theirs}/"]),
    }
    for delay in bench.delays():
        for name, (edited, verb, ends) in directions.items():
            pairs = []
            for _ in range(bench.repeats):
                insert(rng, *(folder / "data.bin" for folder in edited))
                mine = bench.cost(lambda verb=verb: bench.graflag(*verb, "--path", ours))
                os.sync()
                pairs.append((mine, bench.cost(lambda ends=ends: bench.run(*RSYNC, *ends))))
                assert all(filecmp.cmp(ours / "data.bin", other / "data.bin", False) for other in (shared, mirrored))
            bench.report(f"1 KB into {megabytes} MB, {name}, +{delay} ms", pairs, 2, (megabytes << 20) / 100)


def many_files(bench: Bench, count: int) -> None:
    """Our link stays open. rsync is timed as it is usually run, and over an open ControlMaster connection too."""
    cluster, rng = bench.cluster, random.Random(1)
    folder, mirrored = cluster.folder / "many/datasets/many", bench.there(cluster.share / "rsync-many")
    for number in range(count):
        (folder / f"{number // 100:03}").mkdir(parents=True, exist_ok=True)
        (folder / f"{number // 100:03}/graph_{number}.bin").write_bytes(rng.randbytes(rng.randrange(2000)))
    shared_ssh = f"ssh -o ControlMaster=auto -o ControlPersist=60 -S {cluster.folder}/control"
    holding = bench.command(sys.executable, __file__, "--hold", bench.config, folder)
    with subprocess.Popen(holding, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1) as client:
        assert client.stdin and client.stdout

        def push(expected: int = 0) -> None:
            print(file=client.stdin)
            assert int(client.stdout.readline()) == expected

        def rsync(*options: str) -> Cost:
            return bench.cost(lambda: bench.run(*RSYNC, *options, f"{folder}/", mirrored))

        push(0)
        bench.report(f"{count:,} new files, link open", [(bench.cost(lambda: push(count)), rsync())], None)
        rsync("-e", shared_ssh)
        for delay in bench.delays():
            for name, options, ratio in (("", (), 0.5), (", rsync's too", ("-e", shared_ssh), None)):
                pairs = [(bench.cost(push), rsync(*options)) for _ in range(2 * bench.repeats + 1)]
                bench.report(f"{count:,} unchanged, link open{name}, +{delay} ms", pairs, ratio)
        bench.run(*shared_ssh.split(), "-O", "exit", f"root@{cluster.manager_ip}")


async def hold(config: str, folder: str) -> None:
    """Keep a link open and push for each line of input, answering with the number of files sent."""
    from graflag_tui.core.config import load_config
    from graflag_tui.core.scope import Scope
    from graflag_tui.core.session import Session
    from graflag_tui.core.sync import push

    async with Session(load_config(config)) as session:
        await asyncio.to_thread(sys.stdin.readline)
        print(0, flush=True)
        while await asyncio.to_thread(sys.stdin.readline):
            print(len((await push(session, scope=Scope.at(Path(folder)))).done), flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--megabytes", type=int, default=256, help="0 leaves the large file out")
    parser.add_argument("--files", type=int, default=10_000, help="0 leaves the many files out")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--hold", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.hold:
        asyncio.run(hold(*args.hold))
        return 0
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    with Cluster(swarm=False) as cluster:
        bench = Bench(cluster, args.repeats)
        if args.megabytes:
            large_file(bench, args.megabytes)
        if args.files:
            many_files(bench, args.files)
    return int(bench.missed)


if __name__ == "__main__":
    sys.exit(main())
