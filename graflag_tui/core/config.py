"""Where to run: this machine by default, or the manager that GraFlag's config.env or `--host` names."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import Path

from .envfile import parse_env
from .errors import UsageError, nearest
from .text import read_text

USER_CONFIG = "~/.config/graflag/config.env"
LOCAL_SHARE = "~/.local/share/graflag"


@dataclass(frozen=True)
class Config:
    share: str
    host: str | None = None
    user: str | None = None
    port: int | None = None
    key: str | None = None
    engine: str = "process"
    python: str | None = None
    registry: str | None = None
    base_image: str | None = None
    libraries: str = "local"
    hosts_file: str = "hosts.yml"
    workspace: Path = field(default_factory=Path.cwd)


def find_config(given: str | None) -> Path | None:
    if given:
        return Path(given).expanduser()
    local = Path(".env")  # may be a method's, or another tool's
    if local.is_file() and "MANAGER_IP" in _read(local):
        return local
    user = Path(USER_CONFIG).expanduser()
    return user if user.exists() else None


def _read(path: Path) -> dict[str, str]:
    return {key.upper(): value for key, value in parse_env(read_text(path)).items() if value}


def load_config(
    path: str | None = None, host: str | None = None, local: bool = False, share: str | None = None
) -> Config:
    """`host` is `[USER@]HOST[:PORT]`. `local` leaves the file's cluster aside."""
    if local and host:
        raise UsageError("--local and --host contradict each other; give one")
    file = find_config(path)
    values = _read(file) if file else {}
    if not (local or host or "MANAGER_IP" in values) and values and not values.keys() & {"ENGINE", "PYTHON"}:
        raise UsageError(f"{file} has no MANAGER_IP; add the manager's address, or pass --local")
    if local and "MANAGER_IP" in values:
        values = {}

    def choice(key: str, *choices: str) -> str:
        value = values.get(key, choices[0]).lower()
        if value not in choices:
            raise UsageError(f"{file}: {key} cannot be {value!r}{nearest(value, choices)}")
        return value

    common = {
        "python": values.get("PYTHON"),
        "registry": values.get("REGISTRY"),
        "base_image": values.get("BASE_IMAGE"),
        "libraries": choice("GRAFLAG_LIBS", "local", "pypi"),
        "hosts_file": values.get("HOSTS_FILE", "hosts.yml"),
    }
    target = host or values.get("MANAGER_IP")
    if target is None:
        folder = Path(share or values.get("SHARED_DIR", LOCAL_SHARE)).expanduser().absolute()
        return Config(str(folder), engine=choice("ENGINE", "process", "swarm"), **common)  # type: ignore[arg-type]
    parts = re.fullmatch(r"(?:([^@\s]+)@)?([\w.][\w.-]*|[0-9a-fA-F:]+)(?::(\d+))?", target)
    if not parts:
        raise UsageError(f"{'--host' if host else f'{file}: MANAGER_IP'} must be [USER@]HOST[:PORT], not {target!r}")
    port = parts[3] or values.get("SSH_PORT")
    if port and not (port.isdecimal() and 0 < int(port) < 65536):
        raise UsageError(f"{'--host' if parts[3] else f'{file}: SSH_PORT'}: {port!r} is not a port from 1 to 65535")
    if not host and "." in parts[2]:  # as in GraFlag; for an SSH alias, Swarm is asked for the manager's address
        common["registry"] = common["registry"] or f"{parts[2]}:5000"
    return Config(
        share=share or values.get("SHARED_DIR", "/shared"),
        host=parts[2],
        user=parts[1] or values.get("SSH_USER"),
        port=int(port) if port else None,
        key=str(Path(values["SSH_KEY"]).expanduser()) if "SSH_KEY" in values else None,
        engine=choice("ENGINE", "swarm", "process"),
        **common,  # type: ignore[arg-type]
    )
