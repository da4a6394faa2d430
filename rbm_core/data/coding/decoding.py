"""From units back to the values that the data was stored in."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rbm_core.data.coding.encoding import Coding


def decode(
    coding: Coding, units: NDArray[Any], probabilities: NDArray[np.float32]
) -> list[NDArray[Any]]:
    """Turn rows of units into one column of stored values for each input.

    A threshold can't be undone, so its column stays 0/1. A one-hot input gets the likeliest of the
    categories that are on, or the likeliest of all if none is.

    Args:
        coding: The coding of the model's data.
        units: Rows × units, either 0/1 integers or floats in 0..1.
        probabilities: P(unit = 1) for the same rows.
    """
    encodings, columns, first = {each.position: each for each in coding.encodings}, [], 0
    for position in range(coding.inputs):
        encoding = encodings.get(position)
        width = len(encoding.categories) if encoding and encoding.categories else 1
        own = slice(first, first + width)
        first += width
        if encoding and encoding.kind == "one_hot":
            columns.append(
                np.array(encoding.categories)[(units[:, own] + probabilities[:, own]).argmax(1)]
            )
            continue
        low, high = coding.range
        if encoding:
            low, high = (encoding.low, encoding.high) if encoding.kind == "scale" else (0, 1)
        if units.dtype.kind == "f":
            columns.append((low + (high - low) * units[:, own.start]).astype(np.float32))
        else:
            is_whole = low % 1 == high % 1 == 0
            columns.append(
                np.array([low, high], np.int64 if is_whole else np.float32)[units[:, own.start]]
            )
    return columns


def unit_names(coding: Coding) -> list[str]:
    """A name for each unit: its column's, or `column=category` for a one-hot unit."""
    categories = {each.position: each.categories for each in coding.encodings}
    inputs = coding.columns or [str(position) for position in range(coding.inputs)]
    return [
        f"{name}={category}" if categories.get(position) else name
        for position, name in enumerate(inputs)
        for category in categories.get(position) or [""]
    ]
