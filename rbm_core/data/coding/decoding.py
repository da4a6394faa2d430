"""From units back to the values that the data was stored in."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rbm_core.data.coding.encoding import Coding


def decode(
    coding: Coding, units: NDArray[Any], probabilities: NDArray[np.float32]
) -> list[NDArray[Any]]:
    """A column for each input. A threshold can't be undone, so its column stays 0/1.

    Of a column's categories, the likeliest that is on is taken, or the likeliest if none is.
    """
    encodings, columns, first = {each.position: each for each in coding.encodings}, [], 0
    for position in range(coding.inputs):
        encoding = encodings.get(position)
        own = slice(first, first := first + ((encoding and len(encoding.categories)) or 1))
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
    categories = {each.position: each.categories for each in coding.encodings}
    inputs = coding.columns or [str(position) for position in range(coding.inputs)]
    return [
        f"{name}={category}" if categories.get(position) else name
        for position, name in enumerate(inputs)
        for category in categories.get(position) or [""]
    ]
