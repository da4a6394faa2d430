"""Large sets of rows are held as bytes if they are 0/1, and worked on a block at a time."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

CELLS_PER_BLOCK = 1 << 24

RowArray = NDArray[Any]
"""Rows × units in 0..1: float32, or uint8 for 0/1 rows that are more than one block."""


def row_blocks(shape: Sequence[int], width: int = 0) -> list[slice]:
    """Slices that cut an array of this shape into blocks of rows of a bounded size.

    Give `width` if each row is about to be turned into a wider one, such as a hidden layer.
    """
    size = max(1, CELLS_PER_BLOCK // max(1, shape[1], width))
    return [slice(start, start + size) for start in range(0, shape[0], size)]
