"""Shares written by hand, whose every value is known and none of which depends on the time or the machine."""

import itertools
import json

from graflag_runner.experiment import FORMAT, LOG, LOG_HEADER, READINGS

_numbers = itertools.count()


def write_run(share, method="probe", dataset="tiny", seed=0, status="completed", log=b"", **more):
    """Keywords: sweep, params, reason, auc, seconds, node, gpu, started."""
    folder = share / "experiments" / f"exp__run__{next(_numbers):06d}"
    (folder / "eval").mkdir(parents=True)
    params, auc, sweep = more.get("params", {}), more.get("auc", 0.7 + seed / 100), more.get("sweep")
    ours = {"format": FORMAT, "seed": seed, "params": params, "sweep": sweep, "submission": sweep and "by-hand"}
    ours["created"] = f"20260101_120000.{folder.name[-6:]}"
    settings = {f"_{name.upper()}": value for name, value in params.items()}
    files = {
        "service_config.json": {
            "method_name": method,
            "dataset": dataset,
            "env_contents": settings,
            "graflag_tui": ours,
        },
        "status.json": {"status": status, "error": more.get("reason")}
        | {key: more.get(key) for key in ("node", "gpu", "started")},
    }
    if status == "completed":
        files["status.json"]["exec_time_ms"] = 1000 * more.get("seconds", 2.5)
        metrics = {"auc_roc": auc, "auc_pr": auc / 2, "precision_at_k": auc / 3, "best_f1": auc / 4}
        files["eval/evaluation.json"] = {"metrics": metrics, "samples_hash": "same", "scores_hash": f"{method}{seed}"}
    for name, document in files.items():
        (folder / name).write_text(json.dumps(document))
    if status != "queued":
        (folder / LOG).write_bytes(LOG_HEADER + log)
        readings = "".join(f"{n},{n * 7 % 100},{100 + 5 * n}\n" for n in range(40))
        (folder / READINGS).write_text(f"timestamp,cpu_percent,memory_mb\n{readings}")
    return folder


def write_sweep(share, name, folders, plan=""):
    submission = f"{next(_numbers):06d}"
    for folder in folders:
        config = json.loads((folder / "service_config.json").read_text())
        config["graflag_tui"] |= {"sweep": name, "submission": submission}
        (folder / "service_config.json").write_text(json.dumps(config))
    record = {"name": name, "metric": "auc_roc", "plan": plan, "created": submission}
    file = share / ".graflag/sweeps" / submission / "sweep.json"
    file.parent.mkdir(parents=True)
    file.write_text(json.dumps(record | {"format": FORMAT, "experiments": [folder.name for folder in folders]}))
