"""Parallel trajectory tempering (Béreux et al.): chains that are kept in equilibrium by the past.

Before each update, every chain may trade its state for one from a reservoir of samples of an
earlier, frozen model. Chains thereby cross between modes, which Gibbs steps can't make them do.
The trade is part of the update. This module carries the reservoir along the training.

The samples carry importance weights, and are never resampled. A mode that is light for a while
would otherwise vanish from the reservoir, and nothing would then check its growth.
"""

from collections.abc import Iterator

import torch
from torch import Tensor

from rbm_core.backends.backend import Backend
from rbm_core.effort import Effort
from rbm_core.likelihood.ais import AisEstimator, smoothed_means
from rbm_core.likelihood.modes import Scouting, find_ladder
from rbm_core.measures.importance import systematic_resample
from rbm_core.model.equations import hidden_free_energy, hidden_from_visible, visible_from_hidden
from rbm_core.model.random_numbers import Uniform, bernoulli, seeded_uniform
from rbm_core.seeds import derive_seed
from rbm_core.settings import Training
from rbm_core.training.state import State

FREEZE_EVERY, SETTLING_STEPS = 25, 2  # in updates, and in Gibbs steps
# A new mode can form where the reservoir has no sample, and its weights spread with time. So it is
# drawn afresh on the model's ladder at every so many freezes, and more often while modes form.
MOST_FREEZES, RENEWALS_PER_DOUBLING = 16, 8
RENEWAL_STEPS, SCOUTING = 50, Scouting(128, 7)
# Chains in equilibrium feel the likelihood's whole curvature, which is steep between modes. The
# rate is held to this share of the one at which steps along the steepest direction would grow.
STABLE_SHARE = 0.5
CURVATURE_ROWS, POWER_STEPS = 200, 15


class Trajectory:
    """Looks after the frozen model and the reservoir in the state of the `ptt` sampler."""

    def __init__(
        self, state: State, rows: Tensor, settings: Training, seed: int, backend: Backend
    ) -> None:
        self._state, self._rows, self._settings = state, rows, settings
        self._seed, self._backend = derive_seed(seed, "trajectory"), backend
        self._rates = smoothed_means(rows)

    def stretches(self, updates: range) -> Iterator[range]:
        """Cut the updates into stretches. The caller makes each before it asks for the next."""
        position = updates.start
        while position < updates.stop:
            number, beyond = divmod(position, FREEZE_EVERY)
            if not beyond:
                self._freeze(number)
            end = min(updates.stop, (number + 1) * FREEZE_EVERY)
            yield range(position, end)
            position = end

    def _freeze(self, number: int) -> None:
        state, reservoir = self._state, self._state.reservoir
        estimator = AisEstimator(self._backend, torch.get_num_threads())
        seed, between = derive_seed(self._seed, number), 1
        while between < MOST_FREEZES and number >= 2 * between * RENEWALS_PER_DOUBLING:
            between *= 2
        (self._carry if number % between else self._renew)(estimator, seed)
        reservoir.energies.copy_(hidden_free_energy(state.model, reservoir.states))
        for frozen, own in zip(state.frozen, state.model, strict=True):
            frozen.copy_(own)

    def _carry(self, estimator: AisEstimator, seed: int) -> None:
        """Reweight the samples from the frozen model to the present one, and move them."""
        model, state = self._state.model, self._state
        states, energies, log_weights, carried, _ = state.reservoir
        log_weights += energies - hidden_free_energy(model, states)
        carried += hidden_free_energy(state.frozen, state.chains)
        carried -= hidden_free_energy(model, state.chains)
        uniform = seeded_uniform(derive_seed(seed, "visible"), states.device)
        x = bernoulli(visible_from_hidden(model, states), uniform)
        states.copy_(estimator.gibbs(model, x, SETTLING_STEPS, seed).h)

    def _renew(self, estimator: AisEstimator, seed: int) -> None:
        model, chains = self._state.model, self._state.chains
        states, _, log_weights, carried, pace = self._state.reservoir
        uniform = seeded_uniform(seed, states.device)
        hints = visible_from_hidden(model, chains[: SCOUTING.scouts])
        ladder = find_ladder(model, self._rows, self._rates, SCOUTING, estimator, seed, hints)
        ascent = estimator.ascend(model, ladder, Effort(len(states), RENEWAL_STEPS), seed)
        # The feet's counts are rounded, so there may be a few chains more or fewer than places.
        kept = systematic_resample(0 * ascent.log_weights, len(states), uniform)
        states.copy_(bernoulli(hidden_from_visible(model, ascent.x[kept]), uniform))
        log_weights.copy_(ascent.log_weights[kept] - ascent.log_weights.max())
        picks = systematic_resample(log_weights.double(), len(chains), uniform)
        chains.copy_(states[picks])
        carried.copy_(log_weights[picks])
        pace.fill_(self._stable_pace(uniform))

    def _stable_pace(self, uniform: Uniform) -> float:
        """The share of the learning rate that the steepest curvature allows."""
        settings, rows = self._settings, self._rows
        if settings.optimizer == "adam":  # its steps don't follow the gradient's size
            return 1.0
        x = rows[(uniform([CURVATURE_ROWS]).double() * len(rows)).long()].float()
        h = hidden_from_visible(self._state.model, x)
        if settings.centered:
            x, h = x - self._state.visible_offset, h - self._state.hidden_offset
        # Near the optimum, the curvature is the covariance of (xhᵀ, x, h) over the rows. Its
        # eigenvalues are those of the rows' products with each other, which are far fewer.
        products = (x @ x.T + 1) * (h @ h.T + 1)
        vector = uniform([len(x)])
        for _ in range(POWER_STEPS):
            vector = products @ torch.nn.functional.normalize(vector - vector.mean(), dim=0)
        curvature = float((vector - vector.mean()).norm()) / len(x)
        step = settings.learning_rate / (1 - settings.momentum)
        return 1 / max(1, step * curvature / (2 * STABLE_SHARE))
