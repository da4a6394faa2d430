"""A ladder of distributions, from one that can be drawn from exactly up to a model.

Its lowest rung is a mixture. Each part of it, a foot, has independent units: qₖ(x, h). With the
model's P*(x, h) = exp(xᵀWh + bᵀx + cᵀh), the rung at β is

    P*(x, h)^β · Σₖ shareₖ · qₖ(x, h)^(1 − β).

It sums to 1 at β = 0, and to Z at β = 1. The first foot has the data's base rates, and alone gives
the usual path of annealed importance sampling. The others stand in the model's modes, which chains
from the first foot may never reach.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from rbm_core.model.equations import MEAN_CLIP, softplus


class Ladder(NamedTuple):
    """The feet of a ladder, with a row for each."""

    visible_bias: Tensor
    hidden_bias: Tensor
    shares: Tensor  # they add up to 1

    def first_foot(self) -> "Ladder":
        return Ladder(self.visible_bias[:1], self.hidden_bias[:1], torch.ones_like(self.shares[:1]))

    def other_feet(self) -> "Ladder":
        """Without the first foot, unless that is the only one."""
        rest = slice(min(1, len(self.shares) - 1), None)
        shares = self.shares[rest] / self.shares[rest].sum()
        return Ladder(self.visible_bias[rest], self.hidden_bias[rest], shares)

    def log_z(self) -> Tensor:
        """Each foot's own log Z."""
        return softplus(torch.cat([self.visible_bias, self.hidden_bias], 1).double()).sum(1)


def plain_ladder(base_rates: Tensor, hidden_units: int) -> Ladder:
    """The ladder whose one foot has these visible means, and hidden units that are coin flips."""
    visible_bias = torch.logit(base_rates.float(), eps=MEAN_CLIP)[None]
    return Ladder(visible_bias, visible_bias.new_zeros(1, hidden_units), visible_bias.new_ones(1))
