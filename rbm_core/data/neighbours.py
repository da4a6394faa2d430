"""Each row's nearest rows of other classes: the pairs of the Bhattacharyya term."""

import numpy as np
from numpy.typing import NDArray

DISTANCES_PER_BLOCK = 1 << 22


def most_neighbours(labels: NDArray[np.int64]) -> int:
    """The largest k that every row can be given."""
    return len(labels) - int(np.bincount(labels).max())


def nearest_of_other_classes(
    rows: NDArray[np.float32],
    labels: NDArray[np.int64],
    candidates: NDArray[np.float32],
    candidate_labels: NDArray[np.int64],
    k: int,
) -> NDArray[np.int64]:
    """Indices into `candidates`, rows × k, nearest first by Euclidean distance.

    Ties go to the lower index, so the answer for a smaller k is a prefix of this one.
    """
    others = candidates.astype(np.float64)
    squared_norms = np.einsum("ij,ij->i", others, others)
    nearest = np.empty((len(rows), k), dtype=np.int64)
    size = max(1, DISTANCES_PER_BLOCK // len(candidates))
    for start in range(0, len(rows), size):
        block = slice(start, start + size)
        # A row's own norm is left out, since it doesn't change the order.
        distances = squared_norms - 2 * (rows[block].astype(np.float64) @ others.T)
        distances[labels[block, None] == candidate_labels] = np.inf
        limits = np.partition(distances, k - 1, axis=1)[:, k - 1]
        for offset, (distance, limit) in enumerate(zip(distances, limits, strict=True)):
            close = np.flatnonzero(distance <= limit)
            nearest[start + offset] = close[np.argsort(distance[close], kind="stable")[:k]]
    return nearest
