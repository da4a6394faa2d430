"""log Z by annealed importance sampling (Salakhutdinov and Murray), and in reverse (Burda et al.).

Both become exact as the steps grow. Until then AIS tends to miss mass, which makes its likelihood
too high. Reverse AIS starts in the data, and tends to err the other way.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from rbm_core.backends.backend import Backend
from rbm_core.effort import Effort
from rbm_core.measures import smc
from rbm_core.model.equations import Parameters, independent_units
from rbm_core.model.random_numbers import seeded_uniform
from rbm_core.model.tensors import unit_sums
from rbm_core.seeds import derive_seed
from rbm_core.system.threads import threads

CHAINS_PER_BLOCK = 128
STEPS_PER_STRETCH = 250  # between two reports of progress
CHAINS_PER_ROW = 2

OnProgress = Callable[[str, float], None]
"""Hears the name of a method, and the share of its work that is done."""


class Estimate(NamedTuple):
    log_z: float
    stderr: float


def smoothed_means(x: Tensor) -> Tensor:
    """Each unit's mean with add-one smoothing, as a base rate for AIS.

    The plain mean of a few rows may be 0 or 1, and chains would then never try the other value.
    """
    return (unit_sums(x) + 1) / (len(x) + 2)


@dataclass(frozen=True)
class AisEstimator:
    """Estimates log Z by chains between a model and independent units at the `base_rates`."""

    base_rates: Tensor
    backend: Backend
    threads: int = 1
    on_progress: OnProgress = lambda method, share: None

    def ais(self, model: Parameters, effort: Effort, seed: int) -> Estimate:
        """log Z, from chains that start at the independent units and end at the model."""
        seed = derive_seed(seed, "ais", *effort)
        base = independent_units(self.base_rates, len(model.hidden_bias))
        x = smc.start_particles(base, effort.chains, seed).states
        betas = [step / effort.steps for step in range(effort.steps + 1)]
        log_weights = self._walk("ais", model, base, x, betas, seed)
        log_z = smc.independent_log_z(base) + smc.log_mean_weight(log_weights)
        return Estimate(log_z, smc.standard_error(log_weights))

    def reverse_ais(self, model: Parameters, x: Tensor, effort: Effort, seed: int) -> Estimate:
        """The log Z that is implied by a cautious estimate of P(x), for some of the rows `x`.

        It serves as a check, and takes half the chains of `effort`.
        """
        seed = derive_seed(seed, "reverse ais", *effort)
        base = independent_units(self.base_rates, len(model.hidden_bias))
        rows = max(2, effort.chains // 2 // CHAINS_PER_ROW)
        order = seeded_uniform(seed, x.device)([len(x)]).argsort()
        chosen = order.repeat(math.ceil(rows / len(x)))[:rows].repeat_interleave(CHAINS_PER_ROW)
        # β = 1 comes twice, since the reverse of the last step moves before it reweights.
        betas = [1.0, *(step / effort.steps for step in range(effort.steps, -1, -1))]
        log_weights = self._walk("reverse_ais", model, base, x[chosen], betas, seed)
        by_row = log_weights.view(rows, -1).logsumexp(1) - math.log(CHAINS_PER_ROW)
        log_z = smc.independent_log_z(base) - float(by_row.mean())
        return Estimate(log_z, float(by_row.std()) / math.sqrt(rows))

    def _walk(
        self,
        method: str,
        model: Parameters,
        base: Parameters,
        x: Tensor,
        betas: list[float],
        seed: int,
    ) -> Tensor:
        model = Parameters(*(tensor.float().contiguous() for tensor in model))
        blocks = list(torch.split(x.float(), CHAINS_PER_BLOCK))
        log_weights = x.new_zeros(len(x), dtype=torch.float64)
        starts = range(0, len(betas) - 1, STEPS_PER_STRETCH)
        with threads(self.threads):
            for done, first in enumerate(starts):
                self.on_progress(method, done / len(starts))
                stretch, base_bias = betas[first : first + STEPS_PER_STRETCH + 1], base.visible_bias
                walks = [
                    self.backend.walk_chains(
                        model, base_bias.float(), block, stretch, derive_seed(seed, first, number)
                    )
                    for number, block in enumerate(blocks)
                ]
                blocks = [states for states, _ in walks]
                log_weights += torch.cat([changes for _, changes in walks])
        self.on_progress(method, 1.0)
        return log_weights
