"""Samples that give each mode the model's own weight, from chains that climb its ladder."""

from typing import NamedTuple

import torch
from torch import Tensor

from rbm_core.effort import Effort
from rbm_core.likelihood.ais import AisEstimator
from rbm_core.measures.importance import effective_size, systematic_resample
from rbm_core.model.equations import Parameters
from rbm_core.model.ladder import Ladder
from rbm_core.model.random_numbers import seeded_uniform
from rbm_core.seeds import derive_seed
from rbm_core.system.blocks import row_blocks


class Drawn(NamedTuple):
    x: Tensor  # as bytes, in random order
    effective_size: float  # how many independent draws the chains were worth


def draw(
    model: Parameters,
    ladder: Ladder,
    count: int,
    effort: Effort,
    rounds: int,
    estimator: AisEstimator,
    seed: int,
) -> Drawn:
    """Draw `count` rows from chains that have climbed the ladder, in proportion to their weights.

    Up to `rounds` sets of chains are run, until they are worth as many independent draws as one
    set has chains. A chain that is picked several times gives different rows, since Gibbs steps
    follow, half as many as the climb had.
    """
    ends, weights = [], []
    for number in range(rounds):
        ascent = estimator.ascend(model, ladder, effort, derive_seed(seed, "round", number))
        ends.append(ascent.x.to(torch.uint8))
        weights.append(ascent.log_weights)
        if (worth := effective_size(torch.cat(weights))) >= 0.9 * effort.chains:
            break
    uniform = seeded_uniform(derive_seed(seed, "picks"), ladder.shares.device)
    picks = systematic_resample(torch.cat(weights), count, uniform)[uniform([count]).argsort()]
    states, steps = torch.cat(ends), max(1, effort.steps // 2)
    moved = [
        estimator.gibbs(model, states[picks[block]], steps, derive_seed(seed, number)).x.byte()
        for number, block in enumerate(row_blocks((count, sum(model.weights.shape))))
    ]
    return Drawn(torch.cat(moved), worth)
