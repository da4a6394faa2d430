"""The training loop on the CPU. It makes the update of `rbm_core.training`.

A batch lives in two stacks of rows, `visible` and `hidden`. Each holds the data, then the partners
if λ > 0, then the chains if λ < ∞. `hidden` ends up holding the objective's derivative by each
row's hidden input, so one product, visibleᵀ · hidden, gives every term of W's gradient.
The products go to BLAS. What lies between them is fused into flat loops that allocate nothing.

An epoch's key gives sub-stream 0 to the shuffle, and the next ones to its batches. A batch's key
gives one to each block of draws, in the order in which the torch path asks for them.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32, int64, uint64
from numpy.typing import NDArray

from rbm_core.kernels.arrays import Arrays, Floats, views
from rbm_core.kernels.compilation import kernel
from rbm_core.kernels.elementwise import random_bits, sigmoid, split_key, uniform
from rbm_core.model import Parameters
from rbm_core.settings import Training, term_weights
from rbm_core.training import TrainingRows

Indices = NDArray[int64]

# Momentum shrinks an idle velocity into the denormals, which many CPUs handle slowly.
NEGLIGIBLE = float32(1e-30)


class Step(NamedTuple):
    rate: float32
    momentum: float32
    decay: float32
    likelihood_weight: float32
    term_weight: float32
    gibbs_steps: int
    batch_size: int
    sampled: bool


def train_epochs(
    model: Parameters,
    velocity: Parameters,
    rows: TrainingRows,
    settings: Training,
    seed: int,
    epochs: range,
) -> None:
    """As `rbm_core.training.train_epochs`, on views of the same tensors."""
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
            rows.sampled,
        )
    data = rows.values.numpy(), rows.neighbours.numpy()
    _train(views(model), views(velocity), *data, step, uint64(seed), epochs.start, epochs.stop)


@kernel
def _train(
    model: Arrays,
    velocity: Arrays,
    values: Floats,
    neighbours: Indices,
    step: Step,
    seed: uint64,
    first_epoch: int,
    end_epoch: int,
) -> None:
    weights, visible_bias, hidden_bias = model
    visible = np.empty((3 * step.batch_size, len(visible_bias)), float32)
    hidden = np.empty((3 * step.batch_size, len(hidden_bias)), float32)
    gradient = np.empty_like(weights), np.empty_like(visible_bias), np.empty_like(hidden_bias)
    order = np.empty(len(values), int64)
    for epoch in range(first_epoch, end_epoch):
        epoch_key = split_key(seed, epoch)
        shuffle(order, split_key(epoch_key, 0))
        for start in range(0, len(order), step.batch_size):
            batch = order[start : start + step.batch_size]
            key = split_key(epoch_key, 1 + start // step.batch_size)
            _sum_gradient(model, values, neighbours, batch, step, key, visible, hidden, gradient)
            share = float32(1 / len(batch))
            _ascend(
                weights.ravel(), velocity[0].ravel(), gradient[0].ravel(), share, step.decay, step
            )
            _ascend(visible_bias, velocity[1], gradient[1], share, float32(0), step)
            _ascend(hidden_bias, velocity[2], gradient[2], share, float32(0), step)


@kernel
def shuffle(order: Indices, key: uint64) -> None:
    """Fill `order` with a random permutation, by the inside-out form of Fisher–Yates."""
    for i in range(len(order)):
        j = (uint64(random_bits(key, i)) * uint64(i + 1)) >> uint64(32)
        order[i] = order[j]
        order[j] = i


@kernel
def _sum_gradient(
    model: Arrays,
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
    weights, visible_bias, hidden_bias = model
    n = len(batch)
    given = 2 * n if step.term_weight > 0 else n
    used = given + n if step.likelihood_weight > 0 else given
    x, h = visible[:n], hidden[:n]
    chains, h_chains = visible[given:used], hidden[given:used]

    draws = _present(values, neighbours, batch, step, key, visible)
    _affine(visible[:given], weights, hidden_bias, hidden[:given])
    if step.term_weight > 0:
        _pair_derivatives(
            h.ravel(), hidden[n:given].ravel(), h_chains.ravel(), step, split_key(key, draws)
        )
    else:
        _sigmoid_and_sample(h.ravel(), h_chains.ravel(), split_key(key, draws))

    gradient[1][:] = 0
    if step.likelihood_weight > 0:
        for gibbs in range(step.gibbs_steps):
            if gibbs > 0:
                _sample_inputs(h_chains.ravel(), split_key(key, draws + 2 * gibbs))
            _affine(h_chains, weights.T, visible_bias, chains)
            _sample_inputs(chains.ravel(), split_key(key, draws + 2 * gibbs + 1))
            _affine(chains, weights, hidden_bias, h_chains)
        _negative_sigmoid(h_chains.ravel())
        _add_rows(x, float32(1), gradient[1])
        _add_rows(chains, float32(-1), gradient[1])

    np.dot(visible[:used].T, hidden[:used], gradient[0])
    gradient[2][:] = 0
    _add_rows(hidden[:used], float32(1), gradient[2])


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
def _negative_sigmoid(inputs: Floats) -> None:
    for i in range(len(inputs)):
        inputs[i] = -sigmoid(inputs[i])


@kernel
def _pair_derivatives(
    a: Floats, a_partners: Floats, samples: Floats, step: Step, key: uint64
) -> None:
    """Replace the pairs' hidden inputs by the derivatives, and draw the chains' first h."""
    for i in range(len(samples)):
        samples[i] = float32(uniform(key, i) < sigmoid(a[i]))
    half_weight = step.term_weight * float32(0.5)
    for i in range(len(a)):
        own, partner = sigmoid(a[i]), sigmoid(a_partners[i])
        midpoint = sigmoid((a[i] + a_partners[i]) * float32(0.5))
        a[i] = step.likelihood_weight * own - half_weight * (midpoint - own)
        a_partners[i] = -half_weight * (midpoint - partner)


@kernel
def _ascend(
    parameter: Floats, velocity: Floats, total: Floats, share: float32, decay: float32, step: Step
) -> None:
    for i in range(len(parameter)):
        speed = step.momentum * velocity[i] + step.rate * (share * total[i] - decay * parameter[i])
        speed = float32(0) if abs(speed) < NEGLIGIBLE else speed
        velocity[i] = speed
        parameter[i] += speed
