"""The RBF kernel, in two steps, so that one distance matrix serves every γ."""

import numpy as np
from numpy.typing import NDArray

from rbm_core.classifiers.hyperparameters import Floats

ROWS_PER_BLOCK = 512


def blocks(rows: int) -> list[slice]:
    return [slice(start, start + ROWS_PER_BLOCK) for start in range(0, rows, ROWS_PER_BLOCK)]


def squared_distances(rows: Floats, others: Floats) -> Floats:
    distances = rows @ others.T
    own, theirs = np.einsum("ij,ij->i", rows, rows), np.einsum("ij,ij->i", others, others)
    for block in blocks(len(rows)):
        distances[block] = np.maximum(own[block, None] + theirs - 2 * distances[block], 0)
    return distances


def kernel(
    distances: Floats, gamma: float, out: NDArray[np.float64] | None = None
) -> NDArray[np.float64]:
    """exp(−γ d) for squared distances d, written into `out` if it is given."""
    out = np.empty(distances.shape) if out is None else out
    for block in blocks(len(distances)):
        out[block] = np.exp(np.float32(-gamma) * distances[block])
    return out
