"""Linear systems given only as products."""

from collections.abc import Callable

import torch
from torch import Tensor


def conjugate_gradients(
    apply: Callable[[Tensor], Tensor], target: Tensor, start: Tensor, steps: int = 1000, tolerance: float = 0.0
) -> Tensor:
    """Solves `apply(x) = target` for each column, where `apply` is symmetric and positive semi-definite.

    A column is done when its residual is within `tolerance` of its target's size, or within rounding.
    """
    x = start.clone(memory_format=torch.contiguous_format)
    residual = (target - apply(x)).contiguous()
    direction, size = residual.clone(), residual.square().sum(0)
    enough = max(tolerance, 10 * torch.finfo(x.dtype).eps) ** 2 * target.square().sum(0).maximum(size)
    for _ in range(steps):
        going = size > enough
        if not going.any():
            break
        image = apply(direction)
        curvature = (direction * image).sum(0)
        stride = torch.where(going & (curvature > 0), size / curvature, 0)
        x.addcmul_(direction, stride)
        residual.addcmul_(image, stride, value=-1)
        before, size = size, residual.square().sum(0)
        torch.addcmul(residual, direction, torch.where(going, size / before, 0), out=direction)
    return x
