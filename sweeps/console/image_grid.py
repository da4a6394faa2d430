"""Drawing rows of pixels as a grid of images."""

import io
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from rbm_core.data.coding.encoding import Coding

SMALLEST_GUESSED_SIDE = 8
TILE_PIXELS, GAP_PIXELS = 56, 3
GAP_GREY = 200


def image_shape(
    coding: Coding, smallest_side: int = SMALLEST_GUESSED_SIDE
) -> tuple[int, int] | None:
    """Return the height and width of a row as an image, or None if the rows are not images.

    This is the data's own shape, if that has two dimensions. Otherwise a square of at least
    `smallest_side` is guessed, unless the columns differ in more than the digits of their names,
    or have encodings of their own.
    """
    shape = [size for size in coding.shape or () if size > 1]
    if len(shape) == 2:
        return shape[0], shape[1]
    side = math.isqrt(coding.units)
    stems = {"".join(c for c in name if not c.isdigit()) for name in coding.columns or ()}
    is_square = side**2 == coding.units and side >= smallest_side
    return (side, side) if is_square and len(stems) <= 1 and not coding.encodings else None


def grid_png(rows: NDArray[Any], shape: tuple[int, int], columns: int | None = None) -> bytes:
    """Return a PNG with a tile for each row, in which 0 is black and 1 is white.

    Args:
        rows: A row of values in 0..1 for each image.
        shape: The height and width of one image.
        columns: Tiles across. By default the grid is about square.
    """
    columns = columns or math.ceil(math.sqrt(len(rows)))
    zoom = max(1, TILE_PIXELS // max(shape))
    height, width = (zoom * size + GAP_PIXELS for size in shape)
    size = math.ceil(len(rows) / columns) * height + GAP_PIXELS, columns * width + GAP_PIXELS
    grid = np.full(size, GAP_GREY, np.uint8)
    for number, row in enumerate(rows):
        down, across = divmod(number, columns)
        top, left = GAP_PIXELS + down * height, GAP_PIXELS + across * width
        tile = np.kron((255.0 * row).round().reshape(shape), np.ones((zoom, zoom)))
        grid[top : top + tile.shape[0], left : left + tile.shape[1]] = tile
    png = io.BytesIO()
    Image.fromarray(grid).save(png, "png")
    return png.getvalue()
