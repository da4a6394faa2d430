"""Rows as a grid of images."""

import io
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from rbm_core.data.coding.encoding import Coding

SMALLEST_GUESSED_SIDE = 8
TILE_PIXELS, GAP_PIXELS = 56, 3


def image_shape(
    coding: Coding, smallest_side: int = SMALLEST_GUESSED_SIDE
) -> tuple[int, int] | None:
    """The stored shape, or else a square, unless the columns' names say that they are no pixels."""
    if len(shape := [size for size in coding.shape or () if size > 1]) == 2:
        return shape[0], shape[1]
    side = math.isqrt(coding.units)
    stems = {"".join(c for c in name if not c.isdigit()) for name in coding.columns or ()}
    is_square = side**2 == coding.units and side >= smallest_side
    return (side, side) if is_square and len(stems) <= 1 and not coding.encodings else None


def grid_png(rows: NDArray[Any], shape: tuple[int, int], columns: int | None = None) -> bytes:
    """0 is black, and 1 white."""
    columns, zoom = columns or math.ceil(math.sqrt(len(rows))), max(1, TILE_PIXELS // max(shape))
    height, width = (zoom * size + GAP_PIXELS for size in shape)
    size = math.ceil(len(rows) / columns) * height + GAP_PIXELS, columns * width + GAP_PIXELS
    sheet = np.full(size, 200, np.uint8)
    for number, row in enumerate(rows):
        top, left = GAP_PIXELS + number // columns * height, GAP_PIXELS + number % columns * width
        tile = np.kron((255.0 * row).round().reshape(shape), np.ones((zoom, zoom)))
        sheet[top : top + len(tile), left : left + tile.shape[1]] = tile
    Image.fromarray(sheet).save(buffer := io.BytesIO(), "png")
    return buffer.getvalue()
