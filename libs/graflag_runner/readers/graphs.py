"""Attributed graphs, from .pt, .mat and graph.npz files."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .folders import dataset_path, fetch_hint, visible_files
from .pickles import load_npz, load_pt

if TYPE_CHECKING:
    import numpy as np

_MAT_KEYS = ("Network", "Attributes", "Label")
_MAT_EXTRAS = {"str_anomaly_label": "str_anomaly_label", "attr_anomaly_label": "attr_anomaly_label", "Class": "class"}


@dataclass(frozen=True, eq=False)
class Graph:
    """A graph as its file has it: edges keep their order, direction, repeats and loops."""

    x: np.ndarray  # float32 [nodes, features]
    edge_index: np.ndarray  # int64 [2, edges]
    y: np.ndarray  # int64 [nodes]; above 0 is an anomaly, and injected sets use 1 contextual, 2 structural, 3 both


def _graph_file(path: str | Path | None) -> Path:
    folder = dataset_path(path)
    if folder.is_file():
        return folder
    files = visible_files(folder)
    for pattern in (f"{folder.name}.pt", "*.pt", f"{folder.name}.mat", "*.mat", "graph.npz"):
        for file in files:
            if file.name == pattern or f"*{file.suffix.lower()}" == pattern:
                return file
    raise FileNotFoundError(f"{folder} holds no attributed graph (.pt, .mat or graph.npz). {fetch_hint(folder)}")


def _dense(value: Any) -> np.ndarray:
    import numpy as np

    if hasattr(value, "toarray"):
        return value.toarray()
    if hasattr(value, "detach"):
        return (value.to_dense() if value.is_sparse else value).detach().cpu().numpy()
    return np.asarray(value)


def _load_mat(path: Path) -> dict[str, Any]:
    import numpy as np
    import scipy.io
    import scipy.sparse

    with path.open("rb") as file:
        try:
            mat = scipy.io.loadmat(file, variable_names=[*_MAT_KEYS, *_MAT_EXTRAS])
        except Exception as error:  # SciPy raises many kinds for a damaged file
            raise ValueError(f"Cannot read {path} as a MATLAB file of version 7 or older: {error}") from None
    if absent := [key for key in _MAT_KEYS if key not in mat]:
        raise KeyError(f"{path} has no {' or '.join(absent)}; it needs {', '.join(_MAT_KEYS)}.")
    return {
        "x": _dense(mat["Attributes"].astype(np.float32)),
        "edge_index": np.array(scipy.sparse.csr_matrix(mat["Network"]).nonzero()),
        "y": _dense(mat["Label"]),
        **{name: _dense(mat[key]).squeeze().astype(np.int64) for key, name in _MAT_EXTRAS.items() if key in mat},
    }


def _load(path: Path) -> dict[str, Any]:
    return {".mat": _load_mat, ".npz": load_npz}.get(path.suffix.lower(), load_pt)(path)


def _require(fields: dict[str, Any], path: Path, *keys: str) -> None:
    if absent := [key for key in keys if key not in fields]:
        raise ValueError(f"{path} has no {' or '.join(absent)}; an attributed graph needs x, edge_index and y.")


def _checked(fields: dict[str, Any], path: Path) -> Graph:
    import numpy as np

    _require(fields, path, "x", "edge_index", "y")
    x, edges, y = _dense(fields["x"]), _dense(fields["edge_index"]), _dense(fields["y"]).ravel()
    for key, values in (("x", x), ("edge_index", edges), ("y", y)):
        if values.dtype.kind not in "biuf" or not np.isfinite(values).all():
            raise ValueError(f"{path}: {key} must hold only finite numbers.")
        if key != "x" and values.dtype.kind == "f" and (values % 1).any():
            raise ValueError(f"{path}: {key} must hold whole numbers.")
    if x.ndim != 2 or len(x) != len(y):
        raise ValueError(f"{path}: x has shape {x.shape}, but needs a row of features for each of the {len(y)} labels.")
    if edges.ndim != 2 or len(edges) != 2 or not edges.size:
        raise ValueError(f"{path}: edge_index has shape {edges.shape}; it must be (2, edges), with at least one edge.")
    if edges.min() < 0 or edges.max() >= len(y):
        raise ValueError(
            f"{path}: edges name nodes {edges.min()} to {edges.max()}, but the nodes are 0 to {len(y) - 1}."
        )
    return Graph(np.ascontiguousarray(x, np.float32), np.ascontiguousarray(edges, np.int64), y.astype(np.int64))


def read_graph(path: str | Path | None = None) -> Graph:
    """The attributed graph in a dataset folder (default: the run's) or in one file, without importing PyG."""
    file = _graph_file(path)
    return _checked(_load(file), file)


def _as_data(fields: dict[str, Any], path: Path) -> Any:
    import torch
    from torch_geometric.data import Data

    arrays = {**fields, **vars(_checked(fields, path))}
    return Data(**{key: torch.as_tensor(value) for key, value in arrays.items()})


def load_attributed_graph(path: str | Path | None = None, require_masks: bool = False) -> Any:
    """The dataset as a PyG `Data`, with every attribute of its file unchanged."""
    file = _graph_file(path)
    fields = _load(file)
    if file.suffix.lower() in (".mat", ".npz"):
        data = _as_data(fields, file)
    else:
        from torch_geometric.data import Data

        _require(fields, file, "edge_index", "y")
        data = Data.from_dict(fields)
    if require_masks:
        if "test_mask" not in fields:
            raise ValueError(f"{file} has no test_mask, and this method needs a dataset with its own split.")
        for mask in ("train_mask", "val_mask", "test_mask"):
            if mask in fields and len((data.y[data[mask].bool()] > 0).unique()) < 2:
                raise ValueError(f"{file}: {mask} holds only one class, so nothing can be learnt or scored on it.")
    return data


def read_mat(mat_path: str | Path, binarize_labels: bool = True) -> Any:
    """A MATLAB file's `Network`, `Attributes` and `Label` as a PyG `Data`; `y_raw` keeps the labels as stored."""
    data = _as_data(_load_mat(Path(mat_path)), Path(mat_path))
    data.y_raw = data.y.clone()
    if binarize_labels:
        data.y = (data.y > 0).long()
    return data


def write_mat(data: Any, mat_path: str | Path, symmetrize: bool = True) -> Path:
    """Save a PyG `Data` or a `Graph` as the MATLAB file that many authors' code reads."""
    import numpy as np
    import scipy.io
    import scipy.sparse

    x, edges, y = _dense(data.x), _dense(data.edge_index), _dense(data.y)
    if symmetrize:
        edges = np.hstack([edges, edges[::-1]])
    network = scipy.sparse.csr_matrix((np.ones(edges.shape[1]), tuple(edges)), shape=(len(x), len(x)))
    network.data[:] = 1  # repeated edges were summed
    path = Path(mat_path)
    path.parent.mkdir(parents=True, exist_ok=True)
    contents = (network, scipy.sparse.csr_matrix(x, dtype=np.float64), (y > 0).astype(float).reshape(1, -1))
    scipy.io.savemat(str(path), dict(zip(_MAT_KEYS, contents)), appendmat=False)
    return path
