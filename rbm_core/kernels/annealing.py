"""The tracker's walk on the CPU, as `rbm_core.annealing` makes it.

The seed gives one sub-stream to each block of draws, in the order of the torch path.
"""

import numpy as np
import torch
from numpy import float32, float64, uint64
from numpy.typing import NDArray

from rbm_core.annealing import Particles
from rbm_core.kernels.arrays import Arrays, Floats, views
from rbm_core.kernels.compilation import kernel, routine
from rbm_core.kernels.elementwise import split_key, uniform
from rbm_core.kernels.products import affine, new_workspace
from rbm_core.kernels.reweighing import reweigh
from rbm_core.kernels.units import copy, sample
from rbm_core.model import Parameters


def anneal(particles: Particles, target: Parameters, steps: int, seed: int) -> Particles:
    """As `rbm_core.annealing.anneal`."""
    states, log_weights = particles.states.numpy().copy(), particles.log_weights.numpy().copy()
    start, end, now = views(particles.model), views(target), target.clone()
    _walk(start, end, views(now), end[1] - start[1], states, log_weights, steps, uint64(seed))
    return Particles(now, torch.from_numpy(states), torch.from_numpy(log_weights))


@kernel
def _walk(
    start: Arrays,
    target: Arrays,
    now: Arrays,
    bias_change: Floats,
    states: Floats,
    log_weights: NDArray[float64],
    steps: int,
    seed: uint64,
) -> None:
    before = np.empty((len(states), len(start[2])), float32)
    after, space, draws = np.empty_like(before), new_workspace(), 0
    for step in range(1, steps + 1):
        last = start if step == 1 else now
        affine(states, last[0], False, last[2], before, space)
        share = float32(step / steps)
        _interpolate(start[0].reshape(-1), target[0].reshape(-1), share, now[0].reshape(-1))
        _interpolate(start[1], target[1], share, now[1])
        _interpolate(start[2], target[2], share, now[2])
        affine(states, now[0], False, now[2], after, space)
        reweigh(states, bias_change, 1 / steps, before, after, log_weights)
        if _resample(after, before, log_weights, split_key(seed, draws)):
            draws += 1
        sample(after, split_key(seed, draws), 0)
        affine(after, now[0], True, now[1], states, space)
        sample(states, split_key(seed, draws + 1), 0)
        draws += 2


@routine
def _interpolate(start: Floats, end: Floats, share: float32, out: Floats) -> None:
    for i in range(len(out)):
        out[i] = (float32(1) - share) * start[i] + share * end[i]


@routine
def _resample(inputs: Floats, spare: Floats, log_weights: NDArray[float64], key: uint64) -> bool:
    """Resample if the effective size is below half. The hidden inputs stand for the particles."""
    count, largest, total, squares = len(log_weights), -np.inf, 0.0, 0.0
    for log_weight in log_weights:
        largest = max(largest, log_weight)
    for log_weight in log_weights:
        weight = np.exp(log_weight - largest)
        total, squares = total + weight, squares + weight * weight
    if not total * total < squares * count / 2:
        return False
    copy(inputs, spare)
    source, cumulative = 0, np.exp(log_weights[0] - largest)
    for m in range(count):
        tooth = (m + float64(uniform(key, 0))) / count * total
        while cumulative <= tooth and source < count - 1:
            source += 1
            cumulative += np.exp(log_weights[source] - largest)
        copy(spare[source], inputs[m])
    log_weights[:] = largest + np.log(total / count)
    return True
