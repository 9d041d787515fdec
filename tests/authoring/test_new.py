import pytest

from graflag_tui.core.envfile import parse_env
from tests.authoring.guide import edit, git, make_repository


def test_a_new_method_passes_every_gate_at_once(graflag, tmp_path):
    graflag("new", "mine")
    graflag("new", "boxed", "--dockerfile")
    assert "2 methods checked, 0 findings" in graflag("check")
    gates = graflag("gates", "mine", "-d", "demo_communities", "-p", "epochs=5", "--json")["gates"]
    assert [gate["outcome"] for gate in gates] == ["passed"] * 5
    assert "`graflag gates mine -d demo_communities -p EPOCHS=5`" in (tmp_path / "methods/mine/README.md").read_text()


@pytest.mark.parametrize("ref", [None, "main", "v1", "commit"])
def test_a_source_is_cloned_at_a_full_commit(graflag, tmp_path, ref):
    source = tmp_path / "theirs"
    first = make_repository(source)
    git(source, "tag", "-a", "v1", "-m", "Release", first)
    graflag("new", "mine", "--source", source, *(["--ref", first if ref == "commit" else ref] if ref else []))
    env = parse_env((tmp_path / "methods/mine/.env").read_text())
    assert env["SOURCE_REF"] == (first if ref in ("v1", "commit") else git(source, "rev-parse", "HEAD"))
    assert [finding["rule"] for finding in graflag("check", "--json", code=1)["findings"]] == ["clone-unused"]
    edit(tmp_path / "methods/mine/train_graflag.py", "import torch\n", "import torch, counting\n")
    graflag("check")


@pytest.mark.parametrize(
    ("args", "code", "said"),
    [
        (["../out"], 2, "cannot name a method"),
        (["My Method"], 2, "lower-case"),
        (["a__b"], 2, "single _"),
        (["mine", "--ref", "main"], 2, "needs --source"),
        (["mine", "--source", "a\nCOMMAND=b"], 2, "repository's address"),
        (["mine", "--source", "absent"], 1, "git cannot read absent"),
        (["mine", "--source", "theirs", "--ref", "v9"], 2, "no branch or tag 'v9'"),
    ],
)
def test_a_refusal_leaves_nothing_behind(graflag, tmp_path, args, code, said):
    make_repository(tmp_path / "theirs")
    assert said in graflag("new", *args, code=code)
    assert [path.name for path in tmp_path.iterdir()] == ["theirs"]


def test_an_existing_method_is_left_alone_and_a_hidden_one_is_named(graflag, tmp_path):
    assert "hides the bundled method" in graflag("new", "degree")
    (script := tmp_path / "methods/degree/train_graflag.py").write_text("mine")
    assert "exists already" in graflag("new", "degree", code=2)
    assert script.read_text() == "mine"
