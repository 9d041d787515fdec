import functools
import http.server
import shutil
import threading

import pytest

from graflag_remote.errors import LinkError
from graflag_tui.core.catalogue import BUNDLED
from graflag_tui.core.session import Session
from tests.authoring.guide import DOCKERFILE, edit, write_guide

ENV, DOCKER, SCRIPT = ".env", "Dockerfile", "train_graflag.py"
SHA = "a" * 40
CLONE = DOCKERFILE.format(base="").split("WORKDIR /app\n")[1].split("ARG GRAFLAG_LIBS")[0]
NO_CLONE = [(DOCKER, CLONE, ""), (ENV, f"SOURCE_REF={SHA}\n", ""), ("patches/rank.patch", None, None)]
OWN = [*NO_CLONE, (ENV, "=upstream", "=reimplementation")]
SHARED = [*OWN, (DOCKER, None, None), (ENV, "_SEED", "IMAGE=bond_base\n_SEED")]
NO_IMPORT = (SCRIPT, "from counting import score", "import numpy, json")
GPU = (ENV, "_SEED=1", "_GPU=0")


def step(text):
    return DOCKER, "CMD [", f"{text}\nCMD ["


def code(text):
    return SCRIPT, "\nmain()", f"\n{text}\nmain()"


def key(line):
    return ENV, "_SEED=1", line


# Rule, the file and line that it names, and the changes that break it. (file, None, text) writes or deletes a file.
BREACHES = [
    ("unreadable", "", [(ENV, None, None)]),
    ("unreadable", "", [key("IMAGE=../x")]),
    ("unreadable", "", [("method.toml", None, "kinds = 3")]),
    ("readme", "README.md", [("README.md", None, None)]),
    ("verification", "README.md", [("README.md", "## Verification", "Verification")]),
    ("dockerfile", DOCKER, [(DOCKER, None, None)]),
    ("env-missing", ENV, [(ENV, "DESCRIPTION=", "#")]),
    ("env-missing", ENV, [(ENV, "SOURCE_CODE=", "#")]),
    ("env-missing", ENV, [(ENV, "METHOD_NAME=", "#")]),
    ("env-missing", ENV, [(ENV, "INTEGRATION=", "#")]),
    ("env-missing", ".env:7", [(ENV, "python3 train_graflag.py", "")]),
    ("env-name", ".env:1", [(ENV, "=guide", "=Guide")]),
    ("env-integration", ".env:5", [(ENV, "=upstream", "=wrapper")]),
    ("env-unknown", ".env:9", [key("MONITOR_INTERVAL=1")]),
    ("env-unknown", ".env:9", [key("GRAFLAG_LIBS=pypi")]),
    ("env-case", ".env:9", [key("_seed=1")]),
    ("env-empty", ".env:9", [key("_FLAG= # off")]),
    ("env-datasets", ".env:6", [(ENV, "=stream", "=bond_*, Stream")]),
    ("cmd", "Dockerfile:19", [(DOCKER, '"-m", "graflag_runner"', '"train_graflag.py"')]),
    (
        "pass-env-args",
        "Dockerfile:19",
        [
            (DOCKER, '_runner"]', '_runner", "--pass-env-args"]'),
            (DOCKER, "train_graflag.py", "*.md"),
            (SCRIPT, None, None),
            (ENV, "train_graflag.py", "src/main.py"),
        ],
    ),
    ("copy-missing", "Dockerfile:19", [step("COPY methods/guide/model.py ./")]),
    ("copy-missing", "Dockerfile:19", [step("COPY libs/graflag_nothing/a.py /tmp/")]),
    ("copy-outside", "Dockerfile:19", [step("COPY methods/example/README.md ./")]),
    ("copy-outside", "Dockerfile:19", [step("COPY methods/guide/../../datasets/stream /data")]),
    ("library-missing", DOCKER, [(ENV, "train_graflag.py", "-m graflag_bond.train")]),
    ("library-wheel", "Dockerfile:19", [step("RUN pip3 install -U graflag-runner")]),
    ("switch", DOCKER, [(DOCKER, 'case "${GRAFLAG_LIBS}"', 'case "${OTHER}"'), (DOCKER, "graflag-runner", "x")]),
    ("switch-arg", "Dockerfile:13", [(DOCKER, "ARG GRAFLAG_LIBS", "# ARG GRAFLAG_LIBS")]),
    ("switch-arm", "Dockerfile:13", [(DOCKER, "pypi)", "wheels)")]),
    ("switch-default", "Dockerfile:13", [(DOCKER, "; exit 1", "")]),
    ("switch-local", "Dockerfile:13", [step("COPY libs/graflag_graph /tmp/graph")]),
    ("switch-local", "Dockerfile:13", [(DOCKER, "dir /tmp/runner", "dir /tmp/runner graflag-bond")]),
    ("ref", ENV, [(ENV, "SOURCE_REF", "#")]),
    ("ref", ".env:4", [(ENV, SHA, "main")]),
    ("ref-unused", ".env:8", [*OWN, key(f"SOURCE_REF={SHA}")]),
    ("clone-guard", "Dockerfile:5", [(DOCKER, ' && test -n "${SOURCE_REF}"', "")]),
    ("clone-checkout", "Dockerfile:5", [(DOCKER, "--detach ${SOURCE_REF}", "main")]),
    ("clone-arg", "Dockerfile:5", [(DOCKER, "ARG SOURCE_CODE\n", ""), (DOCKER, "FROM", "ARG SOURCE_CODE\nFROM")]),
    ("clone-url", "Dockerfile:5", [(DOCKER, "clone ${SOURCE_CODE}", "clone https://example.org/a.git")]),
    ("pip-unpinned", "Dockerfile:19", [step("RUN pip install git+https://example.org/a.git@main")]),
    (
        "pip-unpinned",
        "requirements.txt:2",
        [step("RUN pip install -r requirements.txt"), ("requirements.txt", None, "six\ngit+https://example.org/a\n")],
    ),
    ("clone-unused", "Dockerfile:5", [NO_IMPORT]),
    ("clone-unused", "Dockerfile:5", [step("RUN pip install counting")]),
    ("clone-unused", "Dockerfile:5", [("counting.py", None, "")]),
    ("sed", "Dockerfile:19", [step("RUN sed -E -i s/a/b/ src/counting.py")]),
    ("patch-missing", "Dockerfile:10", [("patches/rank.patch", None, None), ("patches/notes", None, "")]),
    ("patch-unapplied", "patches/rank.patch", [(DOCKER, "RUN git -C src apply", "RUN ls")]),
    ("patch-uncopied", "Dockerfile:10", [(DOCKER, "COPY methods/guide/patches", "#")]),
    ("image-missing", ".env:8", [*SHARED, (ENV, "bond_base", "bond_bass")]),
    ("image-and-dockerfile", DOCKER, [*SHARED, (DOCKER, None, "FROM scratch")]),
    ("image-and-requirements", "requirements.txt", [*SHARED, ("requirements.txt", None, "six")]),
    ("upstream", ".env:4", NO_CLONE),
    ("upstream", ".env:4", [*NO_CLONE, step("RUN pip install counting>=1")]),
    ("upstream", ".env:4", [*NO_CLONE, NO_IMPORT, step("RUN pip install numpy==1.26.4")]),
    ("reimplementation", ".env:5", [(ENV, "=upstream", "=reimplementation")]),
    ("reimplementation", ".env:4", [*OWN, step(f"RUN pip install git+https://example.org/a@{SHA}")]),
    ("script-missing", SCRIPT, [*SHARED, (SCRIPT, None, None)]),
    ("syntax", "model.py:2", [("model.py", None, "a = 1\ndef (\n")]),
    ("syntax", "model.py", [("model.py", None, "a = " + "-" * 100_000 + "1")]),
    ("saving", SCRIPT, [(SCRIPT, "writer.finalize()", "# writer.finalize()")]),
    ("saving", SCRIPT, [(SCRIPT, "ground_truth=", "labels=")]),
    ("saving", SCRIPT, [(SCRIPT, "save_scores", "save")]),
    ("summary", SCRIPT, [(SCRIPT, '"scored_split"', '"split"')]),
    ("result-type", f"{SCRIPT}:26", [(SCRIPT, "EDGE_STREAM_ANOMALY", "EDGE_STREAM")]),
    ("result-type", f"{SCRIPT}:32", [(SCRIPT, '"EDGE_STREAM_ANOMALY_SCORES"', "T[0]"), code("T = {0: 'EDGES'}")]),
    ("paths", f"{SCRIPT}:21", [(SCRIPT, 'where.data / "Label', 'where.data_dir / "Label')]),
    ("paths", f"{SCRIPT}:32", [code("paths().output")]),
    ("writer-folder", f"{SCRIPT}:24", [(SCRIPT, "ResultWriter()", "ResultWriter(where.experiment)")]),
    ("print", f"{SCRIPT}:32", [code("print(f'WARNING: no {main}')")]),
    ("print", "model.py:1", [("model.py", None, "print('Error: %s' % 1)")]),
    ("except", f"{SCRIPT}:33", [code("try: open('a')\nexcept: pass")]),
    ("except", f"{SCRIPT}:33", [code("try: open('a')\nexcept (KeyError, OSError): info('skipped')")]),
    ("gpu-index", f"{SCRIPT}:32", [GPU, code("def pick(gpu): return f'cuda:{gpu}'\ndef other(n): return n >= 0")]),
    ("gpu-undeclared", ENV, [code("graflag_runner.device()")]),
    ("gpu-cpu-image", ".env:9", [GPU, step("RUN pip install torch -i https://download.pytorch.org/whl/cpu")]),
]

ALLOWED = {
    "as the guide has it": [],
    "own code on a shared image": SHARED,
    "a library's entry point": [*SHARED, (SCRIPT, None, None), (ENV, "train_graflag.py", "-m graflag_bond.train")],
    "the authors' library": [*SHARED, (ENV, "=reimplementation", "=upstream"), (ENV, SCRIPT, "-m graflag_bond.train")],
    "a pinned release": [*NO_CLONE, step('RUN pip install "counting==1.2"')],
    "a pinned requirement": [
        *NO_CLONE,
        step("RUN pip install -r requirements.txt"),
        ("requirements.txt", None, "counting == 1.2  # theirs"),
    ],
    "a pinned git install": [*NO_CLONE, step(f"RUN pip install git+https://example.org/a.git@{SHA}#egg=a")],
    "a clone that is compiled": [NO_IMPORT, step("RUN make -C src")],
    "a clone that is run": [NO_IMPORT, (ENV, SCRIPT, "src/main.py")],
    "a checked sed": [step("RUN sed -i s/a/b/ src/counting.py && grep -q b src/counting.py")],
    "a table of verified methods": [
        ("README.md", None, "# guide"),
        ("../../VERIFICATION.md", None, "| `guide` | ok |"),
    ],
    "a table of result types": [
        (SCRIPT, '"EDGE_STREAM_ANOMALY_SCORES"', "T[0]"),
        code("T = {0: 'EDGE_ANOMALY_SCORES'}"),
    ],
    "loud handlers": [code("try: open('a')\nexcept OSError: graflag_runner.warning('gone')\nexcept: raise")],
    "a guarded index": [GPU, code("def pick(gpu): return f'cuda:{gpu}' if gpu >= 0 else 'cpu'")],
    "the CPU by choice": [code("torch.device('cpu')")],
    "the authors' own habits": [("src/counting.py", None, "print 'error'")],
}


def change(folder, changes):
    for name, old, new in changes:
        if old is not None:
            edit(folder / name, old, new)
        elif new is None:
            (folder / name).unlink()
        else:
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(new)


@pytest.fixture
def method(tmp_path):
    return write_guide(tmp_path)


@pytest.mark.parametrize(("rule", "place", "changes"), BREACHES, ids=[row[0] for row in BREACHES])
def test_a_breach_gives_one_finding_with_its_place_and_remedy(graflag, method, rule, place, changes):
    change(method, changes)
    (finding,) = graflag("check", "guide", "--json", code=1)["findings"]
    line = f":{finding['line']}" if finding["line"] else ""
    assert (finding["rule"], finding["file"] + line) == (rule, f"methods/guide/{place}".rstrip("/"))
    assert finding["remedy"] or finding["problem"].startswith((".env", "method.toml"))


@pytest.mark.parametrize("changes", ALLOWED.values(), ids=ALLOWED)
def test_what_the_contract_allows_passes(graflag, method, changes):
    change(method, changes)
    assert graflag("check", "--json") == {"methods": ["guide"], "findings": [], "failed": False}


@pytest.mark.parametrize("name", sorted(path.name for path in (BUNDLED / "methods").iterdir()))
def test_each_bundled_method_keeps_the_contract(graflag, name):
    assert "1 method checked, 0 findings" in graflag("check", name)


def test_in_the_checkout_the_bundled_methods_and_images_are_the_workspace(graflag, monkeypatch):
    monkeypatch.chdir(BUNDLED)
    assert {"example", "bond_dominant"} < set(graflag("check", "--json")["methods"])


def test_files_saved_on_windows_give_the_same_findings(graflag, method):
    change(method, [key("_FLAG="), step("RUN sed -i s/a/b/ x"), code("print('error')")])
    clean = graflag("check", "--json", code=1)
    for name in (ENV, DOCKER, SCRIPT, "README.md"):
        (method / name).write_text((method / name).read_text(), encoding="utf-8-sig", newline="\r\n")
    assert graflag("check", "--json", code=1) == clean and len(clean["findings"]) == 3


def test_unused_and_repeated_dockerfiles_are_found(graflag, method, tmp_path):
    (tmp_path / "images/spare").mkdir(parents=True)
    shutil.copy(method / DOCKER, tmp_path / "images/spare")
    said = graflag("check", code=1)
    assert "images/spare/Dockerfile: no method uses it; set IMAGE=spare, or delete it [image-unused]" in said
    assert "methods/guide/Dockerfile: it is the same as that of images/spare" in said


def test_the_share_is_asked_only_for_a_name_that_is_not_here(graflag, method, tmp_path, monkeypatch):
    async def unreachable(_):
        raise LinkError("no route")

    with monkeypatch.context() as patch:
        patch.setattr(Session, "open", unreachable)
        assert graflag("check", "methods/guide/") == "1 method checked, 0 findings\n"
        shutil.rmtree(tmp_path / "datasets")
        assert all(words in graflag("check", code=1) for words in ("[env-datasets]", "not looked at: no route"))
        graflag("check", "theirs", code=3)
    change(write_guide(tmp_path / "share"), [code("print('error')")])
    assert "0 findings" in graflag("check")
    (finding,) = graflag("check", "share:guide", "--json", code=1)["findings"]
    assert (finding["file"], finding["line"]) == (f"methods/guide/{SCRIPT} on the share", 32)
    assert "did you mean 'guide'" in graflag("check", "giude", code=2)


def test_an_empty_workspace_is_no_pass(graflag):
    assert "graflag new" in graflag("check", code=2)


def test_the_authors_address_is_tried_on_request(graflag, method, tmp_path, monkeypatch):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        edit(method / ENV, "https://example.org", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        try:
            graflag("check")
            monkeypatch.setenv("GRAFLAG_CHECK_UPSTREAM", "1")
            assert "404" in graflag("check", code=1)
            (tmp_path / "counting.git").touch()
            graflag("check")
        finally:
            server.shutdown()
