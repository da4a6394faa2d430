"""The chains of annealed importance sampling, on a model's ladder.

Walked upwards this is AIS, and walked downwards reverse AIS.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor

from rbm_core.model.equations import Parameters, hidden_input, visible_input
from rbm_core.model.ladder import Ladder
from rbm_core.model.random_numbers import bernoulli, seeded_uniform


class Chains(NamedTuple):
    x: Tensor
    h: Tensor
    log_weights: Tensor  # float64


def walk_chains(
    model: Parameters, ladder: Ladder, chains: Chains, betas: Sequence[float], seed: int
) -> Chains:
    """Move to each β after the first: reweight, draw each chain's foot, and draw one layer.

    The layers take turns, from the hidden one. So a Gibbs step takes two values of β.
    """
    x, h, log_weights = chains
    uniform, log_shares = seeded_uniform(seed, x.device), ladder.shares.double().log()
    feet_log_z = ladder.log_z()
    for number, (before, beta) in enumerate(pairwise(betas)):
        if draws_hidden := number % 2 == 0:
            inputs, foot_inputs = hidden_input(model, x), ladder.hidden_bias
            log_p = x @ model.visible_bias + (inputs * h).sum(1)
        else:
            inputs, foot_inputs = visible_input(model, h), ladder.visible_bias
            log_p = h @ model.hidden_bias + (inputs * x).sum(1)
        log_q = (x @ ladder.visible_bias.T + h @ ladder.hidden_bias.T) - feet_log_z
        old, new = log_shares + (1 - before) * log_q, log_shares + (1 - beta) * log_q
        log_weights = log_weights + (beta - before) * log_p + new.logsumexp(1) - old.logsumexp(1)
        feet = (new.softmax(1).cumsum(1)[:, :-1] < uniform([len(x), 1])).sum(1)
        drawn = bernoulli(torch.sigmoid(torch.lerp(foot_inputs[feet], inputs, beta)), uniform)
        x, h = (x, drawn) if draws_hidden else (drawn, h)
    return Chains(x, h, log_weights)
