"""The costly part of measuring the Bhattacharyya term: a softplus for each pair and unit."""

import numpy as np
from numpy import float32, int64
from numpy.typing import NDArray
from torch import Tensor

from rbm_core.backends.kernels.arrays import Floats
from rbm_core.backends.kernels.compilation import kernel
from rbm_core.backends.kernels.units import sum_softplus


def log_overlap(a: Tensor, a_others: Tensor, neighbours: Tensor) -> float:
    """As `rbm_core.model.bhattacharyya.log_overlap`."""
    total = _sum(a.numpy(), a_others.numpy(), neighbours.contiguous().numpy())
    return total / neighbours.numel()


@kernel
def _sum(a: Floats, a_others: Floats, neighbours: NDArray[int64]) -> float:
    midpoints, total = np.empty((neighbours.shape[1], a.shape[1]), float32), 0.0
    ends = np.full(len(a_others), np.nan)  # many rows are nobody's neighbour
    for i in range(len(a)):
        for place, other in enumerate(neighbours[i]):
            for j in range(a.shape[1]):
                midpoints[place, j] = (a[i, j] + a_others[other, j]) * float32(0.5)
            if np.isnan(ends[other]):
                ends[other] = sum_softplus(a_others[other : other + 1])
            total -= ends[other] / 2
        total += sum_softplus(midpoints) - len(midpoints) * sum_softplus(a[i : i + 1]) / 2
    return total
