"""The trade of chains with the reservoir, as `rbm_core.training.samplers.trade` makes it."""

from typing import NamedTuple

import numpy as np
from numpy import float64, uint64

from rbm_core.backends.kernels.arrays import Arrays, Floats
from rbm_core.backends.kernels.compilation import routine
from rbm_core.backends.kernels.elementwise import split_key, uniform
from rbm_core.backends.kernels.products import Workspace, affine
from rbm_core.backends.kernels.team import Member, own_part
from rbm_core.backends.kernels.units import copy, dot, sum_softplus

BLOCKS_DRAWN = 2  # of random numbers, before the rest of the update draws its own


class Trading(NamedTuple):
    """The frozen model, the arrays of a `Reservoir`, and room to work in."""

    frozen: Arrays
    states: Floats
    energies: Floats
    log_weights: Floats
    carried: Floats
    pace: Floats
    offers: Floats  # chains × hidden units
    inputs: Floats  # chains × visible units
    log_odds: Floats  # of each chain's trade


@routine
def trade(
    model: Arrays, chains: Floats, trading: Trading, key: uint64, member: Member, space: Workspace
) -> None:
    first, last = own_part(len(chains), member)
    own, offers, inputs = chains[first:last], trading.offers[first:last], trading.inputs[first:last]
    log_odds, picks, chances = trading.log_odds[first:last], split_key(key, 0), split_key(key, 1)
    for m in range(len(own)):
        pick = _pick(trading, picks, first + m)
        copy(trading.states[pick], offers[m])
        log_odds[m] = trading.energies[pick] + trading.log_weights[pick]
        log_odds[m] -= trading.carried[first + m]
    _add_log_p(model, offers, 1, inputs, log_odds, space)
    _add_log_p(model, own, -1, inputs, log_odds, space)
    _add_log_p(trading.frozen, own, 1, inputs, log_odds, space)
    for m in range(len(own)):
        if np.log(uniform(chances, first + m)) < log_odds[m]:
            copy(offers[m], own[m])
            trading.carried[first + m] = trading.log_weights[_pick(trading, picks, first + m)]


@routine
def _pick(trading: Trading, key: uint64, chain: int) -> int:
    return int(float64(uniform(key, chain)) * len(trading.states))


@routine
def _add_log_p(
    model: Arrays, h: Floats, sign: int, inputs: Floats, totals: Floats, space: Workspace
) -> None:
    """Add or subtract each hidden state's unnormalised log-probability."""
    affine(h, model[0], True, model[1], inputs, space)
    for m in range(len(h)):
        totals[m] += sign * (dot(h[m], model[2]) + sum_softplus(inputs[m : m + 1]))
