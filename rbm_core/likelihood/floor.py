"""A floor under log Z, from the mass that lies near the data. It needs no chain to find a mode."""

import math

import torch
from torch import Tensor

from rbm_core.measures.importance import log_mean_weight, standard_error
from rbm_core.model.equations import Parameters, free_energy, hidden_input, softplus, visible_input
from rbm_core.model.random_numbers import Uniform, bernoulli
from rbm_core.system.blocks import row_blocks

STANDARD_ERRORS = 2


def log_z_floor(model: Parameters, rows: Tensor, particles: int, uniform: Uniform) -> float:
    """A value that log Z is very likely above. It is tight only for a small hidden layer."""
    chosen = (uniform([particles]).double() * len(rows)).long()
    log_weights = fresh_log_weights(model, rows[chosen].to(model.weights.dtype), uniform)
    return log_mean_weight(log_weights) - STANDARD_ERRORS * standard_error(log_weights)


def log_mass(model: Parameters, x: Tensor) -> float:
    """The part of log Z that the first block of binary rows makes up. It is a certain floor."""
    distinct = torch.unique(x[row_blocks(x.shape, len(model.hidden_bias))[0]], dim=0)
    return float((-free_energy(model, distinct.to(model.weights.dtype))).logsumexp(0))


def fresh_log_weights(model: Parameters, x: Tensor, uniform: Uniform) -> Tensor:
    """Log importance weights, whose exponentials have a mean that estimates Z.

    The proposal is the even mixture of P(h | x) over the rows, and one h is drawn for each row.
    """
    a = hidden_input(model, x)
    h = bernoulli(torch.sigmoid(a), uniform)
    log_mixture = (h @ a.T - softplus(a).sum(1)).logsumexp(1) - math.log(len(x))
    log_unnormalised = h @ model.hidden_bias + softplus(visible_input(model, h)).sum(1)
    return (log_unnormalised - log_mixture).double()
