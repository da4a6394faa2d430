"""The pseudo-likelihood, Σᵢ log P(xᵢ | the other units): a usual stand-in for the likelihood."""

import torch
from torch import Tensor

from rbm_core.model.equations import Parameters, hidden_input, softplus
from rbm_core.model.random_numbers import Uniform

UNITS_PER_ROW = 32
VALUES_AT_ONCE = 1 << 16


def log_pseudo_likelihood(model: Parameters, x: Tensor, uniform: Uniform) -> float:
    """The mean over the binary rows `x`. A wide row's sum is estimated from some of its units."""
    rows, units = x.shape
    a = hidden_input(model, x)[:, None]
    unflipped, terms = softplus(a).sum(2), []
    chosen = uniform([rows, units]).argsort(1)[:, :UNITS_PER_ROW]
    for some in torch.split(chosen, max(1, VALUES_AT_ONCE // a.numel()), 1):
        flip = 1 - 2 * x.gather(1, some)
        flipped = softplus(a + flip[..., None] * model.weights[some]).sum(2)
        terms.append(softplus(flip * model.visible_bias[some] + flipped - unflipped))
    return -units * float(torch.cat(terms, 1).double().mean())
