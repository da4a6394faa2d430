"""Digits on backgrounds, by the recipe of Larochelle et al.: pixel = max(digit, patch)."""

from importlib.resources import files
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image, ImageOps
from scipy.ndimage import uniform_filter

from rbm_core.errors import InputError

SIDE = 28
# The original set leaves out flat patches. This is the least variance in it, for pixels in 0..1.
MIN_VARIANCE = 0.0165
LONGEST_EDGE = 640  # photographs are shrunk to this, since full-size patches are mostly flat
PHOTO_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm")

Pixels = NDArray[np.uint8]


def find_photos(folder: Path | None) -> list[Path]:
    """The photographs in a folder. With None, the two that scikit-learn ships."""
    if folder is None:
        shipped = Path(str(files("sklearn") / "datasets" / "images"))
        return [shipped / "china.jpg", shipped / "flower.jpg"]
    found = [
        path
        for path in sorted(folder.glob("*"))
        if path.suffix.lower() in PHOTO_SUFFIXES and not path.name.startswith(".")
    ]
    if not found:
        raise InputError(
            f"data.backgrounds.photos: {folder} is not a folder with photographs in it. "
            f"Name one that has {', '.join(PHOTO_SUFFIXES)} files."
        )
    return found


def with_backgrounds(digits: Pixels, photos: list[Path], seed: int) -> Pixels:
    """Put each digit on a patch, drawn uniformly from the photographs' patches that aren't flat."""
    greys = [_grey(photo) for photo in photos]
    counts = np.array([len(_corners(grey)) for grey in greys])
    if not counts.any():
        raise InputError(
            f"data.backgrounds.photos: no {SIDE}×{SIDE} patch of the photographs in "
            f"{photos[0].parent} has enough contrast. Add some with more detail."
        )
    # NumPy keeps the raw stream fixed across versions.
    drawn = (np.random.PCG64(seed).random_raw(len(digits)) % np.uint64(counts.sum())).astype(int)
    patches = np.empty_like(digits)
    for grey, count, first in zip(greys, counts, counts.cumsum() - counts, strict=True):
        own = (first <= drawn) & (drawn < first + count)  # the digits that drew this photograph
        if own.any():
            top, left = _corners(grey)[drawn[own] - first].T
            patches[own] = sliding_window_view(grey, (SIDE, SIDE))[top, left]
    return np.maximum(digits, patches)


def _grey(path: Path) -> Pixels:
    try:
        with Image.open(path) as stored:
            photo = ImageOps.exif_transpose(stored)
            if photo.mode.startswith("I"):  # 16 bits, which `convert` would clip
                photo = Image.fromarray((np.asarray(photo) >> 8).astype(np.uint8))
            photo = photo.convert("L")
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(
            f"data.backgrounds.photos: {path} can't be read as a picture ({error}). "
            "Save it again, or move it out of the folder."
        ) from None
    photo.thumbnail((LONGEST_EDGE, LONGEST_EDGE))
    return np.asarray(photo)


def _corners(grey: Pixels) -> NDArray[np.int64]:
    """The top left corners of the patches that are not flat."""
    values, reach = grey / 255, SIDE // 2
    variance = uniform_filter(values**2, SIDE) - uniform_filter(values, SIDE) ** 2
    return np.argwhere(variance[reach : 1 - reach, reach : 1 - reach] >= MIN_VARIANCE)
