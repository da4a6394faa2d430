"""The pseudo-likelihood, Σᵢ log P(xᵢ | the other units): a usual stand-in for the likelihood."""

import torch
from torch import Tensor

from rbm_core.model import Parameters, hidden_input, softplus
from rbm_core.sampling import Uniform

UNITS_PER_ROW = 32


def log_pseudo_likelihood(model: Parameters, x: Tensor, uniform: Uniform) -> float:
    """Its mean over the binary rows `x`. A wide row's sum is estimated from some of its units."""
    rows, units = x.shape
    a = hidden_input(model, x)
    unflipped = softplus(a).sum(1)
    each_row = torch.arange(rows, device=x.device)
    terms = []
    for unit in uniform([rows, units]).argsort(1)[:, :UNITS_PER_ROW].T:
        flip = 1 - 2 * x[each_row, unit]
        flipped = softplus(a + flip[:, None] * model.weights[unit]).sum(1)
        terms.append(-softplus(flip * model.visible_bias[unit] + flipped - unflipped))
    return units * float(torch.stack(terms).double().mean())
