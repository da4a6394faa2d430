"""Samples from a stored model, by Gibbs chains. It needs no torch, so a sweep's driver can draw."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from rbm_core.data.layers import Layer, features, free_energies
from rbm_core.data.source import OnProgress
from rbm_core.system.blocks import RowArray, row_blocks

Floats = NDArray[np.float32]

# In standard errors. The second is for the largest of many units.
ENERGY_GAP, UNIT_GAP = 4.0, 5.0


class Draws(NamedTuple):
    rows: NDArray[np.uint8]  # of the lowest layer's units
    probabilities: Floats  # from which they were drawn
    states: NDArray[np.uint8]  # of the top layer's visible units, where the chains ran


def draw(
    layers: Sequence[Layer],
    starts: RowArray,
    steps: int,
    random: np.random.Generator,
    on_progress: OnProgress = lambda title, share: None,
) -> Draws:
    """A chain from each start, which is P(unit = 1) for the top layer's visible units.

    A stack is sampled as a belief net: its chains run in the top layer, and end downwards.
    """
    weights, visible_bias, hidden_bias = (array.astype(np.float32) for array in layers[-1])

    def bernoulli(probabilities: RowArray) -> Floats:
        return (random.random(probabilities.shape, np.float32) < probabilities).astype(np.float32)

    blocks, parts = row_blocks(starts.shape, 8 * max(weights.shape)), []
    for number, block in enumerate(blocks):
        x = bernoulli(means := starts[block].astype(np.float32))
        for step in range(steps):
            on_progress("Sampling", (number + step / steps) / len(blocks))
            h = bernoulli(expit(x @ weights + hidden_bias))
            x = bernoulli(means := expit(h @ weights.T + visible_bias))
        states = x
        for below, below_bias, _ in reversed(layers[:-1]):
            x = bernoulli(means := expit(x @ below.T + below_bias).astype(np.float32))
        parts.append((x.astype(np.uint8), means, states.astype(np.uint8)))
    return Draws(*map(np.concatenate, zip(*parts, strict=True)))


def from_noise(layers: Sequence[Layer], count: int) -> Floats:
    return np.broadcast_to(np.float32(0.5), (count, len(layers[-1][0])))


def from_rows(
    layers: Sequence[Layer], rows: RowArray, count: int, random: np.random.Generator
) -> RowArray:
    return features(layers[:-1], rows[np.resize(random.permutation(len(rows)), count)])


def disagreement(top: Layer, first: Draws, second: Draws) -> str | None:
    """How two sets of chains differ by more than chance. Agreement is no proof of mixing."""
    energies = [free_energies(top, draws.states) for draws in (first, second)]
    gap = abs(energies[0].mean() - energies[1].mean())
    if gap > ENERGY_GAP * np.sqrt(sum(each.var() / len(each) for each in energies)) + 1e-6:
        return f"their mean free energies are {gap:.2f} nats apart"
    means = first.states.mean(0), second.states.mean(0)
    pooled = (means[0] + means[1]) / 2
    error = np.sqrt(pooled * (1 - pooled) * (1 / len(first.states) + 1 / len(second.states)))
    excess = np.abs(means[0] - means[1]) - UNIT_GAP * error
    if excess[unit := int(excess.argmax())] > 0:
        one, other = (each[unit] for each in means)
        return f"unit {unit} is on in {one:.0%} of the one kind, and {other:.0%} of the other"
    return None
