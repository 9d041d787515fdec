"""Counts of small subgraphs, from sparse products taken a block of rows at a time."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

BLOCK_ENTRIES = 1 << 21


def blocks(costs: np.ndarray) -> Iterator[slice]:
    """Runs of rows whose costs add up to about BLOCK_ENTRIES."""
    cuts = np.flatnonzero(np.diff(np.cumsum(costs) // BLOCK_ENTRIES)) + 1
    return (slice(start, stop) for start, stop in pairwise([0, *cuts, len(costs)]))


def pattern(row: np.ndarray, col: np.ndarray, n: int) -> csr_array:
    """The 0/1 matrix with these entries."""
    matrix = csr_array((np.ones(len(row), np.int64), (row, col)), shape=(n, n))
    matrix.data[:] = 1
    return matrix


def shared_columns(matrix: csr_array, *rows: np.ndarray) -> Iterator[tuple[slice, csr_array]]:
    """For each tuple (rows[0][i], rows[1][i], ...), the columns that all those rows of a 0/1 matrix have."""
    lengths = np.diff(matrix.indptr)
    for block in blocks(np.sum([lengths[chosen] for chosen in rows], axis=0)):
        shared = matrix[rows[0][block]]
        for chosen in rows[1:]:
            shared = shared.multiply(matrix[chosen[block]])
        yield block, shared


def common_neighbours(matrix: csr_array) -> np.ndarray:
    """For each entry (i, j) of a 0/1 matrix, how many columns rows i and j share."""
    counts = []
    transposed = matrix.T.tocsr()
    for block in blocks(matrix @ np.diff(transposed.indptr)):
        rows = matrix[block]
        masked = rows + (rows @ transposed).multiply(rows)
        masked.sort_indices()
        counts.append(masked.data - 1)
    return np.concatenate(counts)


def _cliques(a: csr_array, degree: np.ndarray) -> np.ndarray:
    """Each node's 4-cliques. With edges pointing to the end of higher degree, each is found once and rows are short."""
    n = len(degree)
    row, col = a.nonzero()
    upward = degree[row] * n + row < degree[col] * n + col
    u, v = row[upward], col[upward]
    up, counts = pattern(u, v, n), np.zeros(n)
    for block, thirds in shared_columns(up, u, v):
        edge, w = thirds.nonzero()
        corners = u[block][edge], v[block][edge], w
        for part, fourths in shared_columns(up, *corners):
            counts += fourths.sum(0)
            for corner in corners:
                counts += np.bincount(corner[part], np.diff(fourths.indptr), n)
    return counts


def orbit_counts(edge_index: np.ndarray, n: int) -> np.ndarray:
    """How often each node is at each place in each connected induced subgraph of 2 to 4 nodes.

    Edges count as undirected and self-loops not at all. The 15 columns are in the graph atlas's order, then by the
    node's degree in the subgraph: edge, 2-path (2), triangle, star (2), 3-path (2), paw (3), 4-cycle, diamond (2),
    4-clique.
    """
    source, target = edge_index[:, edge_index[0] != edge_index[1]]
    a = pattern(np.concatenate([source, target]), np.concatenate([target, source]), n)
    degree = np.diff(a.indptr).astype(np.int64)
    d = degree.astype(np.float64)
    on_edge = csr_array((common_neighbours(a).astype(np.float64), a.indices, a.indptr), shape=(n, n))
    triangle = on_edge.sum(1) / 2

    # First as subgraphs that may have more edges among their nodes.
    cycle, diamond_tip = np.zeros(n), np.zeros(n)
    for block in blocks(a @ degree):
        walks = a[block] @ a
        cycle[block] = (walks.power(2).sum(1) - walks.sum(1) - d[block] * (d[block] - 1)) / 2
        diamond_tip[block] = (a[block] @ on_edge).multiply(a[block]).sum(1) / 2 - triangle[block]
    diamond_side = on_edge.power(2).sum(1) / 2 - triangle
    onward = a @ (d - 1)
    paw_tail, paw_side, paw_hub = a @ triangle - 2 * triangle, on_edge @ (d - 2), triangle * (d - 2)
    path_end = a @ onward - d * (d - 1) - 2 * triangle
    path_inner = (d - 1) * onward - 2 * triangle
    star_leaf, star_hub = a @ ((d - 1) * (d - 2) / 2), d * (d - 1) * (d - 2) / 6

    # Then less the copies that lie inside each denser one.
    clique = _cliques(a, degree)
    diamond_tip -= 3 * clique
    diamond_side -= 3 * clique
    cycle -= diamond_tip + diamond_side + 3 * clique
    paw_tail -= 2 * diamond_tip + 3 * clique
    paw_side -= 2 * diamond_tip + 2 * diamond_side + 6 * clique
    paw_hub -= 2 * diamond_side + 3 * clique
    path_end -= 2 * cycle + 2 * paw_tail + paw_side + 4 * diamond_tip + 2 * diamond_side + 6 * clique
    path_inner -= 2 * cycle + paw_side + 2 * paw_hub + 2 * diamond_tip + 4 * diamond_side + 6 * clique
    star_leaf -= paw_tail + paw_side + 2 * diamond_tip + diamond_side + 3 * clique
    star_hub -= paw_hub + diamond_side + clique
    small = [d, onward - 2 * triangle, d * (d - 1) / 2 - triangle, triangle]
    trees = [star_leaf, star_hub, path_end, path_inner]
    return np.stack([*small, *trees, paw_tail, paw_side, paw_hub, cycle, diamond_tip, diamond_side, clique], 1)
