"""The training loop on the CPU. It makes the update of `rbm_core.training`.

A batch lives in two stacks of rows, `visible` and `hidden`. Each holds the data, then the partners
if λ > 0, then the chains if λ < ∞. `hidden` ends up holding the objective's derivative by each
row's hidden input, so one product, visibleᵀ · hidden, gives every term of W's gradient.
The products go to BLAS. What lies between them is fused into flat loops.

An epoch's key gives sub-stream 0 to the shuffle, and the next ones to its batches. A batch's key
gives one to each block of draws, in the order in which the torch path asks for them.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32, int64, uint64
from numpy.typing import NDArray

from rbm_core import training
from rbm_core.kernels.arrays import Arrays, Floats, views
from rbm_core.kernels.ascent import ascend, average, decay_and_centre, follow_means
from rbm_core.kernels.compilation import kernel
from rbm_core.kernels.elementwise import random_bits, sigmoid, split_key, uniform
from rbm_core.settings import Training, term_weights
from rbm_core.state import State
from rbm_core.training import TrainingRows

Indices = NDArray[int64]

SAMPLERS = ("cd", "pcd")


class Step(NamedTuple):
    rate: float32
    momentum: float32
    decay: float32
    likelihood_weight: float32
    term_weight: float32
    gibbs_steps: int
    batch_size: int
    averaging: int
    sampled: bool
    probabilities: bool
    centered: bool
    # Constants from outside the kernels come in here, since numba would cache their old values.
    offset_rate: float32
    longest_memory: float


class Views(NamedTuple):
    """Of the parts of a `State`."""

    model: Arrays
    velocity: Arrays
    average: Arrays
    chains: Floats  # CD has none
    visible_offset: Floats
    hidden_offset: Floats


def train_epochs(
    state: State,
    rows: TrainingRows,
    settings: Training,
    seed: int,
    epochs: range,
    batches: range = training.ALL_BATCHES,
) -> None:
    """As `rbm_core.training.train_epochs`, which takes over for the rarer samplers."""
    if settings.sampler not in SAMPLERS:
        training.train_epochs(state, rows, settings, seed, epochs, batches)
        return
    likelihood_weight, term_weight = term_weights(settings.lambda_)
    if term_weight and not rows.neighbours.shape[1]:
        raise ValueError("λ > 0 needs at least one neighbour for each row")
    with np.errstate(over="ignore"):  # an absurd setting becomes inf, and the trial diverges
        step = Step(
            float32(settings.learning_rate),
            float32(settings.momentum),
            float32(settings.weight_decay),
            float32(likelihood_weight),
            float32(term_weight),
            settings.gibbs_steps,
            min(settings.batch_size, len(rows.values)),
            settings.averaging,
            rows.sampled,
            settings.last_visible == "probabilities",
            settings.centered,
            float32(training.OFFSET_RATE),
            training.LONGEST_MEMORY,
        )
    arrays = Views(
        views(state.model),
        views(state.velocity),
        views(state.average),
        state.chains.numpy(),
        state.visible_offset.numpy(),
        state.hidden_offset.numpy(),
    )
    data = rows.values.numpy(), rows.neighbours.numpy()
    _train(
        arrays,
        *data,
        step,
        uint64(seed),
        (epochs.start, epochs.stop),
        (batches.start, batches.stop),
    )


@kernel
def _train(
    state: Views,
    values: Floats,
    neighbours: Indices,
    step: Step,
    seed: uint64,
    epochs: tuple[int, int],
    part: tuple[int, int],
) -> None:
    weights, visible_bias, hidden_bias = state.model
    stack = 2 * step.batch_size + max(step.batch_size, len(state.chains))
    visible = np.empty((stack, len(visible_bias)), float32)
    hidden = np.empty((stack, len(hidden_bias)), float32)
    gradient = np.empty_like(weights), np.empty_like(visible_bias), np.empty_like(hidden_bias)
    order = np.empty(len(values), int64)
    batches = -(-len(values) // step.batch_size)
    for epoch in range(epochs[0], epochs[1]):
        epoch_key = split_key(seed, epoch)
        shuffle(order, split_key(epoch_key, 0))
        for index in range(part[0], min(part[1], batches)):
            batch = order[index * step.batch_size : (index + 1) * step.batch_size]
            key = split_key(epoch_key, 1 + index)
            _sum_gradient(state, values, neighbours, batch, step, key, visible, hidden, gradient)
            share, decay = float32(1 / len(batch)), step.decay
            if step.centered:
                offsets = state.visible_offset, state.hidden_offset
                decay_and_centre(gradient, weights, decay * float32(len(batch)), *offsets)
                decay = float32(0)
            ascend(state.model, state.velocity, gradient, share, step.rate, step.momentum, decay)
            if step.averaging:
                memory = min(step.averaging, step.longest_memory * (epoch * batches + index + 1))
                average(state.average, state.model, float32(1 / max(1, memory)))


@kernel
def shuffle(order: Indices, key: uint64) -> None:
    """Fill `order` with a random permutation, by the inside-out form of Fisher–Yates."""
    for i in range(len(order)):
        j = (uint64(random_bits(key, i)) * uint64(i + 1)) >> uint64(32)
        order[i] = order[j]
        order[j] = i


@kernel
def _sum_gradient(
    state: Views,
    values: Floats,
    neighbours: Indices,
    batch: Indices,
    step: Step,
    key: uint64,
    visible: Floats,
    hidden: Floats,
    gradient: Arrays,
) -> None:
    """Write CD − λ∇B, summed over the batch, to `gradient`."""
    weights, _, hidden_bias = state.model
    n, is_persistent = len(batch), len(state.chains) > 0
    given = 2 * n if step.term_weight > 0 else n
    count = len(state.chains) if is_persistent else n
    used = given + count if step.likelihood_weight > 0 else given
    x, h = visible[:n], hidden[:n]
    chains, h_chains = visible[given:used], hidden[given:used]

    draws = _present(values, neighbours, batch, step, key, visible)
    _affine(visible[:given], weights, hidden_bias, hidden[:given])
    if step.centered:
        follow_means(h, state.hidden_offset, step.offset_rate)
    if step.term_weight > 0:
        if not is_persistent:
            _draw(h.ravel(), h_chains.ravel(), split_key(key, draws))
        _pair_derivatives(h.ravel(), hidden[n:given].ravel(), step)
    elif is_persistent:
        _scaled_sigmoid(h.ravel(), float32(1))
    else:
        _sigmoid_and_sample(h.ravel(), h_chains.ravel(), split_key(key, draws))

    gradient[1][:] = 0
    if step.likelihood_weight > 0:
        _run_chains(state, step, key, draws if is_persistent else draws + 1, chains, h_chains)
        _scaled_sigmoid(h_chains.ravel(), float32(-n / count))
        _add_rows(x, float32(1), gradient[1])
        _add_rows(chains, float32(-n / count), gradient[1])

    np.dot(visible[:used].T, hidden[:used], gradient[0])
    gradient[2][:] = 0
    _add_rows(hidden[:used], float32(1), gradient[2])


@kernel
def _run_chains(state: Views, step: Step, key: uint64, draws: int, x: Floats, h: Floats) -> None:
    """From the hidden states in `h`, or PCD's own. Leaves the last rows and their hidden inputs."""
    weights, visible_bias, hidden_bias = state.model
    kept = state.chains
    _affine(kept if len(kept) else h, weights.T, visible_bias, x)
    for _ in range(step.gibbs_steps - 1):
        _sample_inputs(x.ravel(), split_key(key, draws))
        _affine(x, weights, hidden_bias, h)
        _sample_inputs(h.ravel(), split_key(key, draws + 1))
        _affine(h, weights.T, visible_bias, x)
        draws += 2
    if not step.probabilities or len(kept):
        drawn = x.copy() if step.probabilities else x
        _sample_inputs(drawn.ravel(), split_key(key, draws))
        _affine(drawn, weights, hidden_bias, h)
        _draw(h.ravel(), kept.ravel(), split_key(key, draws + 1))
    if step.probabilities:
        _scaled_sigmoid(x.ravel(), float32(1))
        _affine(x, weights, hidden_bias, h)


@kernel
def _present(
    values: Floats, neighbours: Indices, batch: Indices, step: Step, key: uint64, visible: Floats
) -> int:
    """Put the batch and its partners in `visible`. Returns the number of blocks drawn."""
    n, draws = len(batch), 0
    for i in range(n):
        _copy_row(values, batch[i], visible, i)
    if step.sampled:
        _sample(visible[:n].ravel(), split_key(key, draws))
        draws += 1
    if step.term_weight > 0:
        choices = split_key(key, draws)
        draws += 1
        for i in range(n):
            choice = int(np.float64(uniform(choices, i)) * neighbours.shape[1])
            _copy_row(values, neighbours[batch[i], choice], visible, n + i)
        if step.sampled:
            _sample(visible[n : 2 * n].ravel(), split_key(key, draws))
            draws += 1
    return draws


@kernel
def _copy_row(source: Floats, row: int, target: Floats, position: int) -> None:
    for j in range(source.shape[1]):
        target[position, j] = source[row, j]


@kernel
def _affine(rows: Floats, matrix: Floats, bias: Floats, out: Floats) -> None:
    np.dot(rows, matrix, out)
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] += bias[j]


@kernel
def _add_rows(rows: Floats, sign: float32, total: Floats) -> None:
    for i in range(rows.shape[0]):
        for j in range(rows.shape[1]):
            total[j] += sign * rows[i, j]


@kernel
def _sample(probabilities: Floats, key: uint64) -> None:
    for i in range(len(probabilities)):
        probabilities[i] = float32(uniform(key, i) < probabilities[i])


@kernel
def _sample_inputs(inputs: Floats, key: uint64) -> None:
    for i in range(len(inputs)):
        inputs[i] = float32(uniform(key, i) < sigmoid(inputs[i]))


@kernel
def _sigmoid_and_sample(inputs: Floats, samples: Floats, key: uint64) -> None:
    for i in range(len(inputs)):
        probability = sigmoid(inputs[i])
        inputs[i] = probability
        samples[i] = float32(uniform(key, i) < probability)


@kernel
def _draw(inputs: Floats, samples: Floats, key: uint64) -> None:
    for i in range(len(samples)):
        samples[i] = float32(uniform(key, i) < sigmoid(inputs[i]))


@kernel
def _scaled_sigmoid(inputs: Floats, factor: float32) -> None:
    for i in range(len(inputs)):
        inputs[i] = factor * sigmoid(inputs[i])


@kernel
def _pair_derivatives(a: Floats, a_partners: Floats, step: Step) -> None:
    """Replace the pairs' hidden inputs by the objective's derivatives."""
    half_weight = step.term_weight * float32(0.5)
    for i in range(len(a)):
        own, partner = sigmoid(a[i]), sigmoid(a_partners[i])
        midpoint = sigmoid((a[i] + a_partners[i]) * float32(0.5))
        a[i] = step.likelihood_weight * own - half_weight * (midpoint - own)
        a_partners[i] = -half_weight * (midpoint - partner)
