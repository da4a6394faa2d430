"""Sequential Monte Carlo: weighted particles that follow a changing model, and estimate its log Z.

Along the path of training, this is the estimate behind the tracked ξ.
It tends to underestimate Z, so its likelihood leans high.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from rbm_core.model.equations import Parameters, free_energy, gibbs_step, softplus
from rbm_core.model.random_numbers import Uniform, bernoulli, seeded_uniform


class Particles(NamedTuple):
    model: Parameters  # the model that they now stand for
    states: Tensor
    log_weights: Tensor  # float64. The mean weight estimates Z / Z₀


def independent_log_z(model: Parameters) -> float:
    """log Z₀, of a model with W = 0."""
    return float(softplus(torch.cat([model.visible_bias, model.hidden_bias]).double()).sum())


def start_particles(independent: Parameters, count: int, seed: int) -> Particles:
    """Exact draws from a model with W = 0."""
    uniform = seeded_uniform(seed, independent.weights.device)
    states = bernoulli(torch.sigmoid(independent.visible_bias).expand(count, -1), uniform)
    return Particles(independent, states, states.new_zeros(count, dtype=torch.float64))


def move_particles(particles: Particles, target: Parameters, steps: int, seed: int) -> Particles:
    """Walk the straight line to `target`: reweight, resample if need be, and move, in steps."""
    before, states, log_weights = particles
    uniform = seeded_uniform(seed, states.device)
    for step in range(1, steps + 1):
        after = Parameters(
            *(torch.lerp(a, b, step / steps) for a, b in zip(particles.model, target, strict=True))
        )
        log_weights = log_weights + (free_energy(before, states) - free_energy(after, states))
        if effective_size(log_weights) < len(states) / 2:
            states = states[systematic_resample(log_weights, uniform)]
            log_weights = torch.full_like(log_weights, log_mean_weight(log_weights))
        states = gibbs_step(after, states, uniform)
        before = after
    return Particles(before, states, log_weights)


def log_mean_weight(log_weights: Tensor) -> float:
    """The estimate of log(Z / Z₀)."""
    return float(torch.logsumexp(log_weights, 0)) - math.log(len(log_weights))


def effective_size(log_weights: Tensor) -> float:
    return 1 / float(torch.softmax(log_weights, 0).square().sum())


def standard_error(log_weights: Tensor) -> float:
    """The standard error of `log_mean_weight`, by the delta method.

    It holds only for independent particles, as in AIS, and not after resampling.
    """
    count = len(log_weights)
    return float((count * torch.softmax(log_weights, 0)).std()) / math.sqrt(count)


def systematic_resample(log_weights: Tensor, uniform: Uniform) -> Tensor:
    """Indices in which each particle appears in proportion to its weight, to within one."""
    count = len(log_weights)
    marks = (torch.arange(count, device=log_weights.device) + uniform([1]).double()) / count
    cumulative = torch.softmax(log_weights, 0).cumsum(0)
    return torch.searchsorted(cumulative, marks, right=True).clamp(max=count - 1)
