import json
from contextlib import suppress

import pytest

from graflag_evaluator import EvaluationError, evaluate_run
from graflag_evaluator.verify import verify_run
from graflag_runner import params
from tests.evaluator.experiments import NODE, TEMPORAL, by_hand, by_writer

SCORES, LABELS = [0.1, 0.5, 0.3, 0.9], [0, 0, 1, 1]


def finished(exp, scores=SCORES, labels=LABELS, result_type=NODE, aucs=None, write=by_writer, **declared):
    summary = {"dataset_info": {"scored_split": "Test", **declared}, "results": aucs or {"test_auc": 0.75}}
    write(exp, scores, labels, result_type, metadata={"summary": summary})
    (exp / "status.json").write_text('{"status": "completed", "method_name": "m"}')
    with suppress(EvaluationError):
        evaluate_run(exp)
    return exp


def complaints(exp):
    check = verify_run(exp)
    text = "\n".join(f"{level} {message}" for level, message in check.findings if level != "OK")
    assert check.failed == ("ERROR" in text)
    return text


def test_a_sound_run_passes_and_shows_its_facts(tmp_path):
    check = verify_run(finished(tmp_path, scored_samples=4))
    assert [level for level, _ in check.findings] == ["OK"] * 4
    facts = json.loads(json.dumps(check.facts))
    assert len(facts) == 21
    expected = {"method_name": "m", "kept": 4, "n_positive": 2, "distinct_scores": 4, "score_max": 0.9}
    assert facts.items() >= {**expected, "reported_aucs": {"results.test_auc": 0.75}}.items()


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"result_type": "NODES", "write": by_hand}, "ERROR 'result_type' is 'NODES'"),
        ({"labels": [0, 1]}, "ERROR there are 4 scores but 2 labels"),
        ({"labels": [-1, -1, 1, 1]}, "ERROR 'ground_truth' holds the label -1"),
        ({"labels": [0, 0, 0, 0]}, "ERROR all 4 labels are of one class"),
        ({"labels": [0, 0, 1, 2]}, "WARN labels above 1"),
        ({"scores": [None] * 4}, "ERROR none of the 4 scores"),
        ({"scores": [2] * 4}, "ERROR every score is 2"),
        ({"scores": [*SCORES, -1, -2, None, -1], "labels": LABELS * 2}, "WARN 4 of 8 scores were dropped"),
        ({"scores": [*SCORES, *[-2] * 5], "labels": [*LABELS, *[0] * 5]}, "ERROR 5 of 9 scores were dropped"),
        ({"scored_samples": 5}, "ERROR the summary declares 5"),
        ({"scored_split": "all_nodes"}, "WARN the scored split is 'all_nodes'"),
        ({"scored_split": None}, "WARN the summary has no scored_split"),
        ({"aucs": {"loss": 1}}, "WARN the method reports no ROC-AUC"),
        ({"aucs": {"train_auc": 0.75}}, "WARN the method reports no ROC-AUC"),
    ],
)
def test_each_flaw_is_named(tmp_path, change, complaint):
    assert complaint in complaints(finished(tmp_path, **change))


@pytest.mark.parametrize(
    ("split", "aucs", "passes"),
    [
        ("test", {"test_auc": 0.61, "train_auc": 0.75}, False),
        ("test", {"test": {"auc": 0.61}, "val": {"auc": 0.75}}, False),
        ("test", {"testAUC": 0.61, "auc": 0.75}, False),
        ("test", {"test_auc": 0.61, "best_test_auc": 0.75}, False),
        ("test", {"test_auc_roc": 0.61, "test_auc_pr": 0.75}, False),
        ("test", {"test_auc": 0.7502}, False),
        ("test", {"test_auc": 0.7501, "train_auc": 1.0, "best_test_auc": 0.9}, True),
        ("test", {"final_auc": 0.75, "val_auc": 0.9}, True),
        ("validation", {"test_auc": 0.61, "val_auc": 0.75}, True),
        ("all_nodes", {"test_auc": 0.61, "auc": 0.75}, True),
        ("all_nodes", {"test_auc": 0.61}, False),
    ],
)
def test_only_the_auc_of_the_scored_split_is_compared(tmp_path, split, aucs, passes):
    findings = verify_run(finished(tmp_path, aucs=aucs, scored_split=split)).findings
    assert findings[-1][0] == ("OK" if passes else "ERROR")
    assert "ROC-AUC of 0.75" in findings[-1][1]


def test_padding_of_temporal_results_is_no_loss(tmp_path):
    scores, labels = [[0.1, -2, -2], [-2, -2, 0.9]], [[0, 0, 0], [0, 0, 1]]
    assert complaints(finished(tmp_path, scores, labels, TEMPORAL, {"test_auc": 1}, scored_samples=6)) == ""


def test_results_rewritten_after_evaluation_fail(tmp_path):
    by_writer(finished(tmp_path), [0.2, 0.5, 0.3, 0.9], LABELS)
    assert "ERROR results.json has changed" in complaints(tmp_path)


def test_a_report_without_a_hash_is_checked_against_the_scores(tmp_path):
    report = finished(tmp_path) / "eval" / "evaluation.json"
    report.write_text('{"metrics": {"auc_roc": 0.75}}')
    assert complaints(tmp_path) == ""
    report.write_text('{"metrics": {"auc_roc": 0.9}}')
    assert "ERROR the report's ROC-AUC is 0.9" in complaints(tmp_path)
    report.unlink()
    assert complaints(tmp_path).startswith("WARN no ROC-AUC has been evaluated")


def test_ambiguous_codes_fail_until_an_evaluation_settles_them(tmp_path):
    finished(tmp_path, [-3, -1, -2, 0], write=by_hand)
    assert "--no-sentinels" in complaints(tmp_path)
    evaluate_run(tmp_path, sentinels=False)
    assert complaints(tmp_path) == ""


def test_a_failed_run_without_results_gives_both_reasons(tmp_path):
    (tmp_path / "status.json").write_text('{"status": "failed", "error": "exit code 3"}')
    assert "failed, not completed: exit code 3\nERROR cannot read" in complaints(tmp_path)


def test_an_overridden_parameter_must_reach_the_method(tmp_path, monkeypatch):
    def configure(sdk):
        ours = {"overridden": ["LR", "DEPTH", "SEED", "GPU", "LOG", "SIZE"], "inert": ["LOG"], "sdk": sdk}
        config = {"graflag_tui": ours, "env_contents": {"COMMAND": "train --size ${_SIZE}"}}
        (tmp_path / "service_config.json").write_text(json.dumps(config))

    for name, value in {"EXP": str(finished(tmp_path)), "_LR": "1", "_DEPTH": "2"}.items():
        monkeypatch.setenv(name, value)
    params(lambda lr: None)
    configure("bundled")
    assert complaints(tmp_path).startswith("ERROR the parameter DEPTH was overridden but handed to nothing")
    assert len(complaints(tmp_path).splitlines()) == 1
    configure("image")
    assert complaints(tmp_path).startswith("WARN the image brings its own SDK")
    configure("bundled")
    params(lambda depth: None)
    assert complaints(tmp_path) == ""
