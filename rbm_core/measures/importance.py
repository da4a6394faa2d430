"""What follows from the importance weights of a set of chains."""

import math

import torch
from torch import Tensor

from rbm_core.model.random_numbers import Uniform


def log_mean_weight(log_weights: Tensor) -> float:
    return float(torch.logsumexp(log_weights, 0)) - math.log(len(log_weights))


def effective_size(log_weights: Tensor) -> float:
    """How many equally weighted chains would be worth as much."""
    return 1 / float(torch.softmax(log_weights, 0).square().sum())


def standard_error(log_weights: Tensor, strata: list[int] | None = None) -> float:
    """The standard error of `log_mean_weight` for independent chains, by the delta method.

    `strata` are the sizes of the runs of chains whose numbers were fixed beforehand.
    """
    parts = torch.split(torch.softmax(log_weights, 0), strata or len(log_weights))
    return math.sqrt(sum(len(part) * float(part.var()) for part in parts))


def systematic_resample(log_weights: Tensor, count: int, uniform: Uniform) -> Tensor:
    """`count` indices, among which each chain is in proportion to its weight, to within one."""
    marks = (torch.arange(count, device=log_weights.device) + uniform([1]).double()) / count
    cumulative = torch.softmax(log_weights, 0).cumsum(0)
    return torch.searchsorted(cumulative, marks, right=True).clamp(max=len(log_weights) - 1)
