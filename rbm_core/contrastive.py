"""Contrastive divergence, CD-n."""

from torch import Tensor

from rbm_core.model import Parameters, gibbs_step, hidden_from_visible
from rbm_core.sampling import Uniform


def contrastive_gradient(model: Parameters, x: Tensor, steps: int, uniform: Uniform) -> Parameters:
    """Estimate the mean log-likelihood's gradient, from chains that start at the rows of `x`."""
    chains = x
    for _ in range(steps):
        chains = gibbs_step(model, chains, uniform)
    h_data, h_chains = hidden_from_visible(model, x), hidden_from_visible(model, chains)
    return Parameters(
        (x.T @ h_data - chains.T @ h_chains) / len(x),
        (x - chains).mean(0),
        (h_data - h_chains).mean(0),
    )
