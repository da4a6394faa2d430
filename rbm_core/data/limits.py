"""Limits on the size of data, which readers check before they allocate.

docs/guides/data.md lists them.
"""

import math
from collections.abc import Sequence
from pathlib import Path

import psutil

from rbm_core.errors import InputError

MAX_ROWS, MAX_COLUMNS, MAX_VALUES = 50_000_000, 1_000_000, 4_000_000_000
# Real data is never both this large and this compressible, so such a file is refused.
SUSPECT_SIZE, SUSPECT_RATIO = 250_000_000, 500
COPIES = 3  # loading holds the data three times: as read, as units, and as splits
VALUES_PER_ROW = 32  # a row counts as at least this many, for its split, label and number


def check_shape(name: object, shape: Sequence[int], file_bytes: int | None = None) -> None:
    """Refuse data that is past the limits, or too large for this machine's memory.

    Args:
        name: What the message calls the data.
        shape: Its shape, with the rows first.
        file_bytes: The size of its file. If given, a tiny file that declares a huge shape is
            refused too.
    """
    rows, columns = shape[0] if shape else 1, math.prod(shape[1:])
    values, size = rows * max(columns, VALUES_PER_ROW), f"{rows:,} rows of {columns:,} values"
    if rows > MAX_ROWS or columns > MAX_COLUMNS or values > MAX_VALUES:
        raise InputError(
            f"{name} has {size}. The limits are {MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns and "
            f"{MAX_VALUES:,} values. Use a part of it."
        )
    if file_bytes is not None and is_suspect(values, file_bytes):
        raise InputError(
            f"{name} declares {size} in only {file_bytes:,} bytes, which is past the limit of "
            f"{SUSPECT_RATIO} to 1. If it is sound, save it whole and without compression."
        )
    if COPIES * values > (memory := psutil.virtual_memory().total):
        raise InputError(
            f"{name} has {size}, which need {COPIES * values / 1e9:.0f} GB or more, and this "
            f"machine has {memory / 1e9:.0f}. Use a part of it, or a larger machine."
        )


def check_unpacking(path: Path, unpacked: int, packed: int) -> None:
    """Refuse a file whose `packed` bytes expand to implausibly many."""
    if is_suspect(unpacked, packed):
        raise InputError(
            f"{path} unpacks from {packed:,} bytes to at least {unpacked:,}, which is past the "
            f"limit of {SUSPECT_RATIO} to 1. If it is sound, save it without compression."
        )


def is_suspect(size: int, packed: int) -> bool:
    return size > SUSPECT_SIZE and size > SUSPECT_RATIO * packed
