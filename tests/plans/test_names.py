"""What a name resolves to."""

import shutil

from tests.harness import PROBE


def on_share(lab, name, marker):
    """A method as GraFlag would have left it on the share, with its own image."""
    lab.method(name, f"print({marker!r})" + PROBE)
    shutil.move(lab.folder / "methods" / name, lab.share / "methods" / name)
    shutil.copytree(lab.folder / "images", lab.share / "images", dirs_exist_ok=True)


def test_the_workspace_hides_the_share_and_says_so(either):
    on_share(either, "twin", "from the share")
    either.method("twin", "print('from the workspace')" + PROBE)
    shutil.copytree(either.folder / "datasets/tiny", either.share / "datasets/theirs")
    before = sorted(path for path in either.share.rglob("*"))
    own = either.cli("run", "-m", "Twin", "-d", "theirs")
    assert "from the workspace" in own.stdout and "the workspace method twin hides the share one" in own.stderr
    assert "from the share" in either.cli("run", "-m", "share:twin", "-d", "theirs").stdout
    added = set(either.share.rglob("*")) - set(before)
    assert {path.relative_to(either.share).parts[0] for path in added} == {".graflag", "experiments"}


def test_a_bundled_method_hides_the_shares_own(lab):
    on_share(lab, "degree", "theirs")
    degree = next(row for row in lab.json("list", "methods") if row["name"] == "degree")
    assert (degree["origin"], degree["hides"]) == ("bundled", ["share"])


def test_a_broken_method_is_listed_with_its_problem_and_spoils_no_other(lab):
    lab.method("broken")
    lab.write("methods/broken/method.toml", "kind = ['attributed_graph']")
    assert (
        "did you mean 'kinds'" in next(row for row in lab.json("list", "methods") if row["name"] == "broken")["problem"]
    )
    lab.plan(seeds=1)
    assert lab.batch()[0]["status"] == "completed"


def test_per_dataset_defaults_and_workspace_libraries_reach_the_run(lab):
    lab.write("libs/mylib/__init__.py", "from graflag_graph import errors\nANSWER = 42")
    lab.method(
        "probe", "import mylib, os; print('got', mylib.ANSWER, os.environ['_LR'], mylib.errors.__file__)" + PROBE
    )
    lab.write("methods/probe/method.toml", "[defaults.tiny]\nLR = 0.7")
    out = lab.cli("run", "-m", "probe", "-d", "tiny").stdout
    assert f"got 42 0.7 {lab.share}/.graflag/code/" in out


def test_what_pip_leaves_in_a_library_is_not_code(lab):
    lab.write("libs/mylib/__init__.py", "")
    lab.method("probe", "import mylib" + PROBE)
    lab.plan(seeds=1)
    first = lab.batch()
    lab.write("libs/mylib/build/lib/mylib/__init__.py", "")
    lab.write("libs/mylib/mylib.egg-info/PKG-INFO", "")
    assert lab.batch() == first


def test_somebodys_own_runner_library_serves_the_method_but_not_the_supervisor(lab):
    lab.write("libs/graflag_runner/__init__.py", "THEIRS = True")
    script = """
        import graflag_runner, json, os
        assert graflag_runner.THEIRS
        results = {"result_type": "NODE_ANOMALY_SCORES", "scores": [1, 2], "ground_truth": [0, 1]}
        json.dump(results, open(os.environ["EXP"] + "results.json", "w"))
    """
    lab.method("probe", script)
    assert lab.json("run", "-m", "probe", "-d", "tiny")["metrics"]["auc_roc"] == 1
