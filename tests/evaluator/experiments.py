"""Experiments for the evaluator's tests, written by the SDK or as plain JSON."""

import json

from graflag_runner import ResultWriter

NODE, TEMPORAL, STREAM = "NODE_ANOMALY_SCORES", "TEMPORAL_NODE_ANOMALY_SCORES", "EDGE_STREAM_ANOMALY_SCORES"


def by_writer(exp, scores, labels, result_type=NODE, **extra):
    writer = ResultWriter(exp)
    writer.save_scores(result_type, scores, ground_truth=labels, **extra)
    writer.finalize()
    return exp


def by_hand(exp, scores, labels, result_type=NODE, **extra):
    exp.mkdir(parents=True, exist_ok=True)
    fields = {"result_type": result_type, "scores": scores, "ground_truth": labels, **extra}
    (exp / "results.json").write_text(json.dumps(fields, default=lambda array: array.tolist()))
    return exp
