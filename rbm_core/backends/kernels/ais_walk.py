"""AIS's walk on the CPU, as `rbm_core.measures.ais_walk` makes it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy import float32, float64, uint64
from numpy.typing import NDArray

from rbm_core.backends.kernels.arrays import Arrays, Floats, views
from rbm_core.backends.kernels.compilation import kernel, summing_routine
from rbm_core.backends.kernels.elementwise import exp, split_key, uniform
from rbm_core.backends.kernels.products import affine, new_workspace
from rbm_core.backends.kernels.team import Member, own_part, run_as_team, team_size
from rbm_core.backends.kernels.units import sample
from rbm_core.measures.ais_walk import Chains
from rbm_core.model.equations import Parameters
from rbm_core.model.ladder import Ladder

Doubles = NDArray[float64]
LANES = 8  # a product with fewer columns is not vectorised


class Layer(NamedTuple):
    """One layer of the chains, and what the feet say of it."""

    states: Floats
    foot_inputs: Floats  # feet × units
    foot_columns: Floats  # the same transposed, and padded with columns of zeros
    foot_terms: Floats  # states · foot_columns


def walk_chains(
    model: Parameters, ladder: Ladder, chains: Chains, betas: Sequence[float], seed: int
) -> Chains:
    """As `rbm_core.measures.ais_walk.walk_chains`."""
    x, h, log_weights = (tensor.numpy().copy() for tensor in chains)
    layers = _layer(x, ladder.visible_bias.numpy()), _layer(h, ladder.hidden_bias.numpy())
    feet = ladder.shares.double().log().numpy(), ladder.log_z().numpy()
    path = views(model), *feet, np.array(betas, float64), uint64(seed)
    work = len(betas) * len(x) * model.weights.numel() // 2
    run_as_team(team_size(work), _walk, *path, *layers, log_weights)
    return Chains(*map(torch.from_numpy, (x, h, log_weights)))


def _layer(states: Floats, foot_inputs: Floats) -> Layer:
    feet, units = foot_inputs.shape
    columns = np.zeros((units, feet + -feet % LANES), float32)
    columns[:, :feet] = foot_inputs.T
    terms = np.empty((len(states), columns.shape[1]), float32)
    return Layer(states, foot_inputs.copy(), columns, terms)


@kernel
def _walk(
    model: Arrays,
    log_shares: Doubles,
    feet_log_z: Doubles,
    betas: Doubles,
    seed: uint64,
    visible: Layer,
    hidden: Layer,
    log_weights: Doubles,
    member: Member,
) -> None:
    first, last = own_part(len(log_weights), member)  # chains are independent: threads never meet
    x, h = (
        Layer(visible.states[first:last], visible[1], visible[2], visible.foot_terms[first:last]),
        Layer(hidden.states[first:last], hidden[1], hidden[2], hidden.foot_terms[first:last]),
    )
    weights, visible_bias, hidden_bias = model
    x_inputs, h_inputs, space = np.empty_like(x.states), np.empty_like(h.states), new_workspace()
    zeros, scratch = np.zeros(x.foot_terms.shape[1], float32), np.empty((2, len(log_shares)))
    affine(h.states, h.foot_columns, False, zeros, h.foot_terms, space)
    for number in range(len(betas) - 1):
        if number % 2 == 0:
            held, drawn, inputs, held_bias = x, h, h_inputs, visible_bias
            affine(x.states, weights, False, hidden_bias, inputs, space)
        else:
            held, drawn, inputs, held_bias = h, x, x_inputs, hidden_bias
            affine(h.states, weights, True, visible_bias, inputs, space)
        affine(held.states, held.foot_columns, False, zeros, held.foot_terms, space)
        step, feet = (betas[number], betas[number + 1]), (log_shares, feet_log_z)
        draws = split_key(seed, 2 * number), first
        _move(held, held_bias, drawn, inputs, step, feet, draws, log_weights[first:last], scratch)
        sample(drawn.states, split_key(seed, 2 * number + 1), first)


@summing_routine
def _move(
    held: Layer,
    held_bias: Floats,
    drawn: Layer,
    inputs: Floats,
    step: tuple[float, float],
    feet: tuple[Doubles, Doubles],
    draws: tuple[uint64, int],
    log_weights: Doubles,
    scratch: Doubles,
) -> None:
    """Reweight each chain and draw its foot. Its `drawn` layer is left holding the new inputs."""
    (before, beta), (log_shares, feet_log_z), (key, first) = step, feet, draws
    for m in range(len(inputs)):
        log_p = float32(0)
        for i in range(len(held_bias)):
            log_p += held.states[m, i] * held_bias[i]
        for i in range(inputs.shape[1]):
            log_p += drawn.states[m, i] * inputs[m, i]
        old_top = new_top = -np.inf
        for k in range(len(log_shares)):
            log_q = held.foot_terms[m, k] + drawn.foot_terms[m, k] - feet_log_z[k]
            scratch[0, k] = log_shares[k] + (1 - before) * log_q
            scratch[1, k] = log_shares[k] + (1 - beta) * log_q
            old_top, new_top = max(old_top, scratch[0, k]), max(new_top, scratch[1, k])
        old_sum = new_sum = 0.0
        for k in range(len(log_shares)):
            old_sum += float64(exp(float32(scratch[0, k] - old_top)))
            scratch[1, k] = exp(float32(scratch[1, k] - new_top))
            new_sum += scratch[1, k]
        log_weights[m] += (beta - before) * log_p + (new_top - old_top) + np.log(new_sum / old_sum)

        foot, left = 0, uniform(key, first + m) * new_sum - scratch[1, 0]
        while left > 0 and foot < len(log_shares) - 1:
            foot += 1
            left -= scratch[1, foot]
        for i in range(inputs.shape[1]):
            low = drawn.foot_inputs[foot, i]
            drawn.states[m, i] = low + float32(beta) * (inputs[m, i] - low)
