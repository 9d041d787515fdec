"""Reading datasets. NumPy, pandas, SciPy and torch are imported only by the calls that need them."""

from .graphs import Graph, load_attributed_graph, read_graph, read_mat, write_mat
from .snapshots import load_snapshots, snapshot_files, split_test_edges
from .streams import load_dataset

__all__ = [
    "Graph",
    "load_attributed_graph",
    "load_dataset",
    "load_snapshots",
    "read_graph",
    "read_mat",
    "snapshot_files",
    "split_test_edges",
    "write_mat",
]
