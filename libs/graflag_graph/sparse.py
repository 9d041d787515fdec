"""Matrices that are never formed densely: constant sparse ones and low-rank products."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

# Above this share of non-zero entries a dense product is the faster one.
SPARSE_BELOW = 0.15


def spans(starts: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
    """The ranges `start .. start + length` end to end: which range each item is from, and the item."""
    owner = torch.repeat_interleave(lengths)
    shift = starts - (lengths.cumsum(0) - lengths)
    return owner, torch.arange(len(owner), device=owner.device) + shift[owner]


def pointers(lengths: Tensor) -> Tensor:
    """Where each row starts, and where the last one ends."""
    return functional.pad(lengths.cumsum(0), (1, 0))


@dataclass(eq=False)
class Sparse:
    """A constant matrix in compressed rows. `matrix @ dense` is differentiable in `dense`."""

    ptr: Tensor
    col: Tensor
    value: Tensor
    width: int

    @classmethod
    def of(cls, row: Tensor, col: Tensor, value: Tensor, shape: tuple[int, ...]) -> "Sparse":
        """From coordinates in any order; repeated ones add up."""
        height, width = shape
        keys, slot = torch.unique(row * width + col, return_inverse=True)
        total = value.new_zeros(len(keys)).index_add_(0, slot, value)
        return cls(pointers(torch.bincount(keys // width, minlength=height)), keys % width, total, width)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.ptr) - 1, self.width

    @property
    def row(self) -> Tensor:
        return torch.repeat_interleave(self.ptr.diff())

    @cached_property
    def T(self) -> "Sparse":
        order = torch.argsort(self.col, stable=True)
        ptr = pointers(torch.bincount(self.col, minlength=self.width))
        return Sparse(ptr, self.row[order], self.value[order], self.shape[0])

    @cached_property
    def by_column(self) -> Tensor:
        """Where each entry of the transpose is stored here."""
        return torch.argsort(self.col, stable=True)

    def holding(self, values: Tensor) -> "Sparse":
        """The same pattern with other values, reusing the sort behind the transpose."""
        matrix = Sparse(self.ptr, self.col, values, self.width)
        matrix.T = Sparse(self.T.ptr, self.T.col, values[self.by_column], self.shape[0])
        return matrix

    @cached_property
    def squared_norms(self) -> Tensor:
        return self.row_sums(self.value.square())

    def row_sums(self, values: Tensor) -> Tensor:
        """Each row's sum of `values`, which holds one number per stored entry."""
        return values.new_zeros(self.shape[0]).index_add(0, self.row, values)

    def to(self, dtype: torch.dtype) -> "Sparse":
        return Sparse(self.ptr, self.col, self.value.to(dtype), self.width)

    def __getitem__(self, rows: Tensor) -> "Sparse":
        lengths = self.ptr[rows + 1] - self.ptr[rows]
        _, entries = spans(self.ptr[rows], lengths)
        return Sparse(pointers(lengths), self.col[entries], self.value[entries], self.width)

    def __matmul__(self, other: Tensor) -> Tensor:
        return _Product.apply(self, other)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, matrix: Sparse, other: Tensor) -> Tensor:
        ctx.matrix = matrix
        # A weighted bag of rows is a sparse product, and its kernel is several times faster than torch.sparse's.
        return functional.embedding_bag(
            matrix.col,
            other.detach().contiguous(),
            matrix.ptr,
            mode="sum",
            per_sample_weights=matrix.value,
            include_last_offset=True,
        )

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor]:
        return None, ctx.matrix.T @ grad


@dataclass(eq=False)
class LowRank:
    """The matrix `left @ right.T`."""

    left: Tensor
    right: Tensor

    @classmethod
    def affine(cls, h: Tensor, weight: Tensor, bias: Tensor) -> "LowRank":
        """A linear layer's output; the bias meets a column of ones."""
        return cls(functional.pad(h, (0, 1), value=1.0), torch.cat([weight, bias[:, None]], 1))

    def __getitem__(self, rows: Tensor | slice) -> "LowRank":
        return LowRank(self.left[rows], self.right)

    def __matmul__(self, other: Tensor) -> Tensor:
        return self.left @ (self.right.T @ other)


Constant = Tensor | Sparse


@dataclass(eq=False)
class Gathered:
    """Some rows of a matrix, each times a number. A product takes each distinct row once."""

    matrix: Constant
    rows: Tensor
    scale: Tensor

    def __matmul__(self, other: Tensor) -> Tensor:
        return (self.matrix @ other).index_select(0, self.rows) * self.scale[:, None]


Matrix = Constant | LowRank | Gathered


def dense(matrix: Matrix) -> Tensor:
    if isinstance(matrix, LowRank):
        return matrix.left @ matrix.right.T
    if isinstance(matrix, Gathered):
        return dense(matrix.matrix[matrix.rows]) * matrix.scale[:, None]
    if isinstance(matrix, Sparse):
        return matrix.value.new_zeros(matrix.shape).index_put_((matrix.row, matrix.col), matrix.value)
    return matrix


def compact(x: Tensor) -> Constant:
    """`x` in whichever form multiplies faster."""
    if x.count_nonzero() > SPARSE_BELOW * x.numel():
        return x
    row, col = x.nonzero(as_tuple=True)
    return Sparse(pointers(torch.bincount(row, minlength=len(x))), col, x[row, col], x.shape[1])
