import json
import shutil

from graflag_remote.trees import Tree, local_files, store
from graflag_tui.core.clear import Choice, clear
from tests.harness import PROBE, eventually


def files(folder):
    return {path for path in folder.rglob("*") if path.is_file()}


def test_results_and_foreign_folders_stay_unless_named(lab):
    lab.plan()
    first, second = (run["experiment"] for run in lab.batch())
    shutil.rmtree(lab.folder / "methods/probe")
    (lab.share / "notes").mkdir()
    results, code = files(lab.share / "experiments"), files(lab.share / ".graflag/code")
    lab.cli("cleanup")
    report = {item["name"]: item["chosen"] for item in lab.json("clear", "--share")["items"]}
    assert not any(report[name] for name in (first, second, "notes", "tiny")) and any(report.values())
    lab.cli("clear", "--apply", "-e", first, "..", code=2)
    assert files(lab.share / "experiments") == results
    lab.cli("clear", "--apply", "-e", first)
    assert list(lab.statuses()) == [second] and files(lab.share / ".graflag/code") == code
    lab.cli("clear", "--apply")
    assert list(lab.statuses()) == [second] and (lab.share / "notes").is_dir()
    assert not files(lab.share / ".graflag/code") and len(files(lab.share / ".graflag/objects")) == 1
    lab.cli("clear", "--apply", "--dataset", "tiny")
    assert not files(lab.share / ".graflag/objects")


def test_unfinished_runs_keep_their_code_and_data(either):
    gate = either.share / "gate"
    either.method("probe", PROBE, _UNTIL=gate)
    either.plan(seeds=5)
    either.batch("--detach")
    (running, *_) = either.wait_for("running")
    either.cli("clear", "--apply")
    assert "unfinished run" in either.cli("clear", "--apply", "--dataset", "tiny", code=1).stderr
    assert not any(item["chosen"] for item in either.json("cleanup", "-e", running)["items"])
    gate.touch()
    either.wait_for("completed", 5)
    assert all(item["chosen"] for item in either.json("cleanup")["items"])
    assert either.json("list", "services") == []


async def test_a_submission_in_progress_keeps_what_it_has_stored(lab, monkeypatch):
    tree = Tree(local_files(lab.folder / "methods/probe"))
    async with lab.session(monkeypatch) as cleaner:
        async with lab.session(monkeypatch) as submitter:
            await store(submitter.link, [tree])
            await clear(cleaner, Choice())
            assert (lab.share / tree.path).is_dir()
        await clear(cleaner, Choice())
        assert not (lab.share / tree.path).exists()


def test_graflags_services_go_only_when_the_share_tells_how_they_ended(swarm):
    cluster = swarm.cluster
    statuses = {"logged": {"status": "completed"}, "silent": {"status": "failed"}, "live": {"status": "running"}}
    for name, status in statuses.items():
        (folder := swarm.share / "experiments" / name).mkdir(parents=True)
        (folder / "status.json").write_text(json.dumps(status))
        (folder / "method_output.txt").write_text("" if name == "silent" else "output")
        options = ["--detach", "--no-resolve-image", "--constraint=node.hostname==none", f"--name={name}"]
        cluster.docker("service", "create", *options, cluster.slim_image)
    assert [item["name"] for item in swarm.json("cleanup", "--dry-run")["items"] if item["chosen"]] == ["logged"]
    assert len(swarm.json("list", "services")) == 3
    swarm.cli("cleanup")
    eventually(lambda: cluster.docker("service", "ls", "--format={{.Name}}").split() == ["live", "silent"])
