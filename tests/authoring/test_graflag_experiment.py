"""An experiment in the form that GraFlag 1.2 leaves, with none of our own files or keys."""

import json

NAME = "exp__taddy__uci__20260301_101500"
FILES = {
    "service_config.json": {
        "experiment_name": NAME,
        "method_name": "taddy",
        "dataset": "uci",
        "tag": "latest",
        "timestamp": "2026-03-01T10:15:00.120000",
        "gpu_required": True,
        "env_contents": {"METHOD_NAME": "taddy", "COMMAND": "python3 train_graflag.py", "_SEED": "1", "_LR": "0.01"},
    },
    "status.json": {
        "status": "completed",
        "timestamp": "2026-03-01T09:16:00.500000+00:00",
        "method_name": "taddy",
        "exec_time_ms": 1234.5,
        "exit_code": 0,
        "resources": {"peak_memory_mb": 80.5, "peak_gpu_mb": None, "total_memory_mb": 9000.0, "total_gpu_mb": None},
    },
    "results.json": {
        "result_type": "TEMPORAL_EDGE_ANOMALY_SCORES",
        "scores": [[0.9, 0.5, -2], [0.5, 0.5, 0.1, -1, None, 0.7]],
        "ground_truth": [[1, 1, 0], [0, 0, 0, 1, 1, 0]],
        "metadata": {"summary": {"dataset_info": {"scored_split": "test", "scored_samples": 9}, "test_auc": 0.75}},
    },
}


def test_it_is_listed_read_evaluated_verified_and_reported(graflag, tmp_path):
    folder = tmp_path / "share/experiments" / NAME
    folder.mkdir(parents=True)
    for name, content in FILES.items():
        (folder / name).write_text(json.dumps(content, indent=2))
    (folder / "build.log").write_text("=== BUILD: taddy:latest ===\n")
    (folder / "method_output.txt").write_text("=== METHOD OUTPUT ===\nepoch 1\n")
    before = {path: path.read_bytes() for path in folder.iterdir()}

    assert all(word in graflag("list", "experiments") for word in (NAME, "completed"))
    assert graflag("logs", "-e", NAME) == "=== BUILD: taddy:latest ===\nepoch 1\n"
    assert graflag("evaluate", "-e", NAME, "--json")["metrics"]["auc_pr"] == 0.7
    assert "test_auc agrees" in graflag("verify", "-e", NAME)
    assert "0.75" in graflag("report", NAME, "--format", "csv")
    assert {path: path.read_bytes() for path in before} == before
