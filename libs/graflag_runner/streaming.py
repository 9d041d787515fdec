"""Arrays of any length, written a block at a time."""

from __future__ import annotations

from itertools import chain, islice
from pathlib import Path
from typing import Any, Callable, Iterable, Iterator, Mapping

from .files import open_atomic
from .serialization import encode, encode_block, is_array, ordered, unwrap

BLOCK = 1 << 16  # values
_LONG_ROW = 256  # a numpy row of this many values is worth a block of its own


class StreamableArray:
    """Values that are produced while they are written, and so can be read once."""

    def __init__(self, generator: Iterable[Any]) -> None:
        self.generator = generator
        self._consumed = False

    def __iter__(self) -> Iterator[Any]:
        if self._consumed:
            raise RuntimeError("this StreamableArray has been written already: make a new one to write it again")
        self._consumed = True
        return iter(self.generator)


def _is_numeric(value: Any) -> bool:
    return hasattr(value, "dtype") and value.dtype.kind in "biuf"


def _native(array: Any) -> Any:
    """Contiguous, with floats as doubles, so that the text and the binary copy hold the very same numbers."""
    return array.astype(float if array.dtype.kind == "f" else array.dtype.newbyteorder("="), order="C", copy=False)


def blocks(values: Any) -> Iterator[Any]:
    """Successive runs of an unwrapped array's elements, each a list or a numeric numpy array."""
    if _is_numeric(values):
        step = max(1, BLOCK * len(values) // max(1, values.size))
        for start in range(0, len(values), step):
            yield _native(values[start : start + step])
        return
    items = iter(ordered(values))
    for first in items:
        if is_array(unwrap(first)) or isinstance(first, Mapping):
            yield from _row_blocks(chain([first], items))
        else:
            yield [first, *islice(items, BLOCK - 1)]


def _row_blocks(rows: Iterator[Any]) -> Iterator[Any]:
    # A row is copied or written before the next is asked for: generators often refill one buffer.
    pending: list[Any] = []
    size = 0
    for row in rows:
        if type(row) not in (list, tuple):
            row = unwrap(row)
            if _is_numeric(row) and row.size >= _LONG_ROW:
                yield from filter(len, (pending, _native(row)[None]))
                pending, size = [], 0
                continue
            if not is_array(row):
                pending.append(dict(row) if isinstance(row, Mapping) else row)
                continue
            row = row.tolist() if hasattr(row, "tolist") else ordered(row)
        pending.append(tuple(row))
        size += len(pending[-1]) + 1
        if size >= BLOCK:
            yield pending
            pending, size = [], 0
    if pending:
        yield pending


def encode_value(value: Any, inspect: Callable[[Any], Any] | None = None) -> Iterator[bytes]:
    """The JSON text of `value`, in pieces. Each block of an array passes through `inspect` first."""
    value = unwrap(value)
    if not is_array(value):
        yield encode(value)
        return
    yield b"["
    for number, block in enumerate(blocks(value)):
        if number:
            yield b","
        yield encode_block(inspect(block) if inspect else block)
    yield b"]"


def stream_write_json(data: Mapping[str, Any], output_path: str | Path, streamable_keys: Any = None) -> None:
    """Write a dict as JSON without holding its arrays' text in memory. `streamable_keys` has no effect."""
    with open_atomic(output_path) as file:
        file.write(b"{")
        for number, (key, value) in enumerate(data.items()):
            file.write((b",\n" if number else b"\n") + encode(str(key)) + b":")
            file.writelines(encode_value(value))
        file.write(b"\n}\n")
