"""The base images' layers, as plain tar files: a Debian root, and packages taken from this Python environment."""

import contextlib
import importlib.metadata
import importlib.util
import io
import py_compile
import tarfile
import tempfile
from collections.abc import Iterable
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from .network import run

SUITE = "bookworm"
PYTHON = (3, 11)  # the suite's
DEBIAN_PACKAGES = "python3,python3-pip,python3-wheel,python-is-python3,git"
SITE = "usr/local/lib/python{}.{}/dist-packages".format(*PYTHON)


def write_debian(target: Path) -> None:
    with tempfile.TemporaryDirectory(dir=target.parent) as root:
        bootstrap = ["debootstrap", "--variant=minbase", f"--include={DEBIAN_PACKAGES}", SUITE, root]
        run("unshare", "--mount", "--pid", "--fork", "--kill-child", *bootstrap, timeout=1200)
        unused = ["./dev/*", "./var/cache/apt/*", "./var/lib/apt/lists/*", "./usr/share/doc/*", "./usr/share/locale/*"]
        run("tar", "-C", root, *(f"--exclude={pattern}" for pattern in unused), "-cf", target, ".")


def versions(names: Iterable[str]) -> dict[str, str]:
    """The installed version of these distributions and of all that they require."""
    found: dict[str, str] = {}
    waiting = [Requirement(name) for name in names]
    seen = set()
    while waiting:
        wanted = waiting.pop()
        name = canonicalize_name(wanted.name)
        found[name] = importlib.metadata.version(name)
        for extra in ("", *wanted.extras):
            if (name, extra) not in seen:
                seen.add((name, extra))
                needs = map(Requirement, importlib.metadata.requires(name) or [])
                waiting += [need for need in needs if not need.marker or need.marker.evaluate({"extra": extra})]
    return dict(sorted(found.items()))


def write_layer(target: Path, distributions: Iterable[str], files: dict[str, bytes]) -> None:
    """Installed distributions, with bytecode so that no container compiles them again, and some executable files."""
    with tarfile.open(target, "w", format=tarfile.GNU_FORMAT, dereference=True) as tar:
        for name in distributions:
            for file in importlib.metadata.files(name) or []:
                source = Path(file.locate())
                if ".." in file.parts or file.suffix == ".pyc" or not source.is_file():
                    continue
                tar.add(source, f"{SITE}/{file}")
                if file.suffix == ".py":
                    _add_bytecode(tar, source, f"{SITE}/{file}", target.with_suffix(".pyc"))
        for path, content in files.items():
            entry = tarfile.TarInfo(path)
            entry.size, entry.mode = len(content), 0o755
            tar.addfile(entry, io.BytesIO(content))


def _add_bytecode(tar: tarfile.TarFile, source: Path, name: str, scratch: Path) -> None:
    compiled = importlib.util.cache_from_source(str(source))
    with contextlib.suppress(py_compile.PyCompileError):  # packages ship templates and samples for other Pythons
        if not Path(compiled).exists():
            py_compile.compile(str(source), compiled := str(scratch), f"/{name}", doraise=True)
        tar.add(compiled, importlib.util.cache_from_source(name))
