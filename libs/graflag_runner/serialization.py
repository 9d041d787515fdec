"""Whatever a method holds (tensors, frames, ranges, iterators ...) as strict JSON."""

from __future__ import annotations

import datetime
import json
import math
import os
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

try:
    import orjson
except ImportError:
    orjson = None  # type: ignore[assignment]

LARGEST = sys.float_info.max


def unwrap(value: Any) -> Any:
    """Tensors, series and their like as numpy arrays, their scalars as Python's, and anything else as it is."""
    if not hasattr(value, "__array__") or isinstance(value, type):
        return value
    import numpy

    if hasattr(value, "detach"):
        value = value.detach().cpu()
        value = value.float() if "bfloat" in str(value.dtype) else value
    if hasattr(value, "filled"):  # a masked array, whose masked cells become None
        return value.tolist()
    array = numpy.asarray(value)
    if array.dtype.kind == "f" and array.itemsize > 8:
        array = array.astype(float)
    return array if array.ndim else array.item()


def is_array(value: Any) -> bool:
    """Whether an unwrapped value becomes a JSON array."""
    return isinstance(value, Iterable) and not isinstance(value, (str, bytes, Mapping, type))


def ordered(values: Any) -> Any:
    if not isinstance(values, (set, frozenset)):
        return values
    with suppress(TypeError):
        return sorted(values)
    return sorted(values, key=repr)


def plain(value: Any, keep_rank: bool = False) -> Any:
    """`value` in JSON's own types. NaN becomes None; so do infinities, or with `keep_rank` the largest floats."""
    if isinstance(value, float):
        if math.isfinite(value):
            return float(value)
        return math.copysign(LARGEST, value) if keep_rank and math.isinf(value) else None
    if value is None or isinstance(value, (str, int)):
        return value
    unwrapped = unwrap(value)
    if hasattr(value, "__array__") and not isinstance(value, type):
        return plain(unwrapped.tolist() if hasattr(unwrapped, "tolist") else unwrapped, keep_rank)
    if isinstance(value, Mapping):
        return {_key(key): plain(item) for key, item in value.items()}
    if is_array(value):
        return [plain(item, keep_rank) for item in ordered(value)]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, datetime.date):
        return value.isoformat()
    raise TypeError(f"a value of type {type(value).__name__} cannot be written as JSON: pass a number, text or a list")


def _key(key: Any) -> str:
    key = plain(key)
    return key if isinstance(key, str) else json.dumps(key)


def encode(value: Any) -> bytes:
    return json.dumps(plain(value), separators=(",", ":")).encode()


def encode_block(block: Any) -> bytes:
    """The elements of a list or a numpy array, comma-separated: `encode` without the brackets, but much faster."""
    if orjson:
        with suppress(TypeError):  # integers past 64 bits and keys that are not text are left to `encode`
            options = 0 if isinstance(block, list) else orjson.OPT_SERIALIZE_NUMPY
            return orjson.dumps(block, default=plain, option=options)[1:-1]
    with suppress(TypeError, ValueError):
        values = block if isinstance(block, list) else block.tolist()
        return json.dumps(values, separators=(",", ":"), allow_nan=False, default=plain).encode()[1:-1]
    return encode(block)[1:-1]
