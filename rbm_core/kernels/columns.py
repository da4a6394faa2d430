"""Loops over units × chains. With a chain in each column, a sum over units vectorises."""

import numpy as np
from numpy import float32, float64, uint64
from numpy.typing import NDArray

from rbm_core.kernels.arrays import Floats
from rbm_core.kernels.compilation import kernel
from rbm_core.kernels.elementwise import sigmoid, uniform

# Each term multiplies a running product by ½ to 2, so this many stay well inside float64.
TERMS_PER_LOG = 512


@kernel
def add_bias_term(states: Floats, bias: Floats, scale: float, total: NDArray[float64]) -> None:
    for i in range(states.shape[0]):
        factor = scale * float64(bias[i])
        for m in range(states.shape[1]):
            total[m] += factor * states[i, m]


@kernel
def add_softplus_change(before: Floats, after: Floats, total: NDArray[float64]) -> None:
    """softplus(a) = max(a, 0) − log σ(|a|), and a sum of logs is the log of one product."""
    units, count = before.shape
    for first in range(0, units, TERMS_PER_LOG):
        product = np.ones(count)
        for j in range(first, min(first + TERMS_PER_LOG, units)):
            for m in range(count):
                old, new = before[j, m], after[j, m]
                product[m] *= sigmoid(abs(old)) / sigmoid(abs(new))
                total[m] += max(new, float32(0)) - max(old, float32(0))
        for m in range(count):
            total[m] += np.log(product[m])


@kernel
def sample_columns(inputs: Floats, key: uint64) -> None:
    units, count = inputs.shape
    for j in range(units):
        for m in range(count):
            inputs[j, m] = float32(uniform(key, m * units + j) < sigmoid(inputs[j, m]))
