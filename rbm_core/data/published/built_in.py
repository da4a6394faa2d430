"""The built-in sources, by the names that `data.source` takes."""

from collections.abc import Callable
from itertools import product

import numpy as np

from rbm_core.data.published import mnist
from rbm_core.data.source import Reading, Source


def digits() -> Source:
    """The 1,797 handwritten 8×8 digits of Alpaydin and Kaynak (UCI) that scikit-learn ships."""
    from sklearn.datasets import load_digits  # slow to import

    values, labels = load_digits(return_X_y=True)
    return Source(
        "digits",
        values.astype(np.float32),
        shape=(8, 8),
        labels=labels.astype(np.str_),
        known_range=(0, 16),
    )


def bars_and_stripes() -> Source:
    """The 30 distinct 4×4 images whose rows, or whose columns, are each all on or all off."""
    bars = np.array([np.tile(line, (4, 1)) for line in product((0, 1), repeat=4)])
    images = np.unique(np.concatenate([bars, bars.transpose(0, 2, 1)]).reshape(-1, 16), axis=0)
    return Source(
        "bars_and_stripes", images.astype(np.float32), shape=(4, 4), is_whole_distribution=True
    )


def shifter() -> Source:
    """768 rows: an 8-bit pattern, a code, and the pattern rotated left, not at all, or right."""
    rotations = {(0, 0, 1): -1, (0, 1, 0): 0, (1, 0, 0): 1}
    rows = [
        [*pattern, *code, *np.roll(pattern, rotation)]
        for pattern in product((0, 1), repeat=8)
        for code, rotation in rotations.items()
    ]
    return Source("shifter", np.array(rows, dtype=np.float32), is_whole_distribution=True)


BUILT_IN: dict[str, Callable[[Reading], Source]] = {
    "digits": lambda _: digits(),
    "bars_and_stripes": lambda _: bars_and_stripes(),
    "shifter": lambda _: shifter(),
    "mnist": mnist.mnist,
    "fashion_mnist": mnist.fashion_mnist,
    "mnist_background": mnist.mnist_background,
}
