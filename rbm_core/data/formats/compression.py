"""Reading files that may be compressed with gzip, bzip2 or xz.

The content decides, and not the extension, since browsers unpack a file and keep its name.
"""

import bz2
import gzip
import io
import lzma
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from rbm_core.data import limits

SUFFIXES = (".gz", ".bz2", ".xz")
UNPACKERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ\0": lzma.open,
    **{b"BZh%d" % level: bz2.open for level in range(1, 10)},
}
CHUNK_BYTES = 1 << 20


class _LimitedStream(io.RawIOBase):
    """A decompressing stream that raises once it has expanded past the limit in `limits`."""

    def __init__(self, path: Path, packed: IO[bytes], stream: Any) -> None:
        self._path, self._packed, self._stream, self._size = path, packed, stream, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count: int = self._stream.readinto(memoryview(buffer)[:CHUNK_BYTES])
        self._size += count
        limits.check_unpacking(self._path, self._size, self._packed.tell())
        return count


@contextmanager
def unpacked(path: Path) -> Iterator[IO[bytes]]:
    """Open a file for reading bytes, decompressing it if it is compressed."""
    with path.open("rb") as file:
        if unpack := _unpacker(file):
            with unpack(file) as stream:
                yield io.BufferedReader(_LimitedStream(path, file, stream))
        else:
            yield file


def is_packed(path: Path) -> bool:
    with path.open("rb") as file:
        return _unpacker(file) is not None


def refuse_bomb(path: Path) -> None:
    """Refuse a decompression bomb before any parsing, by unpacking the start of the file."""
    with path.open("rb") as file:
        if unpack := _unpacker(file):
            with unpack(file) as stream:
                limited, buffer = _LimitedStream(path, file, stream), bytearray(CHUNK_BYTES)
                enough = limits.SUSPECT_SIZE // limits.SUSPECT_RATIO
                while file.tell() <= enough and limited.readinto(buffer):
                    pass


def _unpacker(file: io.BufferedReader) -> Callable[[IO[bytes]], Any] | None:
    start = file.peek(8)
    return next((unpack for magic, unpack in UNPACKERS.items() if start.startswith(magic)), None)
