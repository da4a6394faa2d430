"""The tracker's walk on the CPU, as `rbm_core.measures.smc` makes it.

The seed gives one sub-stream to each block of draws, in the order of the torch path.
"""

import numpy as np
import torch
from numpy import float32, float64, uint64
from numpy.typing import NDArray

from rbm_core.backends.kernels.arrays import Arrays, Floats, flattened, views
from rbm_core.backends.kernels.compilation import kernel, routine
from rbm_core.backends.kernels.elementwise import split_key, uniform
from rbm_core.backends.kernels.products import affine, new_workspace
from rbm_core.backends.kernels.reweighing import reweigh
from rbm_core.backends.kernels.team import Member, meet, own_part, run_as_team, team_size
from rbm_core.backends.kernels.units import copy, sample
from rbm_core.measures.smc import Particles
from rbm_core.model.equations import Parameters


def move_particles(particles: Particles, target: Parameters, steps: int, seed: int) -> Particles:
    """As `rbm_core.measures.smc.move_particles`."""
    states, log_weights = particles.states.numpy().copy(), particles.log_weights.numpy().copy()
    start, end, now = views(particles.model), views(target), target.clone()
    inputs = np.empty((2, len(states), len(end[2])), float32)
    path = start, end, views(now), end[1] - start[1], steps, uint64(seed)
    shared = states, log_weights, inputs, np.zeros(1, np.int64)
    run_as_team(team_size(len(states) * now.weights.numel()), _walk, *path, *shared)
    return Particles(now, torch.from_numpy(states), torch.from_numpy(log_weights))


@kernel
def _walk(
    start: Arrays,
    target: Arrays,
    now: Arrays,
    bias_change: Floats,
    steps: int,
    seed: uint64,
    states: Floats,
    log_weights: NDArray[float64],
    inputs: Floats,
    resamplings: NDArray[np.int64],
    member: Member,
) -> None:
    """Threads split the particles. They meet around the model's move and the resampling."""
    (first, last), space = own_part(len(states), member), new_workspace()
    x, before, after = states[first:last], inputs[0][first:last], inputs[1][first:last]
    for step in range(1, steps + 1):
        earlier, share = start if step == 1 else now, float32(step / steps)
        affine(x, earlier[0], False, earlier[2], before, space)
        if meet(member):
            ends = flattened(start[0]), flattened(target[0])
            _interpolate(ends[0], ends[1], share, flattened(now[0]), member)
            _interpolate(start[1], target[1], share, now[1], member)
            _interpolate(start[2], target[2], share, now[2], member)
        if meet(member):
            affine(x, now[0], False, now[2], after, space)
            reweigh(x, bias_change, 1 / steps, before, after, log_weights[first:last])
        if meet(member) and member.number == 0:
            key = split_key(seed, 2 * (step - 1) + resamplings[0])
            resamplings[0] += _resample(inputs[1], inputs[0], log_weights, key)
        if not meet(member):
            return
        draws = 2 * (step - 1) + resamplings[0]
        sample(after, split_key(seed, draws), first)
        affine(after, now[0], True, now[1], x, space)
        sample(x, split_key(seed, draws + 1), first)


@routine
def _interpolate(start: Floats, end: Floats, share: float32, out: Floats, member: Member) -> None:
    first, last = own_part(len(out), member)
    for i in range(uint64(first), uint64(last)):
        out[i] = (float32(1) - share) * start[i] + share * end[i]


@routine
def _resample(inputs: Floats, spare: Floats, log_weights: NDArray[float64], key: uint64) -> bool:
    """Resample if the effective size is below half. Only the particles' hidden inputs are moved."""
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
        mark = (m + float64(uniform(key, 0))) / count * total
        while cumulative <= mark and source < count - 1:
            source += 1
            cumulative += np.exp(log_weights[source] - largest)
        copy(spare[source], inputs[m])
    log_weights[:] = largest + np.log(total / count)
    return True
