"""The product as pip installs it, away from the checkout."""

import os
import shutil
import site
import subprocess
import sys
import venv

import pytest

from tests.conftest import ROOT


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A git repository of the working tree, uncommitted changes included."""
    folder = tmp_path_factory.mktemp("source")
    listed = subprocess.check_output(["git", "ls-files", "-z", "-co", "--exclude-standard"], cwd=ROOT, text=True)
    for name in listed.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "all"]):
        subprocess.run(["git", "-c", "user.name=t", "-c", "user.email=t@example.org", *step], cwd=folder, check=True)
    return folder


def pip(*args):
    subprocess.run(
        [sys.executable, "-m", "pip", "-q", *map(str, args), "--no-deps", "--no-build-isolation"], check=True
    )


def environment(folder):
    """A new one that borrows this one's third-party packages, but not the path to the checkout."""
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    return folder / "bin"


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_init_then_batch_works_in_an_empty_folder(source, tmp_path, route):
    scripts, empty = environment(tmp_path / "env"), tmp_path / "empty"
    target = f"git+{source.as_uri()}"
    if route == "wheel":
        pip("wheel", "-w", tmp_path, source)
        (target,) = tmp_path.glob("*.whl")
    pip("--python", scripts / "python", "install", "--ignore-installed", target)
    empty.mkdir()

    def run(program, *args):
        env = {"HOME": str(tmp_path), "PATH": os.defpath}
        return subprocess.check_output([scripts / program, *args], cwd=empty, env=env, text=True)

    assert run("python", "-c", "import graflag_bond; print(graflag_bond.__file__)").startswith(str(tmp_path))
    run("graflag-tui", "init")
    table = run("graflag-tui", "--batch", "plan.toml")
    assert table.count("(5)") == 6 and "bond_dominant" in table
    assert (tmp_path / ".local/share/graflag/experiments").is_dir()
    assert "bond_inj_cora" in run("graflag-data", "list")
    assert list((tmp_path / "env").glob("lib/*/site-packages/graflag_tui/ui/app.tcss"))
    run("graflag", "new", "mine")
    run("graflag", "check")


def test_each_library_installs_alone_and_whole(source, tmp_path):
    libraries = sorted((source / "libs").iterdir())
    copies = [shutil.copytree(library, tmp_path / "copies" / library.name) for library in libraries]
    pip("install", "--target", tmp_path / "installed", *copies)
    for library in libraries:
        installed = tmp_path / "installed" / library.name
        assert {path.relative_to(installed) for path in installed.rglob("*.py")} == {
            path.relative_to(library) for path in library.rglob("*.py")
        }
    for metadata in (tmp_path / "installed").glob("*.dist-info/METADATA"):
        assert "Requires-Dist: graflag" not in metadata.read_text()
