"""Annealing on the CPU. It makes the walk of `rbm_core.annealing`.

Arrays are units × particles, so that a sum over units vectorises across the particles.
The seed gives one sub-stream to each block of draws, in the order of the torch path.
"""

import numpy as np
import torch
from numpy import float32, float64, uint64
from numpy.typing import NDArray

from rbm_core.annealing import Particles
from rbm_core.kernels.arrays import Arrays, Floats, views
from rbm_core.kernels.compilation import kernel
from rbm_core.kernels.elementwise import sigmoid, split_key, uniform
from rbm_core.model import Parameters

# Each unit multiplies a running product by ½ to 2, so this many stay well inside float64.
UNITS_PER_LOG = 512


def anneal(
    particles: Particles, target: Parameters, steps: int, seed: int, *, resample: bool
) -> Particles:
    """As `rbm_core.annealing.anneal`."""
    states = particles.states.numpy().T.copy()
    log_weights = particles.log_weights.numpy().copy()
    _walk(views(particles.model), views(target), states, log_weights, steps, uint64(seed), resample)
    return Particles(
        target.clone(), torch.from_numpy(states.T.copy()), torch.from_numpy(log_weights)
    )


@kernel
def _walk(
    start: Arrays,
    target: Arrays,
    states: Floats,
    log_weights: NDArray[float64],
    steps: int,
    seed: uint64,
    resample: bool,
) -> None:
    weights, visible_bias, hidden_bias = start[0].copy(), start[1].copy(), start[2].copy()
    before = np.empty((len(hidden_bias), len(log_weights)), float32)
    after = np.empty_like(before)
    draws = 0
    for step in range(1, steps + 1):
        share = float32(step / steps)
        _inputs(weights.T, states, hidden_bias, before)
        _add_bias_term(states, visible_bias, -1.0, log_weights)
        _interpolate(start[0].ravel(), target[0].ravel(), share, weights.ravel())
        _interpolate(start[1], target[1], share, visible_bias)
        _interpolate(start[2], target[2], share, hidden_bias)
        _inputs(weights.T, states, hidden_bias, after)
        _add_bias_term(states, visible_bias, 1.0, log_weights)
        _add_softplus_change(before, after, log_weights)
        if resample and _resample(after, log_weights, split_key(seed, draws)):
            draws += 1
        _sample(after, split_key(seed, draws))
        _inputs(weights, after, visible_bias, states)
        _sample(states, split_key(seed, draws + 1))
        draws += 2


@kernel
def _interpolate(start: Floats, end: Floats, share: float32, out: Floats) -> None:
    for i in range(len(out)):
        out[i] = (float32(1) - share) * start[i] + share * end[i]


@kernel
def _inputs(matrix: Floats, states: Floats, bias: Floats, out: Floats) -> None:
    np.dot(matrix, states, out)
    for j in range(out.shape[0]):
        offset = bias[j]
        for m in range(out.shape[1]):
            out[j, m] += offset


@kernel
def _add_bias_term(states: Floats, bias: Floats, sign: float, total: NDArray[float64]) -> None:
    for i in range(states.shape[0]):
        factor = sign * float64(bias[i])
        for m in range(states.shape[1]):
            total[m] += factor * states[i, m]


@kernel
def _add_softplus_change(before: Floats, after: Floats, total: NDArray[float64]) -> None:
    """softplus(a) = max(a, 0) − log σ(|a|), and a sum of logs is the log of one product."""
    units, count = before.shape
    for first in range(0, units, UNITS_PER_LOG):
        product = np.ones(count)
        for j in range(first, min(first + UNITS_PER_LOG, units)):
            for m in range(count):
                old, new = before[j, m], after[j, m]
                product[m] *= sigmoid(abs(old)) / sigmoid(abs(new))
                total[m] += max(new, float32(0)) - max(old, float32(0))
        for m in range(count):
            total[m] += np.log(product[m])


@kernel
def _resample(inputs: Floats, log_weights: NDArray[float64], key: uint64) -> bool:
    """Resample if the effective size is below half. The hidden inputs stand for the particles."""
    count, largest = len(log_weights), log_weights.max()
    weights = np.exp(log_weights - largest)
    total = weights.sum()
    if not total * total < (weights * weights).sum() * count / 2:
        return False
    originals = inputs.copy()
    source, cumulative = 0, weights[0]
    for m in range(count):
        tooth = (m + float64(uniform(key, 0))) / count * total
        while cumulative <= tooth and source < count - 1:
            source += 1
            cumulative += weights[source]
        for j in range(len(inputs)):
            inputs[j, m] = originals[j, source]
        log_weights[m] = largest + np.log(total / count)
    return True


@kernel
def _sample(inputs: Floats, key: uint64) -> None:
    units, count = inputs.shape
    for j in range(units):
        for m in range(count):
            inputs[j, m] = float32(uniform(key, m * units + j) < sigmoid(inputs[j, m]))
