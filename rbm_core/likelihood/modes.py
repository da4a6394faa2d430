"""Finding a model's modes, and standing a ladder's feet in them.

As β rises, chains from independent units at the base rates settle in whichever mode forms first.
A narrow mode can hold nearly all the mass at β = 1, and be found by none of them. Such modes lie
near the data, so short chains from its rows find them. Poor feet cost precision, and add no bias.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from rbm_core.effort import Effort
from rbm_core.likelihood.ais import AisEstimator
from rbm_core.model.equations import (
    MEAN_CLIP,
    Parameters,
    free_energy,
    hidden_from_visible,
    softplus,
    visible_from_hidden,
    visible_input,
)
from rbm_core.model.ladder import Ladder, plain_ladder
from rbm_core.model.random_numbers import bernoulli, seeded_uniform
from rbm_core.seeds import derive_seed

SCOUT_STEPS, MEAN_FIELD_STEPS = 12, 4
# A scout is dropped if the bound on the mass around it is so many nats below the best. The bound
# is loose, hence the wide margin.
HOPELESS_NATS = 40
LEAST_DISTANCE = 0.5  # between two feet, in the means of all units
PULL = 0.5  # of all scouts' mean on each foot, in scouts. A foot that is too narrow traps chains
PILOT = Effort(256, 100)


class Scouting(NamedTuple):
    """How hard to look for modes."""

    scouts: int
    feet: int  # at most, beside the first


QUICK, CAREFUL = Scouting(48, 7), Scouting(256, 15)


def find_ladder(
    model: Parameters,
    rows: Tensor,
    base_rates: Tensor,
    scouting: Scouting,
    estimator: AisEstimator,
    seed: int,
    hints: Tensor | None = None,
    first_share: float = 0.5,
) -> Ladder:
    """A ladder with a foot at the base rates, and one in each heavy mode that scouts find.

    Args:
        model: The model at the top of the ladder.
        rows: Rows of data, at which the scouts start.
        base_rates: The visible means of the first foot.
        scouting: How many scouts and feet to use.
        estimator: Runs the scouts.
        seed: Every random number follows from it.
        hints: Visible means at which more scouts start, such as the feet of a similar model.
        first_share: The share of the chains that start at the first foot.
    """
    model, rates = Parameters(*(tensor.float() for tensor in model)), base_rates.float()
    uniform = seeded_uniform(derive_seed(seed, "scouts"), rows.device)
    chosen = rows[(uniform([scouting.scouts]).double() * len(rows)).long()].float()
    # Training pushes down only what its chains visit, so heavy modes also grow far from the data.
    remote = torch.stack([0 * rates, 0 * rates + 1, 0 * rates + 0.5, 1 - rates])
    starts = torch.cat([chosen, remote, remote[:0] if hints is None else hints])
    x = estimator.gibbs(model, bernoulli(starts, uniform), SCOUT_STEPS, derive_seed(seed, "walk")).x
    h = hidden_from_visible(model, x)
    means, bounds = torch.cat([visible_from_hidden(model, h), h], 1), _mass_bounds(model, h)
    shortfall = (bounds.max() - bounds).nan_to_num()
    is_hopeful = shortfall < HOPELESS_NATS
    feet = torch.logit(_centres(means[is_hopeful], shortfall[is_hopeful], scouting.feet), MEAN_CLIP)
    first, shares = plain_ladder(rates, h.shape[1]), feet.new_ones(len(feet)) / len(feet)
    return Ladder(
        torch.cat([first.visible_bias, feet[:, : len(rates)]]),
        torch.cat([first.hidden_bias, feet[:, len(rates) :]]),
        torch.cat([first_share * first.shares, (1 - first_share) * shares]),
    )


def ladder_to_keep(
    model: Parameters, rows: Tensor, base_rates: Tensor, estimator: AisEstimator, seed: int
) -> Ladder:
    """A carefully found ladder, in which the feet that lead to more mass get more of the chains."""
    ladder = find_ladder(model, rows, base_rates, CAREFUL, estimator, seed)
    pilot = estimator.ascend(model, ladder, PILOT, derive_seed(seed, "pilot"))
    # Only halfway, since the pilot is short.
    return ladder._replace(shares=(ladder.shares + pilot.masses.float()) / 2)


def _mass_bounds(model: Parameters, h: Tensor) -> Tensor:
    """The mean-field lower bound on log Z, near each of these hidden means."""
    for _ in range(MEAN_FIELD_STEPS - 1):
        h = hidden_from_visible(model, visible_from_hidden(model, h))
    inputs = visible_input(model, h)
    x = torch.sigmoid(inputs)
    return (softplus(inputs) - x * inputs).sum(1) - free_energy(model, x)


def _centres(means: Tensor, shortfall: Tensor, most: int) -> Tensor:
    """Group the scouts around far-apart leaders, the heaviest first, and average each group."""
    distances = torch.cdist(means, means).fill_diagonal_(0)
    preference = torch.exp(-2 * shortfall / HOPELESS_NATS)
    leaders = [int(shortfall.argmin())]
    nearest = distances[leaders[0]]
    while len(leaders) < most and nearest.max() > LEAST_DISTANCE:
        leaders.append(int((nearest * preference).argmax()))
        nearest = torch.minimum(nearest, distances[leaders[-1]])
    members = torch.nn.functional.one_hot(distances[leaders].argmin(0), len(leaders)).T.float()
    members += PULL / len(means)
    return members @ means / members.sum(1, keepdim=True)
