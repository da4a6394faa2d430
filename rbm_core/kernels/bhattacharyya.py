"""The costly part of measuring the Bhattacharyya term: a softplus for each pair and unit."""

import numpy as np
from numpy import float32, int64
from numpy.typing import NDArray
from torch import Tensor

from rbm_core.kernels.arrays import Floats
from rbm_core.kernels.columns import TERMS_PER_LOG
from rbm_core.kernels.compilation import kernel
from rbm_core.kernels.elementwise import sigmoid


def midpoint_softplus(a: Tensor, a_others: Tensor, neighbours: Tensor) -> float:
    """As `rbm_core.bhattacharyya.midpoint_softplus`."""
    total = _sum(a.numpy(), a_others.numpy(), neighbours.contiguous().numpy())
    return total / neighbours.numel()


@kernel
def _sum(a: Floats, a_others: Floats, neighbours: NDArray[int64]) -> float:
    """softplus(a) = max(a, 0) − log σ(|a|), and a sum of logs is the log of one product."""
    units = a.shape[1]
    total, product, terms = np.zeros(units), np.ones(units), 0
    for i in range(len(a)):
        for other in neighbours[i]:
            for j in range(units):
                midpoint = (a[i, j] + a_others[other, j]) * float32(0.5)
                total[j] += max(midpoint, float32(0))
                product[j] *= sigmoid(abs(midpoint))
            terms += 1
            if terms % TERMS_PER_LOG == 0 or terms == neighbours.size:
                for j in range(units):
                    total[j] -= np.log(product[j])
                    product[j] = 1
    return float(total.sum())
