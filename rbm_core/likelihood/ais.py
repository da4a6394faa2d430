"""log Z by annealed importance sampling (Salakhutdinov and Murray), and in reverse (Burda et al.).

Both become exact as the steps grow. Until then AIS tends to miss mass, which makes its likelihood
too high. Reverse AIS starts in the data, and tends to err the other way.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rbm_core.backends.backend import Backend
from rbm_core.effort import Effort
from rbm_core.measures import importance
from rbm_core.measures.ais_walk import Chains
from rbm_core.model.equations import Parameters
from rbm_core.model.ladder import Ladder, plain_ladder
from rbm_core.model.random_numbers import bernoulli, seeded_uniform
from rbm_core.model.tensors import unit_sums
from rbm_core.seeds import derive_seed
from rbm_core.system.threads import threads

CHAINS_PER_BLOCK = 128
BETAS_PER_STRETCH = 500  # between two reports of progress. It is even, so the layers keep turns
CHAINS_PER_ROW = 2
FEWEST_PER_FOOT = 2  # chains, or their variance would be unknown

OnProgress = Callable[[str, float], None]
"""Hears the name of a method, and the share of its work that is done."""


class Estimate(NamedTuple):
    log_z: float
    stderr: float


class Ascent(NamedTuple):
    """Chains that have climbed a ladder. Weighted, they are draws from the model."""

    x: Tensor
    log_weights: Tensor  # the mean weight estimates Z
    counts: list[int]  # how many started at each foot, in order

    @property
    def masses(self) -> Tensor:
        """The share of all the weight that came from each foot."""
        parts = torch.split(self.log_weights.softmax(0), self.counts)
        return torch.stack([part.sum() for part in parts])

    @property
    def estimate(self) -> Estimate:
        stderr = importance.standard_error(self.log_weights, self.counts)
        return Estimate(importance.log_mean_weight(self.log_weights), stderr)


def smoothed_means(x: Tensor) -> Tensor:
    """Each unit's mean with add-one smoothing, as a base rate for AIS.

    The plain mean of a few rows may be 0 or 1, and chains would then never try the other value.
    """
    return (unit_sums(x) + 1) / (len(x) + 2)


@dataclass(frozen=True)
class AisEstimator:
    """Runs chains up and down a model's ladder."""

    backend: Backend
    threads: int = 1
    on_progress: OnProgress = lambda method, share: None

    def ascend(self, model: Parameters, ladder: Ladder, effort: Effort, seed: int) -> Ascent:
        """Run about `effort.chains` chains from the ladder's feet up to the model."""
        seed = derive_seed(seed, "ais", *effort)
        counts = (effort.chains * ladder.shares).round().clamp(min=FEWEST_PER_FOOT).long()
        ladder = ladder._replace(shares=counts.double() / counts.sum())
        uniform = seeded_uniform(seed, counts.device)
        x, h = (
            bernoulli(torch.sigmoid(bias).repeat_interleave(counts, 0), uniform)
            for bias in (ladder.visible_bias, ladder.hidden_bias)
        )
        betas = np.linspace(0, 1, 2 * effort.steps + 1).tolist()
        ends = self._walk("ais", model, ladder, x, h, betas, seed)
        return Ascent(ends.x, ends.log_weights, counts.tolist())

    def reverse_ais(
        self, model: Parameters, ladder: Ladder, x: Tensor, effort: Effort, seed: int
    ) -> Estimate:
        """The log Z that is implied by a cautious estimate of P(x), for some of the rows `x`.

        It serves as a check, and takes half the chains of `effort`.
        """
        seed = derive_seed(seed, "reverse ais", *effort)
        rows = max(2, effort.chains // 2 // CHAINS_PER_ROW)
        order = seeded_uniform(seed, x.device)([len(x)]).argsort()
        chosen = order.repeat(math.ceil(rows / len(x)))[:rows].repeat_interleave(CHAINS_PER_ROW)
        # β = 1 comes twice, so that the hidden units are drawn before anything is weighted.
        betas = [1.0, *np.linspace(1, 0, 2 * effort.steps).tolist()]
        ends = self._walk("reverse_ais", model, ladder, x[chosen], None, betas, seed)
        by_row = ends.log_weights.view(rows, -1).logsumexp(1) - math.log(CHAINS_PER_ROW)
        return Estimate(-float(by_row.mean()), float(by_row.std()) / math.sqrt(rows))

    def gibbs(self, model: Parameters, x: Tensor, steps: int, seed: int) -> Chains:
        """Make plain Gibbs steps from the binary rows `x`, which is a walk that stays at β = 1."""
        visible, hidden = model.weights.shape
        any_ladder = plain_ladder(x.new_full([visible], 0.5, dtype=torch.float32), hidden)
        return self._walk("gibbs", model, any_ladder, x, None, [1.0] * (2 * steps + 1), seed)

    def _walk(
        self,
        method: str,
        model: Parameters,
        ladder: Ladder,
        x: Tensor,
        h: Tensor | None,
        betas: list[float],
        seed: int,
    ) -> Chains:
        model, x = Parameters(*(tensor.float().contiguous() for tensor in model)), x.float()
        h = x.new_zeros(len(x), len(model.hidden_bias)) if h is None else h
        whole = x, h, x.new_zeros(len(x), dtype=torch.float64)
        blocks = list(map(Chains, *(torch.split(part, CHAINS_PER_BLOCK) for part in whole)))
        starts = range(0, len(betas) - 1, BETAS_PER_STRETCH)
        with threads(self.threads):
            for done, first in enumerate(starts):
                self.on_progress(method, done / len(starts))
                stretch = betas[first : first + BETAS_PER_STRETCH + 1]
                blocks = [
                    self.backend.walk_chains(
                        model, ladder, block, stretch, derive_seed(seed, first, number)
                    )
                    for number, block in enumerate(blocks)
                ]
        self.on_progress(method, 1.0)
        return Chains(*(torch.cat(parts) for parts in zip(*blocks, strict=True)))
