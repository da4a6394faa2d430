"""The Bhattacharyya term: how much P(h | x) overlaps for two rows of different classes."""

from collections.abc import Callable

import torch
from torch import Tensor

from rbm_core.model.equations import Parameters, hidden_input, hidden_inputs, softplus


def log_overlap(a: Tensor, a_others: Tensor, neighbours: Tensor) -> float:
    """The mean log overlap of all pairs, from the hidden inputs of the rows and of the others."""
    midpoints = [softplus((a + a_others[column]) / 2).sum(1) for column in neighbours.T]
    ends = softplus(a).sum(1)[:, None] + softplus(a_others).sum(1)[neighbours]
    return float(torch.stack(midpoints).double().mean() - ends.double().mean() / 2)


def log_bhattacharyya(
    model: Parameters,
    x: Tensor,
    others: Tensor,
    neighbours: Tensor,
    overlap: Callable[[Tensor, Tensor, Tensor], float] = log_overlap,
) -> float:
    """The mean of log Σₕ √(P(h|xᵢ) P(h|xⱼ)) ≤ 0 over each xᵢ and each xⱼ in others[neighbours[i]].

    For one pair that is −F((xᵢ + xⱼ)/2) + (F(xᵢ) + F(xⱼ))/2, in which b cancels.
    """
    return overlap(hidden_inputs(model, x), hidden_inputs(model, others), neighbours)


def bhattacharyya_gradient(model: Parameters, x: Tensor, partners: Tensor) -> Parameters:
    """The gradient of the mean log overlap of the pairs (x[i], partners[i]), through both rows."""
    a, a_partners = hidden_input(model, x), hidden_input(model, partners)
    midpoint = torch.sigmoid((a + a_partners) / 2)
    by_a = (midpoint - torch.sigmoid(a)) / 2
    by_a_partners = (midpoint - torch.sigmoid(a_partners)) / 2
    return Parameters(
        (x.T @ by_a + partners.T @ by_a_partners) / len(x),
        torch.zeros_like(model.visible_bias),
        (by_a + by_a_partners).mean(0),
    )
