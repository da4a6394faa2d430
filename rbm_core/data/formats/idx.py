"""IDX, the format of the original MNIST files."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rbm_core.data.formats.arrays import Header, read_values
from rbm_core.data.formats.compression import unpacked

NAME = re.compile(r".*[-.]idx\d?(-[a-z]+)?", re.IGNORECASE)
TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def is_idx(start: bytes) -> bool:
    return len(start) >= 4 and start[:2] == b"\0\0" and start[2] in TYPES and 0 < start[3] < 9


def read_idx(path: Path) -> NDArray[Any]:
    """Read an IDX file, compressed or not. Raises `ValueError` if it is malformed."""
    with unpacked(path) as stream:
        start = stream.read(4)  # two zeros, the type of the values, and the number of axes
        if not is_idx(start):
            raise ValueError("it does not start as an IDX file does")
        shape = np.frombuffer(stream.read(4 * start[3]), ">u4", count=start[3]).tolist()
        values = read_values(path, stream, Header(shape, False, np.dtype(TYPES[start[2]])))
        if stream.read(1):
            raise ValueError(f"it declares the shape {shape}, and holds more values")
    return values
