"""The chains of annealed importance sampling, between independent units at β = 0 and a model at 1.

P_β(x, h) ∝ exp((1 − β)·b₀ᵀx + β·(xᵀWh + bᵀx + cᵀh)). Walked upwards this is AIS, and walked
downwards reverse AIS.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor

from rbm_core.model.equations import Parameters, hidden_input, softplus, visible_input
from rbm_core.model.random_numbers import bernoulli, seeded_uniform


def walk_chains(
    model: Parameters, base_bias: Tensor, x: Tensor, betas: Sequence[float], seed: int
) -> tuple[Tensor, Tensor]:
    """At each β after the first, reweight and then make a Gibbs move. Gives x and log-weights."""
    uniform = seeded_uniform(seed, x.device)
    log_weights = x.new_zeros(len(x), dtype=torch.float64)
    bias_gap = model.visible_bias - base_bias
    for before, beta in pairwise(betas):
        a = hidden_input(model, x)
        log_weights += (beta - before) * (x @ bias_gap)
        log_weights += (softplus(beta * a) - softplus(before * a)).sum(1)
        h = bernoulli(torch.sigmoid(beta * a), uniform)
        x = bernoulli(torch.sigmoid(torch.lerp(base_bias, visible_input(model, h), beta)), uniform)
    return x, log_weights
