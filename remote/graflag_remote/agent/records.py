"""A run's record: all that lists and reports need of an experiment, ours or GraFlag's, without its scores."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from graflag_runner.experiment import FINAL, Experiment, read_object

STATUSES = ("queued", "building", "running", *FINAL)


def _table(parent: dict[str, Any], key: str) -> dict[str, Any]:
    value = parent.get(key)
    return value if isinstance(value, dict) else {}


def read_record(folder: Path) -> dict[str, Any]:
    experiment = Experiment(folder)
    config, status = read_object(experiment.config), read_object(experiment.status)
    evaluation, ours = read_object(experiment.evaluation), _table(config, "graflag_tui")
    fields = [*folder.name.split("__"), "", "", ""]
    has_results = experiment.results.exists()
    word, reason = status.get("status"), status.get("error") or status.get("evaluation_error") or ""
    if word not in STATUSES:
        word, reason = ("completed", "") if has_results or evaluation else ("stopped", "it recorded no status")
    live = experiment.attempt_folder(str(status["attempt"])) if word == "running" and "attempt" in status else folder
    metrics = _table(evaluation, "metrics")
    return {
        "experiment": folder.name,
        "method": str(config.get("method_name") or fields[1] or status.get("method_name") or folder.name),
        "dataset": str(config.get("dataset") or fields[2]),
        **_settings(config, ours),
        "status": word,
        "reason": str(reason),
        "log_tail": status.get("log_tail", []),
        "created": str(ours.get("created") or fields[3]),
        "started": status.get("started"),
        "ended": status.get("timestamp") if word in FINAL else None,
        "node": status.get("node"),
        "gpu": status.get("gpu"),
        "files": str(live.relative_to(folder.parent.parent)),
        "build_log": status.get("build_log"),
        "has_results": has_results,
        "evaluated": bool(evaluation),
        "metrics": {key: value for key, value in metrics.items() if not isinstance(value, (dict, list))},
        "resources": {"exec_time_ms": status.get("exec_time_ms"), **_peaks(status)},
        "samples_hash": evaluation.get("samples_hash"),
        "scores_hash": evaluation.get("scores_hash"),
        **{key: ours.get(key) for key in ("sweep", "submission", "pack", "engine", "identity")},
        "provenance": {
            **{key: ours[key] for key in ("code", "data", "image") if key in ours},
            **{key: status[key] for key in ("versions", "hardware") if key in status},
        },
    }


def _peaks(status: dict[str, Any]) -> dict[str, Any]:
    return {key: _table(status, "resources").get(key) for key in ("peak_memory_mb", "peak_gpu_mb")}


def _settings(config: dict[str, Any], ours: dict[str, Any]) -> dict[str, Any]:
    if ours:
        return {"seed": ours.get("seed"), "params": _table(ours, "params")}
    # GraFlag does not record which parameters were overridden, so all of them count.
    params = {key[1:].lower(): value for key, value in _table(config, "env_contents").items() if key.startswith("_")}
    seed = str(params.pop("seed", ""))
    params.pop("gpu", None)
    return {"seed": int(seed) if seed.isdecimal() else None, "params": params}
