"""Scores that compare two equally large sets of binary rows."""

import numpy as np
from numpy.typing import NDArray

from rbm_core.system.blocks import RowArray

Floats = NDArray[np.float32]


def binarised(rows: RowArray, random: np.random.Generator) -> Floats:
    """Draw grey values as 0 or 1. Each set needs draws of its own, or it would have false twins."""
    return np.asarray(random.random(rows.shape, np.float32) < rows, np.float32)


def rmse(first: Floats, second: Floats) -> float:
    return float(np.sqrt(np.mean(np.square(first - second))))


def pair_covariances(x: Floats) -> Floats:
    """⟨xᵢxⱼ⟩ − ⟨xᵢ⟩⟨xⱼ⟩ for each i < j."""
    centred = x - x.mean(0)
    return np.asarray((centred.T @ centred / len(x))[~np.tri(x.shape[1], dtype=bool)])


def regression(values: Floats, on: Floats) -> tuple[float, float]:
    """Pearson's r and the slope. Both are 0 if either side is constant."""
    y, x = values - values.mean(dtype=float), on - on.mean(dtype=float)
    if not (y.any() and x.any()):
        return 0.0, 0.0
    return float(x @ y / np.sqrt((x @ x) * (y @ y))), float(x @ y / (x @ x))


def spectrum(x: Floats) -> Floats:
    """The singular values of the centred rows over √rows: the spread along each component."""
    centred = (x - x.mean(0)).astype(float)
    products = centred @ centred.T if len(x) < x.shape[1] else centred.T @ centred
    return np.asarray(np.sqrt(np.linalg.eigvalsh(products).clip(0) / len(x)), np.float32)


def hamming(x: Floats, y: Floats) -> Floats:
    """The number of units in which each row of x differs from each row of y."""
    return np.asarray(x.sum(1)[:, None] + y.sum(1) - 2 * x @ y.T)


def nearest(x: Floats, others: Floats | None = None) -> Floats:
    """The Hamming distance from each row to the nearest of `others`, or to another of its own."""
    distances = hamming(x, x if others is None else others)
    if others is None:
        np.fill_diagonal(distances, np.inf)
    return np.asarray(distances.min(1))


def adversarial_accuracy(x: Floats, others: Floats) -> float:
    """The share of rows whose nearest neighbour is of their own set. A tie counts as half.

    This is one half of the AATS of Yale et al. It is 0.5 if the sets can't be told apart.
    """
    return float(np.mean(1 + np.sign(nearest(x, others) - nearest(x))) / 2)
