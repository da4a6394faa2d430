"""The tracker's walk on the CPU, as `rbm_core.annealing` makes it. Arrays are units × particles.

The seed gives one sub-stream to each block of draws, in the order of the torch path.
"""

import numpy as np
import torch
from numpy import float32, float64, uint64
from numpy.typing import NDArray

from rbm_core.annealing import Particles
from rbm_core.kernels.arrays import Arrays, Floats, views
from rbm_core.kernels.columns import add_bias_term, add_softplus_change, sample_columns
from rbm_core.kernels.compilation import kernel
from rbm_core.kernels.elementwise import split_key, uniform
from rbm_core.model import Parameters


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
    bias_change, draws = target[1] - start[1], 0
    for step in range(1, steps + 1):
        share = float32(step / steps)
        _inputs(weights.T, states, hidden_bias, before)
        _interpolate(start[0].ravel(), target[0].ravel(), share, weights.ravel())
        _interpolate(start[1], target[1], share, visible_bias)
        _interpolate(start[2], target[2], share, hidden_bias)
        _inputs(weights.T, states, hidden_bias, after)
        add_bias_term(states, bias_change, 1 / steps, log_weights)
        add_softplus_change(before, after, log_weights)
        if resample and _resample(after, log_weights, split_key(seed, draws)):
            draws += 1
        sample_columns(after, split_key(seed, draws))
        _inputs(weights, after, visible_bias, states)
        sample_columns(states, split_key(seed, draws + 1))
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
