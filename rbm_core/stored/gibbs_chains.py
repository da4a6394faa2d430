"""Sampling a stored model by Gibbs chains, in NumPy, so that a sweep's driver needs no torch."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from rbm_core.data.layers import Layer, features, free_energies
from rbm_core.data.source import OnProgress
from rbm_core.system.blocks import RowArray, row_blocks

Floats = NDArray[np.float32]

# How many standard errors apart two sets of chains may be, in mean free energy and in any unit's
# mean. The second is wider, since it is tested for every unit.
ENERGY_GAP, UNIT_GAP = 4.0, 5.0
# A ladder's chains should be worth this share of the samples as independent draws, or so many.
INDEPENDENT_SHARE, ENOUGH_INDEPENDENT = 0.25, 250


class Draws(NamedTuple):
    """The ends of a set of chains, with a row for each chain."""

    rows: NDArray[np.uint8]  # the samples: 0/1 values of the lowest layer's visible units
    probabilities: Floats  # P(unit = 1), from which `rows` were drawn
    states: NDArray[np.uint8]  # the top layer's visible units, where the chains ran


class FairDraws(NamedTuple):
    """Samples in which each mode has the share that the model gives it."""

    draws: Draws
    effective_size: float  # how many independent draws they are worth


def draw(
    layers: Sequence[Layer],
    starts: RowArray,
    steps: int,
    random: np.random.Generator,
    on_progress: OnProgress = lambda title, share: None,
) -> Draws:
    """Run one Gibbs chain from each row of `starts`, and return where they end.

    A stack is sampled as a deep belief net: the chains run in the top layer, and their last states
    are passed down through the others.

    Args:
        layers: The model's layers, from the lowest.
        starts: P(unit = 1) at the start, as chains × the top layer's visible units.
        steps: The number of Gibbs steps.
        random: The source of all draws.
        on_progress: Called before each step.
    """
    weights, visible_bias, hidden_bias = (array.astype(np.float32) for array in layers[-1])

    def bernoulli(probabilities: RowArray) -> Floats:
        return (random.random(probabilities.shape, np.float32) < probabilities).astype(np.float32)

    blocks, parts = row_blocks(starts.shape, 8 * max(weights.shape)), []
    for number, block in enumerate(blocks):
        means = starts[block].astype(np.float32)
        x = bernoulli(means)
        for step in range(steps):
            on_progress("Sampling", (number + step / steps) / len(blocks))
            h = bernoulli(expit(x @ weights + hidden_bias))
            means = expit(h @ weights.T + visible_bias)
            x = bernoulli(means)
        states = x
        for below, below_bias, _ in reversed(layers[:-1]):
            means = expit(x @ below.T + below_bias).astype(np.float32)
            x = bernoulli(means)
        parts.append((x.astype(np.uint8), means, states.astype(np.uint8)))
    return Draws(*map(np.concatenate, zip(*parts, strict=True)))


def from_noise(layers: Sequence[Layer], count: int) -> Floats:
    """Starts for `count` chains, with every unit on with probability 1/2."""
    return np.broadcast_to(np.float32(0.5), (count, len(layers[-1][0])))


def from_rows(
    layers: Sequence[Layer], rows: RowArray, count: int, random: np.random.Generator
) -> RowArray:
    """Starts for `count` chains at shuffled rows of data, which repeat if there are too few."""
    return features(layers[:-1], rows[np.resize(random.permutation(len(rows)), count)])


def unevenness(effective_size: float, count: int) -> list[dict[str, str]]:
    """A warning if the chains that climbed a ladder were worth too few independent draws."""
    if effective_size >= min(INDEPENDENT_SHARE * count, ENOUGH_INDEPENDENT):
        return []
    text = (
        f"The samples stem from chains that are worth only {effective_size:.0f} independent draws, "
        "so they have not mixed well. A mode's share has a standard error of up to "
        f"{0.5 / math.sqrt(effective_size):.2f}. Draw them with more steps."
    )
    return [{"code": "samples_not_mixed", "text": text}]


def disagreement(top: Layer, first: Draws, second: Draws, worth: float = math.inf) -> str | None:
    """Describe how two sets of chains differ by more than chance, or return None.

    A difference shows that the chains have not mixed. Agreement does not prove that they have.
    `worth` is the effective size of the weighted chains from which `second` was picked.
    """
    noises = 1 / len(first.states), 1 / len(second.states) + 1 / worth
    energies = [free_energies(top, draws.states) for draws in (first, second)]
    gap = abs(energies[0].mean() - energies[1].mean())
    if gap > ENERGY_GAP * np.sqrt(np.dot([each.var() for each in energies], noises)) + 1e-6:
        return f"their mean free energies are {gap:.2f} nats apart"
    means = first.states.mean(0), second.states.mean(0)
    pooled = (means[0] + means[1]) / 2
    error = np.sqrt(pooled * (1 - pooled) * sum(noises))
    excess = np.abs(means[0] - means[1]) - UNIT_GAP * error
    unit = int(excess.argmax())
    if excess[unit] > 0:
        one, other = (each[unit] for each in means)
        return f"unit {unit} is on in {one:.0%} of the one kind, and {other:.0%} of the other"
    return None
