"""AIS's walk on the CPU, as `rbm_core.measures.ais_walk` makes it."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy import float32, float64, uint64
from numpy.typing import NDArray
from torch import Tensor

from rbm_core.backends.kernels.arrays import Arrays, Floats, flattened, views
from rbm_core.backends.kernels.compilation import kernel, routine
from rbm_core.backends.kernels.elementwise import split_key
from rbm_core.backends.kernels.products import affine, new_workspace
from rbm_core.backends.kernels.reweighing import reweigh
from rbm_core.backends.kernels.team import Member, own_part, run_as_team, team_size
from rbm_core.backends.kernels.units import sample
from rbm_core.model.equations import Parameters


def walk_chains(
    model: Parameters, base_bias: Tensor, x: Tensor, betas: Sequence[float], seed: int
) -> tuple[Tensor, Tensor]:
    """As `rbm_core.measures.ais_walk.walk_chains`."""
    states, log_weights = x.numpy().copy(), np.zeros(len(x))
    path = views(model), base_bias.numpy(), np.array(betas), uint64(seed)
    work = len(betas) * len(x) * model.weights.numel()
    run_as_team(team_size(work), _walk, *path, states, log_weights)
    return torch.from_numpy(states), torch.from_numpy(log_weights)


@kernel
def _walk(
    model: Arrays,
    base_bias: Floats,
    betas: NDArray[float64],
    seed: uint64,
    states: Floats,
    log_weights: NDArray[float64],
    member: Member,
) -> None:
    first, last = own_part(len(states), member)  # chains are independent, so threads never meet
    states, log_weights = states[first:last], log_weights[first:last]
    weights, visible_bias, hidden_bias = model
    bias_change, space = np.empty_like(base_bias), new_workspace()
    for i in range(len(base_bias)):
        bias_change[i] = visible_bias[i] - base_bias[i]
    before = np.empty((len(states), len(hidden_bias)), float32)
    after = np.empty_like(before)
    for step in range(len(betas) - 1):
        old, new = float32(betas[step]), float32(betas[step + 1])
        affine(states, weights, False, hidden_bias, after, space)
        _scale(flattened(after), old, new, flattened(before))
        reweigh(states, bias_change, float64(new) - float64(old), before, after, log_weights)
        sample(after, split_key(seed, 2 * step), first)
        affine(after, weights, True, visible_bias, states, space)
        for m in range(len(states)):
            for i in range(len(base_bias)):
                states[m, i] = base_bias[i] + new * (states[m, i] - base_bias[i])
        sample(states, split_key(seed, 2 * step + 1), first)


@routine
def _scale(inputs: Floats, old: float32, new: float32, before: Floats) -> None:
    for i in range(len(inputs)):
        before[i], inputs[i] = old * inputs[i], new * inputs[i]
