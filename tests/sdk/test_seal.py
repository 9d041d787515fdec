import json
import os
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import graflag_runner
from graflag_runner import MethodRunner, ResultWriter
from graflag_runner.result_file import read_index
from graflag_runner.seal import ResultError, seal_results

MEASURED = {"exec_time_ms": 12.5, "peak_memory_mb": 80.0, "peak_gpu_mb": None}
GOOD = {"result_type": "NODE_ANOMALY_SCORES", "scores": [0.1, 0.9], "ground_truth": [0, 1]}


def by_writer(exp, fields):
    writer = ResultWriter(exp)
    writer.save_scores(**fields)
    writer.finalize()


def by_hand(exp, fields):
    (exp / "results.json").write_text(json.dumps(fields, indent=2), encoding="utf-8-sig")


def read(exp):
    return json.loads((exp / "results.json").read_text())


@pytest.mark.parametrize("write", [by_writer, by_hand])
def test_measurements_replace_what_the_method_claims(exp, write):
    write(exp, {**GOOD, "metadata": {"name": "m", "exec_time_ms": 1, "peak_memory_mb": 80.0, "peak_gpu_mb": 7}})
    seal_results(exp, MEASURED)
    assert read(exp).items() >= GOOD.items()
    assert read(exp)["metadata"] == {
        "name": "m",
        "exec_time_ms": 12.5,
        "peak_memory_mb": 80.0,
        "method_reported_exec_time_ms": 1,
        "method_reported_peak_gpu_mb": 7,
    }
    assert read_index(exp)


@pytest.mark.parametrize("write", [by_writer, by_hand])
@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"scores": None}, "no scores"),
        ({"scores": []}, "no scores"),
        ({"scores": [[], []]}, "no scores"),
        ({"scores": 0.5}, "no scores"),
        ({"scores": {"a": 1, "b": 2}}, "no scores"),
        ({"scores": ["0.1", "0.9"]}, "'scores' must hold numbers"),
        ({"scores": [float("nan"), None]}, "every score is NaN"),
        ({"scores": [1, 2, 3]}, "3 scores but 2 labels"),
        ({"ground_truth": []}, "2 scores but 0 labels"),
        ({"scores": [[1, 2, 3], [4]], "ground_truth": [[0], [0, 1, 1]]}, "same shape"),
        ({"scores": [[1] * 3] * 2, "ground_truth": [[0, 1]] * 3}, "same shape"),
    ],
)
def test_unusable_results_are_refused_with_the_reason(exp, write, change, reason):
    write(exp, {**GOOD, **change})
    with pytest.raises(ResultError, match=reason):
        seal_results(exp, MEASURED)


@pytest.mark.parametrize(
    ("text", "reason"),
    [(None, "wrote no"), ("{", "not valid JSON"), ("[]", "one object"), ('{"scores": [1]}', "no 'result_type'")],
)
def test_a_missing_or_malformed_file_is_refused(exp, text, reason):
    if text:
        (exp / "results.json").write_text(text)
    with pytest.raises(ResultError, match=reason):
        seal_results(exp, MEASURED)


@pytest.mark.parametrize("depth", [600, 100_000])
def test_endless_nesting_is_refused(exp, depth):
    (exp / "results.json").write_text('{"scores": ' + "[" * depth + "]" * depth + "}")
    with pytest.raises(ResultError):
        seal_results(exp, MEASURED)


def test_results_without_labels_or_in_a_column_are_usable(exp):
    for change in ({"ground_truth": None}, {"scores": np.array([[0.1], [0.9]])}):
        by_writer(exp, {**GOOD, **change})
        seal_results(exp, MEASURED)
        assert read(exp)["metadata"]["exec_time_ms"] == 12.5


def test_an_earlier_attempts_results_do_not_complete_a_run(exp):
    by_writer(exp, GOOD)
    with pytest.raises(RuntimeError, match=r"wrote no results\.json"):
        MethodRunner(exp, exp, "m", "true").run()
    assert json.loads((exp / "status.json").read_text())["status"] == "failed"


def test_bare_nan_and_infinity_are_read_and_no_declaration_is_invented(exp):
    by_hand(exp, {**GOOD, "scores": [float("nan"), float("inf")], "loss": float("nan")})
    seal_results(exp, {})
    assert read(exp) == {**GOOD, "scores": [None, sys.float_info.max], "loss": None, "metadata": {}}


def test_our_own_results_are_neither_parsed_nor_rewritten(exp):
    by_writer(exp, {**GOOD, "scores": np.linspace(0, 1, 10**6), "ground_truth": np.zeros(10**6, bool)})
    before = (exp / "results.json").stat()
    tracemalloc.start()
    seal_results(exp, MEASURED)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < before.st_size / 10
    assert (exp / "results.json").stat().st_ino == before.st_ino


@pytest.mark.parametrize(("old", "new"), [("[0.1,0.9]", "[0,1,0.9]"), ('"metadata"', '"scores":[1,2,3],"metadata"')])
def test_results_edited_after_finalize_are_judged_as_they_now_are(exp, old, new):
    by_writer(exp, GOOD)
    (exp / "results.json").write_text((exp / "results.json").read_text().replace(old, new))
    with pytest.raises(ResultError, match="3 scores but 2 labels"):
        seal_results(exp, MEASURED)


BARE_SCRIPT = """
from __future__ import annotations
from dataclasses import dataclass
from graflag_runner import ResultWriter, params, paths, seed_all
from graflag_runner.seal import seal_results

@dataclass
class Config:
    top: float | None = None

seed_all(1)
writer = ResultWriter()
writer.spot("training", loss=1)
writer.save_scores("NODE_ANOMALY_SCORES", iter([0.0, Config(**params(Config)).top]), ground_truth=range(2))
writer.finalize()
seal_results(paths().exp, {"exec_time_ms": 1})
"""


@pytest.mark.parametrize("oldest", [False, True], ids=["current", "3.8"])
def test_a_script_needs_only_the_standard_library(exp, oldest, request):
    python = request.getfixturevalue("oldest_python") if oldest else sys.executable
    libs = Path(graflag_runner.__file__).parent.parent
    environment = {**os.environ, "PYTHONPATH": str(libs), "DATA": str(exp), "_TOP": "1e-3"}
    subprocess.run([python, "-S", "-B", "-c", BARE_SCRIPT], env=environment, check=True)
    assert (read(exp)["scores"], read(exp)["metadata"]) == ([0, 0.001], {"exec_time_ms": 1})
