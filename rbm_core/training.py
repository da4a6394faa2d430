"""Training in torch: the reference for the kernels, and the path that runs on a GPU."""

from typing import NamedTuple

import torch
from torch import Tensor

from rbm_core.bhattacharyya import bhattacharyya_gradient
from rbm_core.contrastive import contrastive_gradient
from rbm_core.model import Parameters
from rbm_core.sampling import Uniform, bernoulli, seeded_uniform
from rbm_core.seeds import derive_seed
from rbm_core.settings import Training, term_weights


class TrainingRows(NamedTuple):
    values: Tensor  # float32, in 0..1
    neighbours: Tensor  # rows × k indices into `values`. It has no columns without labels
    sampled: bool  # grey values are drawn as 0/1 afresh in each batch


def update(
    model: Parameters,
    velocity: Parameters,
    rows: TrainingRows,
    batch: Tensor,
    settings: Training,
    uniform: Uniform,
) -> None:
    """v ← momentum·v + rate·(CD − λ∇B − decay·W), then θ ← θ + v, in place."""

    def present(indices: Tensor) -> Tensor:
        return bernoulli(rows.values[indices], uniform) if rows.sampled else rows.values[indices]

    likelihood_weight, term_weight = term_weights(settings.lambda_)
    x = present(batch)
    terms: list[tuple[float, Parameters]] = []
    if term_weight:
        # One neighbour a row keeps the gradient unbiased, at a cost that is independent of k.
        choice = (uniform(batch.shape).double() * rows.neighbours.shape[1]).long()
        partners = present(rows.neighbours[batch, choice])
        terms.append((-term_weight, bhattacharyya_gradient(model, x, partners)))
    if likelihood_weight:
        terms.append((1.0, contrastive_gradient(model, x, settings.gibbs_steps, uniform)))

    for index, (parameter, speed) in enumerate(zip(model, velocity, strict=True)):
        ascent = sum(weight * gradient[index] for weight, gradient in terms)
        if parameter is model.weights:
            ascent = ascent - settings.weight_decay * parameter
        speed.mul_(settings.momentum).add_(settings.learning_rate * ascent)
        parameter.add_(speed)


def train_epochs(
    model: Parameters,
    velocity: Parameters,
    rows: TrainingRows,
    settings: Training,
    seed: int,
    epochs: range,
) -> None:
    """Train in place. An epoch's random numbers depend on the seed and its own number alone."""
    for epoch in epochs:
        uniform = seeded_uniform(derive_seed(seed, epoch), rows.values.device)
        order = torch.argsort(uniform([len(rows.values)]), stable=True)
        for batch in order.split(settings.batch_size):  # type: ignore[no-untyped-call]
            update(model, velocity, rows, batch, settings, uniform)
