"""Shifting a trained model's biases, so that its modes get the weights that they have in the data.

CD and PCD learn the shape of each mode but not its weight, since their chains seldom cross between
modes. Chains on the ladder measure the weights. The likelihood of the training rows is then
maximised along the few directions in which the data's clusters lie apart.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from rbm_core.effort import Effort
from rbm_core.likelihood.ais import AisEstimator, Ascent
from rbm_core.likelihood.modes import CAREFUL, find_ladder
from rbm_core.measures.importance import effective_size
from rbm_core.model.equations import (
    Parameters,
    hidden_from_visible,
    mean_free_energy,
    visible_from_hidden,
)
from rbm_core.model.random_numbers import bernoulli, seeded_uniform
from rbm_core.seeds import derive_seed
from rbm_core.system.blocks import CELLS_PER_BLOCK

MOST_ROWS, COMPONENT_ROWS = 20_000, 500
# The first steps are long, and would go astray in directions that the chains have hardly seen.
DIRECTIONS_PER_RUN, MOST_DIRECTIONS, LAST_DIRECTIONS = 3, 16, 3
EFFORT, LAST_EFFORT = Effort(384, 100), Effort(1536, 150)
MOST_RUNS = 12
RIDGE = 0.02  # holds a step back where the chains have seen nothing
LEAST_VARIANCE = 0.02
SETTLED_NATS = 0.05  # a step that promises less is not tried
NEWTON_STEPS, HALVINGS = 30, 12


class Probed(NamedTuple):
    model: Parameters
    ascent: Ascent
    log_likelihood: float  # of the training rows


def balanced(
    model: Parameters, rows: Tensor, base_rates: Tensor, estimator: AisEstimator, seed: int
) -> Parameters:
    """The model with shifted biases. No shift is kept that harms the training rows."""
    uniform = seeded_uniform(derive_seed(seed, "balanced rows"), rows.device)
    most = min(MOST_ROWS, max(COMPONENT_ROWS, CELLS_PER_BLOCK // sum(model.weights.shape)))
    x = bernoulli(rows[uniform([len(rows)]).argsort()[:most]].float(), uniform)

    def probe(candidate: Parameters, effort: Effort, number: int) -> Probed:
        own = derive_seed(seed, "balancing", number)
        ladder = find_ladder(candidate, x, base_rates, CAREFUL, estimator, own, first_share=0.25)
        ascent = estimator.ascend(candidate, ladder, effort, own)
        return Probed(candidate, ascent, -mean_free_energy(candidate, x) - ascent.estimate.log_z)

    def is_no_worse(new: Probed, old: Probed) -> bool:
        errors = new.ascent.estimate.stderr, old.ascent.estimate.stderr
        return new.log_likelihood > old.log_likelihood - 2 * math.hypot(*errors)

    first = best = probe(model, EFFORT, 0)
    share = 1.0
    for number in range(1, MOST_RUNS):
        count = min(DIRECTIONS_PER_RUN * number, MOST_DIRECTIONS)
        step, promise = _step(best, x, count, derive_seed(seed, number))
        if promise < SETTLED_NATS:
            continue
        trial = probe(best.model.plus(step.times(share)), EFFORT, number)
        best, share = (trial, min(1, 2 * share)) if is_no_worse(trial, best) else (best, share / 2)
    # A share that is off by 0.1 costs too little likelihood to show, and yet spoils the samples.
    # So the last step needs only to be beyond the chains' own noise, and to do no harm.
    best = probe((first if is_no_worse(first, best) else best).model, LAST_EFFORT, MOST_RUNS)
    step, promise = _step(best, x, LAST_DIRECTIONS, seed)
    by_chance = LAST_DIRECTIONS / 2 / effective_size(best.ascent.log_weights)
    if promise < 3 * by_chance:
        return best.model
    last = probe(best.model.plus(step), EFFORT, MOST_RUNS + 1)
    return (last if is_no_worse(last, best) else best).model


def _step(probed: Probed, x: Tensor, count: int, seed: int) -> tuple[Parameters, float]:
    """The best change of the biases by the weighted chains, and the gain that it promises."""
    model, ends, log_weights = probed.model, probed.ascent.x, probed.ascent.log_weights
    h = hidden_from_visible(model, x)
    data = torch.cat([x, h], 1)
    directions = _directions(data, torch.cat([visible_from_hidden(model, h), h], 1), count)
    drawn = bernoulli(hidden_from_visible(model, ends), seeded_uniform(seed, x.device))
    places = ((torch.cat([ends, drawn], 1) - data.mean(0)) @ directions).double()
    tilt, promise = _best_tilt(places, log_weights.log_softmax(0))
    visible, hidden = torch.split(directions @ tilt.float(), list(model.weights.shape))
    return Parameters(torch.zeros_like(model.weights), visible, hidden), promise


def _directions(data: Tensor, means: Tensor, count: int) -> Tensor:
    """Where the rows lie furthest apart, measured against each unit's noise within a mode.

    A unit that is surely on in one mode and surely off in another counts most, since its bias
    changes their weights and nothing else. The rows have a variance of at most 1 along each.
    """
    noise = ((means * (1 - means)).mean(0) + LEAST_VARIANCE).sqrt()
    scaled = (data[:COMPONENT_ROWS] - data.mean(0)) / noise
    variances, rows = torch.linalg.eigh(scaled @ scaled.T / len(scaled))
    components = scaled.T @ rows[:, -count:] / len(scaled) ** 0.5
    directions: Tensor = components / variances[-count:].clamp(min=1) / noise[:, None]
    return directions


def _best_tilt(places: Tensor, log_weights: Tensor) -> tuple[Tensor, float]:
    """Minimise log Σ exp(log_weights + places·tilt), with a ridge, by damped Newton steps."""

    def loss(tilt: Tensor) -> float:
        return float((log_weights + places @ tilt).logsumexp(0) + RIDGE / 2 * tilt @ tilt)

    tilt = places.new_zeros(places.shape[1])
    for _ in range(NEWTON_STEPS):
        weights = (log_weights + places @ tilt).softmax(0)
        mean = weights @ places
        curvature = (places.T * weights) @ places - torch.outer(mean, mean)
        curvature.diagonal().add_(RIDGE)
        step = torch.linalg.solve(curvature, mean + RIDGE * tilt)
        tilt = min([tilt, *(tilt - step / 2**n for n in range(HALVINGS))], key=loss)
    return tilt, -loss(tilt)
