import csv
import json
import os
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from graflag_runner import ResultWriter, StreamableArray, serialization, stream_write_json

LARGEST = sys.float_info.max
NAN, INF = float("nan"), float("inf")


@pytest.fixture(params=["orjson", "json"])
def encoder(request, monkeypatch):
    if request.param == "json":
        monkeypatch.setattr(serialization, "orjson", None)


def strict(path):
    return json.loads(path.read_text(), parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))


def written(scores, result_type="NODE_ANOMALY_SCORES", **extra):
    writer = ResultWriter()
    writer.save_scores(result_type, scores, **extra)
    return strict(writer.finalize())


def tensor(values):
    import torch

    return torch.tensor(values, dtype=torch.bfloat16, requires_grad=True)


FORMS = {
    "list": list,
    "tuple": tuple,
    "iterator": iter,
    "streamable": StreamableArray,
    "float32": lambda values: np.array(values, np.float32),
    "big-endian": lambda values: np.array(values, ">f8"),
    "strided": lambda values: np.repeat(values, 2, axis=0)[::2],
    "numpy elements": lambda values: iter(np.array(values, np.float32)),
    "objects": lambda values: np.array(values, object),
    "pandas": lambda values: pd.DataFrame(values) if np.ndim(values) > 1 else pd.Series(values),
    "tensor": tensor,
    "tensor elements": lambda values: list(tensor(values)),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_any_array_like_is_accepted_anywhere(exp, encoder, form):
    arrays = {"ground_truth": [0, 1, 0, 1], "edges": [[0, 1], [1, 2], [2, 3], [3, 4]], "other": [1, 2]}
    given = {key: form(values) for key, values in arrays.items()}
    results = written(form([0.5, INF, NAN, -INF]), node_ids=range(4), more={"deep": form([0.5, INF])}, **given)
    assert results == {
        "result_type": "NODE_ANOMALY_SCORES",
        "scores": [0.5, LARGEST, None, -LARGEST],
        "node_ids": [0, 1, 2, 3],
        "more": {"deep": [0.5, None]},
        **arrays,
        "sentinels": False,
        "metadata": {},
    }


def test_ragged_rows_keep_their_shape_and_their_infinities(exp, encoder):
    rows = [np.arange(300.0), [None, INF], (), np.array([-INF]), np.ma.array([1.0, 2.0], mask=[0, 1])]
    expected = [list(range(300)), [None, LARGEST], [], [-LARGEST], [1.0, None]]
    assert written(iter(rows), "TEMPORAL_NODE_ANOMALY_SCORES")["scores"] == expected


@pytest.mark.parametrize("buffer", [[0.0] * 3, np.zeros(3), np.zeros(300)])
def test_a_generator_may_refill_one_buffer(exp, buffer):
    def rows():
        for step in range(3):
            buffer[0] = step
            yield buffer

    assert [row[0] for row in written(rows(), "TEMPORAL_NODE_ANOMALY_SCORES")["scores"]] == [0, 1, 2]


def test_streamed_scores_are_never_all_in_memory(exp):
    writer, rows = ResultWriter(), (np.full(20_000, 0.123456789) for _ in range(100))
    writer.save_scores("TEMPORAL_EDGE_ANOMALY_SCORES", rows)
    tracemalloc.start()
    path = writer.finalize()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 5


def test_plain_fields_beside_streamed_scores_are_strict_json(exp, encoder):
    writer = ResultWriter()
    writer.save_scores("NODE_ANOMALY_SCORES", iter([1.0]), loss=NAN, node_ids=np.array(["é"]), big=[2**70, NAN])
    writer.add_metadata(auc=np.float32(NAN), tags={2, 1}, file=Path("a"), by={np.int64(1): (np.True_,)})
    writer.add_resource_metrics(1.234, np.float32(5))
    results = strict(writer.finalize())
    assert (results["loss"], results["node_ids"], results["big"]) == (None, ["é"], [2**70, None])
    described = {"auc": None, "tags": [1, 2], "file": "a", "by": {"1": [True]}}
    assert results["metadata"] == {**described, "exec_time_ms": 1.23, "peak_memory_mb": 5}
    assert ResultWriter.load_results(exp / "results.json") == results


def test_a_failed_write_leaves_the_earlier_results(exp, encoder):
    writer = ResultWriter()
    writer.save_scores("NODE_ANOMALY_SCORES", iter([1.0]))
    writer.finalize()
    before = {path: path.read_bytes() for path in exp.iterdir()}
    with pytest.raises(RuntimeError, match="written already"):
        writer.finalize()
    with pytest.raises(TypeError, match=r"'model'.*object"):
        written([1.0], model=[object()])
    assert {path: path.read_bytes() for path in exp.iterdir()} == before


def test_misuse_of_the_writer_is_named(exp, monkeypatch):
    with pytest.raises(ValueError, match="unknown result_type 'NODES'"):
        ResultWriter().save_scores("NODES", [1])
    with pytest.raises(ValueError, match="save_scores"):
        ResultWriter().finalize()
    monkeypatch.delenv("EXP")
    with pytest.raises(ValueError, match="EXP"):
        ResultWriter()


def test_files_honour_the_umask(exp):
    earlier = os.umask(0o027)
    try:
        written([1.0])
    finally:
        os.umask(earlier)
    assert {path.name: path.stat().st_mode & 0o777 for path in exp.iterdir()} == dict.fromkeys(
        ["results.json", "results.bin"], 0o640
    )


def test_any_dict_can_be_streamed(tmp_path):
    stream_write_json({"a": StreamableArray(range(70_000)), "b": NAN, "c": iter([{"d": 1}, "e"])}, tmp_path / "x.json")
    assert strict(tmp_path / "x.json") == {"a": list(range(70_000)), "b": None, "c": [{"d": 1}, "e"]}


LOGITS = np.random.default_rng(0).normal(size=20_000)


@pytest.mark.parametrize("form", [np.array, list])
@pytest.mark.parametrize(
    ("scores", "temporal", "declared"),
    [
        pytest.param([0.1, -0.5, -3], False, False, id="no such value"),
        pytest.param([0.1, -1, -2, 0.7], False, True, id="the only negatives"),
        pytest.param([-3, -2, -1, -2.5, -1, -1.5], False, False, id="round scores"),
        pytest.param([-1] * 50 + [-2] * 9 + [-3, -7], False, False, id="negated degrees"),
        pytest.param([*LOGITS, -1], False, False, id="a chance hit"),
        pytest.param([*LOGITS, *[-2] * 500], True, True, id="padded logits"),
        pytest.param([0.93, -0.41, -1, -1.7], False, True, id="a few logits and an unknown"),
        pytest.param(LOGITS.clip(-1, 1), False, None, id="clipped scores"),
        pytest.param(LOGITS.round(1), False, None, id="rounded scores"),
        pytest.param([-3, -2, -2, 4], True, None, id="counts or padding"),
    ],
)
def test_the_writer_declares_whether_minus_one_and_two_are_codes(exp, caplog, form, scores, temporal, declared):
    result_type = "TEMPORAL_NODE_ANOMALY_SCORES" if temporal else "NODE_ANOMALY_SCORES"
    assert written(form([scores] if temporal else scores), result_type)["sentinels"] is declared
    assert ("sentinels=False" in caplog.text) == (declared is None)


@pytest.mark.parametrize("declared", [True, False])
def test_the_method_has_the_last_word_on_codes(exp, declared):
    assert written([-1, 0.5], sentinels=declared)["sentinels"] is declared


def table(path):
    with open(path, newline="") as file:
        header, *rows = csv.reader(file)
    assert header[0] == "timestamp"
    assert all(float(row[0]) > 1e9 for row in rows)
    return [row[1:] for row in (header, *rows)]


def test_a_spot_file_widens_for_a_new_key(exp):
    writer = ResultWriter()
    writer.spot("training", loss=tensor(0.5), epoch=np.int64(1))
    writer.spot("training", loss=0.25, epoch=2, auc="N/A, yet")
    ResultWriter().spot("training", epoch=3)
    rows = [["auc", "epoch", "loss"], ["", "1", "0.5"], ["N/A, yet", "2", "0.25"], ["", "3", ""]]
    assert table(exp / "training.csv") == rows
    assert (exp / "training.csv").read_bytes().count(b"\r\n") == 4


def test_an_existing_spot_file_keeps_its_column_order(exp):
    (exp / "t.csv").write_bytes(b"timestamp,b,a\r\n")
    ResultWriter().spot("t", a=1, b=2)
    assert table(exp / "t.csv") == [["b", "a"], ["2", "1"]]


def test_a_metric_named_timestamp_gets_a_column_of_its_own(exp):
    ResultWriter().spot("t", timestamp=7)
    assert table(exp / "t.csv") == [["method_timestamp"], ["7"]]


@pytest.mark.parametrize(("name", "metrics"), [("../x", {"a": 1}), ("a/b", {"a": 1}), ("", {"a": 1}), ("x", {})])
def test_a_spot_outside_the_experiment_or_without_metrics_is_refused(exp, name, metrics):
    with pytest.raises(ValueError, match="spot"):
        ResultWriter().spot(name, **metrics)
    assert list(exp.parent.rglob("*")) == [exp]
