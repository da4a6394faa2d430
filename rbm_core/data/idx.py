"""IDX, the format of the original MNIST files."""

import gzip
import math
import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

NAME = re.compile(r".*[-.]idx\d-ubyte(\.gz)?", re.IGNORECASE)
UNSIGNED_BYTES = b"\0\0\x08"


def read_idx(path: Path) -> NDArray[np.uint8]:
    content = path.read_bytes()
    # Browsers often unpack a download and keep its name, so the content decides.
    content = gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
    if len(content) < 4 or not content.startswith(UNSIGNED_BYTES):
        raise ValueError("it does not start as an IDX file of bytes does")
    shape = np.frombuffer(content, ">u4", count=content[3], offset=4).tolist()
    values = np.frombuffer(content, np.uint8, offset=4 + 4 * len(shape))
    if len(values) != math.prod(shape):
        raise ValueError(f"it declares the shape {shape}, and holds {len(values):,} values")
    return values.reshape(shape)
