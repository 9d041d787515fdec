"""Reading datasets. NumPy, pandas, SciPy and torch are imported only by the calls that need them."""

from .graphs import Graph, load_attributed_graph, read_graph, read_mat, write_mat

__all__ = ["Graph", "load_attributed_graph", "read_graph", "read_mat", "write_mat"]
