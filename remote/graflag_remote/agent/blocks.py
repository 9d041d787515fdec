"""The half of a block diff that needs only the standard library: hashing blocks, and assembling a file from them."""

from __future__ import annotations

import hashlib
import struct
import zlib
from pathlib import Path
from typing import IO, Callable, Iterable, Iterator, Optional, Sequence, Tuple

from .request import Refused

PART = 1 << 20
DIFF_FROM = 1 << 15  # a smaller file is sent sooner than it is compared
HEAD = struct.Struct("<QI32s")  # the file's size, the block size, and the file's sha256 if it was asked for
BLOCK = struct.Struct("<I12s")  # Adler-32, which can be rolled along a file, and the strong hash

Range = Tuple[int, int]  # offset, length
Step = Tuple[Optional[int], int]  # an offset in the old version, or None for new bytes; length


def strong(block: bytes) -> bytes:
    return hashlib.sha256(block).digest()[:12]


def signature(file: IO[bytes], size: int, whole: bool = False) -> bytes:
    """`HEAD`, then a `BLOCK` for each full block. A block is about twice the square root of `size`."""
    length = 1 << max(10, size.bit_length() // 2 + 1)
    digest, blocks, seen = hashlib.sha256(), [], 0
    while block := file.read(length):
        seen += len(block)
        if whole:
            digest.update(block)
        if len(block) < length:
            break
        blocks.append(BLOCK.pack(zlib.adler32(block), strong(block)))
    return HEAD.pack(seen, length, digest.digest()) + b"".join(blocks)


def read_ranges(path: Path, ranges: Iterable[Range]) -> bytes:
    with path.open("rb") as file:
        pieces = []
        for offset, length in ranges:
            file.seek(offset)
            pieces.append(file.read(length))
    return b"".join(pieces)


def pack(data: bytes, compress: bool) -> bytes:
    """The bytes for the wire, compressed if a sample shows that it pays."""
    sample = data[len(data) // 2 :][:4096]
    if compress and len(zlib.compress(sample, 1)) < 0.7 * len(sample):
        return b"z" + zlib.compress(data, 1)
    return b"=" + data


def unpack(packed: bytes) -> bytes:
    try:
        return zlib.decompressobj().decompress(packed[1:], 64 * PART) if packed[:1] == b"z" else packed[1:]
    except zlib.error:
        raise Damaged from None


class Damaged(Refused):
    def __init__(self) -> None:
        super().__init__("it changed while it was being transferred; try again")


class Assembler:
    """Follows a recipe: copies from the old version, and takes the new bytes as they are fed to it."""

    def __init__(self, recipe: Sequence[Step], old: IO[bytes] | None, write: Callable[[bytes], object]) -> None:
        if any(length <= 0 or (offset is not None and not 0 <= offset < 1 << 62) for offset, length in recipe):
            raise Damaged
        self._old, self._write = old, write
        self._gaps = self._follow(recipe)
        self._wanted = 0

    def _follow(self, recipe: Sequence[Step]) -> Iterator[int]:
        """Pauses with the length of each stretch of new bytes."""
        for offset, length in recipe:
            if offset is None:
                yield length
                continue
            if self._old is None:
                raise Damaged
            self._old.seek(offset)
            while length:
                if not (data := self._old.read(min(length, PART))):
                    raise Damaged
                self._write(data)
                length -= len(data)

    def feed(self, data: bytes) -> None:
        start = 0
        while start < len(data):
            self._wanted = self._wanted or next(self._gaps, 0)
            if not self._wanted:
                raise Damaged
            piece = data[start : start + self._wanted]
            self._write(piece)
            start += len(piece)
            self._wanted -= len(piece)

    def finish(self) -> None:
        if self._wanted or next(self._gaps, 0):
            raise Damaged
