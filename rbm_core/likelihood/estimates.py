"""A model's log-likelihood, with the method that gave it, and whether methods agree."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from rbm_core.effort import MAX_EXACT_FOR_SCORE, MAX_EXACT_THOROUGH, SCORE, THOROUGH, Effort
from rbm_core.likelihood.ais import AisEstimator, Estimate
from rbm_core.likelihood.floor import log_mass, log_z_floor
from rbm_core.measures.exact_sum import conditioned_parts
from rbm_core.model.equations import Parameters, mean_free_energy
from rbm_core.model.ladder import Ladder
from rbm_core.model.random_numbers import seeded_uniform
from rbm_core.seeds import derive_seed
from rbm_core.system.blocks import CELLS_PER_BLOCK

Method = Literal["exact", "ais", "reverse_ais", "floor"]

FLOOR_PARTICLES = 2048

# Estimates disagree when they differ by this many standard errors, plus a gap that matters:
# 1% of the likelihood or half a nat, whichever is less. Opposite biases always leave a little.
STANDARD_ERRORS = 2
MATERIAL_SHARE, MATERIAL_NATS = 0.01, 0.5
# A gap of this size always counts, since a few rows in a missed mode raise the standard error as
# much as the gap itself.
ALWAYS_NATS = 1.0
# Reverse AIS is run again with more steps if it falls short of AIS by less than this.
NEAR_NATS, MORE_STEPS = 2.0, 3


@dataclass(frozen=True)
class Likelihood:
    log_likelihood: float  # mean over rows, in nats
    log_z: float
    method: Method
    stderr: float  # of log Z. It leaves out the sampling error of the rows

    def disagrees_with(self, other: "Likelihood") -> bool:
        noise = STANDARD_ERRORS * math.hypot(self.stderr, other.stderr)
        material = min(MATERIAL_NATS, MATERIAL_SHARE * abs(self.log_likelihood))
        return abs(self.log_z - other.log_z) > min(noise + material, ALWAYS_NATS)


class Check(NamedTuple):
    """The result of rechecking a score."""

    trusted: Likelihood  # the figure that replaces the score
    ais: Likelihood | None  # these two are None where the exact value was found
    reverse: Likelihood | None
    bound: Likelihood | None  # only if it shows AIS to be too high
    estimators_disagree: bool


class Likelihoods:
    """The mean log-likelihood of one model on the binary rows `x`, by each of the methods.

    `ladder` gives the model's ladder. An exact sum never asks for it.
    """

    def __init__(
        self,
        model: Parameters,
        ladder: Callable[[], Ladder],
        x: Tensor,
        seed: int,
        estimator: AisEstimator,
    ) -> None:
        self._model, self._x, self._seed, self._ais_estimator = model, x, seed, estimator
        self._ladder = cache(ladder)
        self._energy = mean_free_energy(model.double(), x)
        self.smaller_layer = min(model.weights.shape)

    def exact(self) -> Likelihood:
        parts, sums = conditioned_parts(self._model, MAX_EXACT_FOR_SCORE), []
        exact_log_z = self._ais_estimator.backend.exact_log_z
        self._ais_estimator.on_progress("exact", 0.0)
        with ThreadPoolExecutor(self._ais_estimator.threads) as pool:
            each = pool.map if len(parts) > 1 else map
            for own in each(lambda part: part[0] + exact_log_z(part[1]), parts):
                sums.append(own)
                self._ais_estimator.on_progress("exact", len(sums) / len(parts))
        log_z = torch.tensor(sums, dtype=torch.float64, device="cpu").logsumexp(0)
        return self._from(Estimate(float(log_z), 0.0), "exact")

    def ais(self, effort: Effort) -> Likelihood:
        ascent = self._ais_estimator.ascend(self._model, self._ladder(), effort, self._seed)
        return self._from(ascent.estimate, "ais")

    def reverse_ais(self, effort: Effort, to_modes: bool = False) -> Likelihood:
        """Down to the first foot alone, it owes nothing to the search for modes."""
        ladder = self._ladder().other_feet() if to_modes else self._ladder().first_foot()
        descent = self._model, ladder, self._x, effort, self._seed
        return self._from(self._ais_estimator.reverse_ais(*descent), "reverse_ais")

    def bounded(self, estimate: Likelihood) -> Likelihood:
        """The estimate, or the most that the likelihood can be, if that is less."""
        if estimate.log_z >= self._floor:
            return estimate
        bound = self._from(Estimate(self._floor, estimate.stderr), "floor")
        # A tight floor often lies above an estimate by chance. It is then no mere bound.
        return bound if estimate.disagrees_with(bound) else replace(bound, method=estimate.method)

    @cached_property
    def _floor(self) -> float:
        uniform = seeded_uniform(derive_seed(self._seed, "floor"), self._x.device)
        model, x = self._model.double(), self._x
        particles = min(FLOOR_PARTICLES, max(2, CELLS_PER_BLOCK // x.shape[1]))
        return max(log_z_floor(model, x, particles, uniform), log_mass(model, x))

    def score(self, effort: Effort = SCORE) -> Likelihood:
        """The figure that every trial gets: exact if a layer is small, and else by AIS."""
        is_small = self.smaller_layer <= MAX_EXACT_FOR_SCORE
        return self.exact() if is_small else self.bounded(self.ais(effort))

    def check(self, score: Likelihood | None = None, effort: Effort = THOROUGH) -> Check:
        """The figure to publish: by long AIS, or the lowest of the estimates if they disagree.

        `score` is an earlier estimate, which then counts among them.
        """
        if self.smaller_layer <= MAX_EXACT_THOROUGH:
            return Check(self.exact(), None, None, None, False)
        ais = self.ais(effort)
        reverse = self._reverse_against(ais, effort)
        bounded = self.bounded(ais)
        others = (reverse, score, bounded)
        disagreeing = [other for other in others if other and ais.disagrees_with(other)]
        lowest = min([bounded, *disagreeing], key=lambda estimate: estimate.log_likelihood)
        bound = bounded if bounded.method == "floor" else None
        return Check(lowest, ais, reverse, bound, bool(disagreeing or bound))

    def _reverse_against(self, ais: Likelihood, effort: Effort) -> Likelihood:
        """Reverse AIS, which works harder before it lowers a score, since it errs on that side."""

        def shortfall(reverse: Likelihood) -> float:
            return (reverse.log_z - ais.log_z) * ais.disagrees_with(reverse)

        first = self.reverse_ais(effort)
        if shortfall(first) <= 0:
            return first
        # The first foot may lead badly to some mode, which another foot serves. A mode that AIS has
        # really missed shows on both ways down.
        other = self.reverse_ais(effort, to_modes=True)
        closer = min(first, other, key=lambda each: abs(each.log_z - ais.log_z))
        if not 0 < shortfall(closer) < NEAR_NATS:
            return closer
        # Annealing too fast leaves a small gap, which closes with more steps.
        longer = effort._replace(steps=MORE_STEPS * effort.steps)
        return self.reverse_ais(longer, to_modes=closer is other)

    def _from(self, estimate: Estimate, method: Method) -> Likelihood:
        return Likelihood(-self._energy - estimate.log_z, estimate.log_z, method, estimate.stderr)
