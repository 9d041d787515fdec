"""Files that may be pickles. Only the classes named here are ever built, so loading one runs none of its code."""

from __future__ import annotations

import hashlib
import json
import pickle
import re
from pathlib import Path
from types import SimpleNamespace
from typing import Any

_PYG_CLASSES = [
    "torch_geometric.data.data.Data",
    "torch_geometric.data.data.DataEdgeAttr",
    "torch_geometric.data.data.DataTensorAttr",
    "torch_geometric.data.storage.GlobalStorage",
]
_ALLOWED = re.compile(
    r"numpy\.(ndarray|dtype|matrix|_?core\.multiarray\.(_reconstruct|scalar))"
    r"|scipy\.sparse\._?(csr|csc|coo|lil|arrays)\.(csr|csc|coo|lil)_(matrix|array)"
    r"|_codecs\.encode|collections\.OrderedDict|torch\._utils\._rebuild_tensor_v2"
)


class _StandIn:
    """Takes the state of a PyG object, which spares the seconds that importing PyG costs."""


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        dotted = f"{module}.{name}"
        if dotted in _PYG_CLASSES:
            return _StandIn
        if not _ALLOWED.fullmatch(dotted):
            raise pickle.UnpicklingError(f"GLOBAL {dotted} is not allowed")
        # SciPy has moved these classes between private modules; its top level has always had them.
        return super().find_class("scipy.sparse" if module.startswith("scipy") else module, name)


def _torch_load(path: Path) -> Any:
    import torch

    if tuple(map(int, torch.__version__.split(".")[:2])) < (
        2,
        6,
    ):  # a method's image may pin a torch with no allow-list
        guarded = SimpleNamespace(
            __name__="pickle", Unpickler=_Unpickler, load=lambda f, **kw: _Unpickler(f, **kw).load()
        )
        return torch.load(path, map_location="cpu", pickle_module=guarded, weights_only=False)
    with torch.serialization.safe_globals([(_StandIn, name) for name in _PYG_CLASSES]):
        return torch.load(path, map_location="cpu", weights_only=True)


def load_pt(path: Path) -> dict[str, Any]:
    """The attributes of a saved PyG graph, or a saved dict of tensors."""
    try:
        saved = _torch_load(path)
    except (ImportError, MemoryError):
        raise
    except Exception as error:  # a damaged pickle can raise nearly anything
        refused = re.search(r"GLOBAL (\S+)", str(error))
        cause = (
            f"it holds a {refused[1]}, which is not safe to load" if refused else "it is damaged or not from torch.save"
        )
        raise ValueError(f"Cannot read {path}: {cause}. Save one PyG Data object, or a dict, of tensors.") from None
    state = saved if isinstance(saved, dict) else getattr(saved, "__dict__", {})
    if "_store" in state:
        state = vars(state["_store"])["_mapping"]
    return {key: value for key, value in state.items() if value is not None}


def _pinned_hashes(path: Path) -> list[str]:
    descriptor = path.with_name("metadata.json")
    if not descriptor.exists():
        return []
    try:
        meta = json.loads(descriptor.read_bytes())
        pins = (meta.get("file_sha256") or {}).get(path.name) or [
            entry.get("sha256") for entry in meta.get("files") or [] if entry["name"] == path.name
        ]
        return [pin.lower() for pin in ([pins] if isinstance(pins, str) else pins) if pin]
    except (AttributeError, KeyError, TypeError, ValueError):
        raise ValueError(f"{descriptor} is not a valid descriptor; `graflag-data status` says why.") from None


def load_npy(path: Path) -> Any:
    """An array, mapped into memory; or an array of objects, if the descriptor beside it pins the file's hash."""
    import numpy as np
    from numpy.lib import format as npy

    with path.open("rb") as file:
        try:
            read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
            if not read_header(file)[2].hasobject:
                return np.load(path, mmap_mode="r")
        except ValueError as error:
            raise ValueError(f"{path} is not a whole NumPy array ({error}). Fetch or save it again.") from None
        found = hashlib.sha256(path.read_bytes()).hexdigest()
        if found not in _pinned_hashes(path):
            raise ValueError(
                f"{path} is a pickle, which loads only if metadata.json beside it pins its hash. "
                f'If you trust the file, add "file_sha256": {{"{path.name}": ["{found}"]}}.'
            )
        try:
            return _Unpickler(file, encoding="latin1").load()
        except (pickle.UnpicklingError, EOFError) as error:
            raise ValueError(f"Cannot read {path}: {error}. It may hold only NumPy and SciPy matrices.") from None


def load_npz(path: Path) -> dict[str, Any]:
    """An archive of plain arrays."""
    import zipfile

    import numpy as np

    try:
        with path.open("rb") as file, np.load(file) as arrays:
            return dict(arrays)
    except (AttributeError, EOFError, TypeError, ValueError, zipfile.BadZipFile):
        raise ValueError(f"Cannot read {path}: it is damaged, or holds more than plain NumPy arrays.") from None
