"""Training in torch: the reference for the kernels, and the path that runs on a GPU.

`graphed_training` records `step` once and replays it. So a step changes its state in place, never
reads a tensor's value into Python, and takes as a tensor whatever varies between updates.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from rbm_core.model.bhattacharyya import bhattacharyya_gradient
from rbm_core.model.equations import MEAN_CLIP, Parameters, hidden_from_visible
from rbm_core.model.random_numbers import Uniform, bernoulli, seeded_uniform
from rbm_core.seeds import derive_seed
from rbm_core.settings import Training, term_weights
from rbm_core.training import samplers
from rbm_core.training.contrastive import as_centred_gradient, as_plain_step, contrastive_gradient
from rbm_core.training.optimizers import adam_direction, rate_factor
from rbm_core.training.pair_table import PairTable
from rbm_core.training.state import State

OFFSET_RATE = 0.01  # how fast the hidden offsets follow the batches' means
# An average remembers at most this share of the updates so far, or it would lag early in training.
LONGEST_MEMORY = 0.1
ALL_BATCHES = range(2**62)
LARGEST_FLOAT = torch.finfo(torch.float32).max


class TrainingRows(NamedTuple):
    """The data that batches are drawn from."""

    values: Tensor  # float32 in 0..1, or 0/1 as uint8
    pair_table: PairTable  # only λ > 0 needs one. It may change in place between epochs
    sampled: bool  # grey values are drawn as 0/1 afresh in each batch


class Factors(NamedTuple):
    """The numbers that change from one update to the next, as tensors with one value."""

    rate: Tensor  # it multiplies the learning rate
    average_share: Tensor


Train = Callable[[range, range], None]
"""Trains one state on these epochs, and on these batches of each."""


def batch_count(rows: TrainingRows, settings: Training) -> int:
    return math.ceil(len(rows.values) / settings.batch_size)


def gradient(
    state: State, rows: TrainingRows, batch: Tensor, settings: Training, uniform: Uniform
) -> Parameters:
    """The gradient on one batch: that of the likelihood − λ·∇log B − decay·W − l1·sign(W).

    As a side effect, the persistent chains and the centring offsets in `state` move on.
    """

    def present(indices: Tensor) -> Tensor:
        values = rows.values[indices].to(state.model.weights.dtype)
        return bernoulli(values, uniform) if rows.sampled else values

    likelihood_weight, term_weight = term_weights(settings.lambda_)
    x = present(batch)
    h = hidden_from_visible(state.model, x)
    terms = []
    if term_weight:
        # One partner a row keeps the gradient unbiased, at a cost that is independent of k.
        partners = present(rows.pair_table.pick(batch, uniform(batch.shape)))
        terms.append(bhattacharyya_gradient(state.model, x, partners).times(-term_weight))
    if likelihood_weight:
        terms.append(contrastive_gradient(x, h, *negative_phase(state, h, settings, uniform)))
    total = terms[0] if len(terms) == 1 else terms[0].plus(terms[1])
    # Decay precedes centring, which would otherwise move the point where training comes to rest.
    if settings.weight_decay:
        _add(total.weights, -settings.weight_decay, state.model.weights)
    if settings.l1:
        _add(total.weights, -settings.l1, state.model.weights.sign())
    if settings.centered:
        state.hidden_offset.lerp_(h.mean(0), OFFSET_RATE)
    return total


def direction(state: State, ascent: Parameters, settings: Training) -> Parameters:
    """The direction of a step, from the gradient. Adam acts on the centred model's parameters."""
    offsets = state.visible_offset, state.hidden_offset
    if settings.centered:
        ascent = as_centred_gradient(ascent, *offsets)
    if settings.optimizer == "adam":
        ascent = adam_direction(state, ascent, settings)
    return as_plain_step(ascent, *offsets) if settings.centered else ascent


def negative_phase(state: State, h: Tensor, settings: Training, uniform: Uniform) -> samplers.Phase:
    """The model's samples y by the chosen sampler, and E[h | y]. `h` is E[h | x] of the batch."""
    match settings.sampler:
        case "cd":
            return samplers.cd(state.model, h, settings, uniform)
        case "rdm":
            return samplers.rdm(state.model, settings, uniform)
        case "pcd" | "ptt":
            return samplers.pcd(state.model, state.chains, settings, uniform)
        case "fpcd":
            return samplers.pcd(state.model.plus(state.fast), state.chains, settings, uniform)
        case "pt":
            base_bias = torch.logit(state.visible_offset, eps=MEAN_CLIP)
            return samplers.pt(state.model, state.chains, base_bias, settings, uniform)


def step(
    state: State,
    rows: TrainingRows,
    batch: Tensor,
    factors: Factors,
    settings: Training,
    uniform: Uniform,
) -> None:
    """v ← momentum·v + rate·direction, then θ ← θ + v. The average moves its share of the way to θ.

    Without momentum, and with Adam, which has its own, θ moves by rate·direction.
    """
    if settings.sampler == "ptt":
        samplers.trade(state, uniform)
    ascent = direction(state, gradient(state, rows, batch, settings, uniform), settings)
    if settings.sampler == "ptt":
        ascent = Parameters(*(part.mul_(state.reservoir.pace) for part in ascent))
    if settings.has_varying_rate:
        ascent = Parameters(*(part.mul_(factors.rate) for part in ascent))
    rate = settings.learning_rate
    if settings.sampler == "fpcd":
        # Fast weights (Tieleman and Hinton) learn quickly and forget, which keeps chains moving.
        for fast, part in zip(state.fast, ascent, strict=True):
            _add(fast.mul_(1 - settings.fast_decay), settings.fast_rate * rate, part)
    for parameter, speed, part in zip(state.model, state.velocity, ascent, strict=True):
        if settings.momentum and settings.optimizer == "sgd":
            parameter.add_(_add(speed.mul_(settings.momentum), rate, part))
        else:
            _add(parameter, rate, part)
    if settings.averaging:
        for mean, parameter in zip(state.average, state.model, strict=True):
            mean.lerp_(parameter, factors.average_share)


def average_share(number: int, settings: Training) -> float:
    """The weight of this update's model in the average. Updates count from 1."""
    return 1 / max(1, min(settings.averaging, LONGEST_MEMORY * number))


def update(
    state: State,
    rows: TrainingRows,
    batch: Tensor,
    number: int,
    settings: Training,
    uniform: Uniform,
) -> None:
    """Make the step that has this number, counted from 1 through all epochs."""
    values = rate_factor(number, settings), average_share(number, settings)
    factors = Factors(*(state.model.weights.new_full((), value) for value in values))
    step(state, rows, batch, factors, settings, uniform)


def schedule(
    rows: TrainingRows, settings: Training, seed: int, epochs: range, batches: range
) -> Iterator[tuple[Tensor, int, int]]:
    """Each update's batch, number and seed.

    They depend only on `seed`, the epoch and the batch, so training can resume at any update.
    """
    device, count = rows.values.device, batch_count(rows, settings)
    for epoch in epochs:
        draws = seeded_uniform(derive_seed(seed, epoch), device)([len(rows.values)])
        order = torch.argsort(draws, stable=True)
        for index in range(batches.start, min(batches.stop, count)):
            batch = order[index * settings.batch_size : (index + 1) * settings.batch_size]
            yield batch, epoch * count + index + 1, derive_seed(seed, epoch, index)


def train_epochs(
    state: State,
    rows: TrainingRows,
    settings: Training,
    seed: int,
    epochs: range,
    batches: range = ALL_BATCHES,
) -> None:
    """Train in place, on these batches of each epoch."""
    for batch, number, own_seed in schedule(rows, settings, seed, epochs, batches):
        update(state, rows, batch, number, settings, seeded_uniform(own_seed, batch.device))


def trainer(state: State, rows: TrainingRows, settings: Training, seed: int) -> Train:
    """A function that trains `state`. Other backends do their setting up at this point."""
    return partial(train_epochs, state, rows, settings, seed)


def _add(total: Tensor, factor: float, part: Tensor) -> Tensor:
    """total += factor·part, in one pass."""
    # torch refuses a finite factor beyond float32. With inf, an absurd setting diverges instead.
    return total.add_(part, alpha=factor if abs(factor) <= LARGEST_FLOAT else factor * math.inf)
