"""What a reader must know before trusting a sweep's table, in plain sentences."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from graflag_stats.grouping import Column, Record, Runs, Variant, natural, origin
from graflag_stats.metrics import COSTS


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def listing(names: Iterable[str], most: int = 8) -> str:
    names = list(dict.fromkeys(names))
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def about(names: Iterable[str], sentence: str) -> Iterator[str]:
    """The sentence with the names in place of `{}`, if there are any."""
    if found := sorted(set(names), key=natural):
        yield sentence.replace("{}", listing(found))


def on_outcomes(cells: Iterable[Runs], metric: str) -> Iterator[str]:
    """Accounts for every run that is not in a mean."""
    cells = list(cells)
    if failed := [run for runs in cells for run in runs.failed]:
        reasons = defaultdict(list)
        for run in failed:
            reason = f"no value of {metric}" if run["status"] == "completed" else run.get("reason") or ""
            reasons[" ".join(reason.split())[:120]].append(run["experiment"])
        causes = [listing(sorted(names)) + (f" ({reason})" if reason else "") for reason, names in reasons.items()]
        yield f"{count(len(failed), 'run')} failed: {'; '.join(causes[:8])}{'; and others' * (len(causes) > 8)}."
        yield "A cell with a failed run shows the seeds that survived, and is neither marked best nor ranked."
    for fate, sentence in (
        ("stopped", "stopped and left out"),
        ("unmeasured", f"left out for want of a reading of {metric}"),
        ("repeated", "left out for repeating a seed or an unseeded result (the newest result counts)"),
    ):
        if names := sorted(run["experiment"] for runs in cells for run in getattr(runs, fate)):
            yield f"{count(len(names), 'run')} {sentence}: {listing(names)}."
    if pending := sum(len(runs.pending) for runs in cells):
        yield f"{count(pending, 'run')} still to finish, so the figures may change."


def on_likeness(cells: Mapping[tuple[Variant, Column], Runs], metric: str) -> Iterator[str]:
    """Says where runs were kept apart, and where they stand together without proof that they are alike."""
    codes, versions = defaultdict(set), defaultdict(set)
    counted: dict[Column, list[Record]] = defaultdict(list)
    for (variant, column), runs in cells.items():
        codes[variant.method].add(variant.code)
        versions[column.dataset].add(column.data)
        counted[column] += runs.counted.values()
    hashes = {column: {run.get("samples_hash") for run in runs} for column, runs in counted.items()}
    yield from about(
        (method for method, found in codes.items() if len(found) > 1),
        "The code of {} differs between runs: each version has its own row.",
    )
    yield from about(
        (dataset for dataset, found in versions.items() if len(found) > 1),
        "The data of {} differs between runs: each version is shown apart, and not compared with another.",
    )
    yield from about(
        (column.dataset for column in counted if column.samples),
        "On {} the methods scored different samples (another split or injection): each set of samples is shown apart,"
        " and not compared with another.",
    )
    yield from about(
        (column.dataset for column, found in hashes.items() if len(found - {None}) > 1),
        "On {} the scored samples differ from seed to seed, so the intervals include that variation.",
    )
    yield from about(
        (
            column.dataset
            for column, runs in counted.items()
            if len(runs) > 1 and not all(run.get("samples_hash") for run in runs)
        ),
        "On {} some runs do not record which samples they scored, so it is unchecked that they scored the same.",
    )
    yield from about(
        (
            column.dataset
            for column, runs in counted.items()
            if column.data and not all(origin(run, "data") for run in runs)
        ),
        "On {} some runs do not record their data's hash, and are taken to have used the same data as the rest.",
    )
    yield from about(
        (variant.method for (variant, _), runs in cells.items() if sum(isinstance(s, str) for s in runs.counted) > 1),
        "Runs of {} that record no seed count as independent repeats.",
    )
    if metric in COSTS:
        yield from on_hardware((column.dataset, runs) for column, runs in counted.items())


def on_hardware(datasets: Iterable[tuple[str, list[Record]]]) -> Iterator[str]:
    return about(
        (
            name
            for name, runs in datasets
            if any(origin(run, "hardware") != origin(runs[0], "hardware") for run in runs)
        ),
        "On {} the runs used different hardware, which affects their cost.",
    )
