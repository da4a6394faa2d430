"""Loops over a block of rows × units. They are flat, so that narrow layers vectorise too.

`first` is the block's first row within the rows that share `key`, so that a thread which has only
some of them draws the same numbers.
"""

import numpy as np
from numpy import float32, float64, uint64

from rbm_core.backends.kernels.arrays import Floats, flattened
from rbm_core.backends.kernels.compilation import routine, summing_routine
from rbm_core.backends.kernels.elementwise import exp, sigmoid, uniform

TERMS_PER_LOG = 1000  # each at most doubles a product, which must stay within float64


@routine
def sample(inputs: Floats, key: uint64, first: int) -> None:
    """Replace each unit's input a by a draw that is 1 with probability sigmoid(a)."""
    flat, start = flattened(inputs), first * inputs.shape[1]
    for i in range(len(flat)):
        chance = uniform(key, start + i)
        flat[i] = float32(chance + chance * exp(-flat[i]) < float32(1))  # < sigmoid, undivided


@routine
def activate(inputs: Floats, factor: float32) -> None:
    """Replace each unit's input a by factor × sigmoid(a)."""
    flat = flattened(inputs)
    for i in range(len(flat)):
        flat[i] = factor * sigmoid(flat[i])


@routine
def binarise(probabilities: Floats, key: uint64, first: int) -> None:
    flat, start = flattened(probabilities), first * probabilities.shape[1]
    for i in range(len(flat)):
        flat[i] = float32(uniform(key, start + i) < flat[i])


@routine
def copy(source: Floats, target: Floats) -> None:
    """target[:] = source, which numba itself does several times more slowly."""
    values, flat = flattened(source), flattened(target)
    for i in range(len(flat)):
        flat[i] = values[i]


@summing_routine
def sum_softplus(inputs: Floats) -> float64:
    """softplus(a) = max(a, 0) + log(1 + e^−|a|), and a sum of logs is the log of one product."""
    flat, total = flattened(inputs), float64(0)
    for first in range(0, len(flat), TERMS_PER_LOG):
        some, product = flat[first : first + TERMS_PER_LOG], float64(1)
        for i in range(len(some)):
            total += float64(some[i] if some[i] > 0 else float32(0))
            product *= 1 + float64(exp(-abs(some[i])))
        total += np.log(product)
    return total


@summing_routine
def dot(a: Floats, b: Floats) -> float64:
    total = float64(0)
    for i in range(len(a)):
        total += float64(a[i] * b[i])
    return total
