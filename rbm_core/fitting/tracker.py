"""The estimate of log Z behind the tracked ξ, with its standard error.

Each point of a curve gets a short run of AIS of its own, so no error is carried along. Particles
that follow the training drift instead: they lose a mode while it is light, and miss its return.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from rbm_core.backends.backend import Backend
from rbm_core.effort import Effort
from rbm_core.likelihood.ais import AisEstimator, Estimate, smoothed_means
from rbm_core.likelihood.floor import log_z_floor
from rbm_core.likelihood.modes import QUICK, find_ladder
from rbm_core.measures.spacing import CHAINS, FEWEST_STEPS, FRESH_PARTICLES
from rbm_core.model.equations import Parameters, softplus
from rbm_core.model.random_numbers import seeded_uniform
from rbm_core.seeds import derive_seed

WANTED_SHARE, WANTED_NATS = 0.004, 0.01  # the error to aim at: a share of the gain, but no less
# Steps that a point doesn't need are saved up. These shares of the savings may go into a point's
# first run, and into the run that checks a new best.
FIRST_SHARE, CHECK_SHARE = 1 / 6, 1 / 2
MEMORY = 0.7  # of the running means
# The first foot's share of the chains lies between these, by how much of the mass it has found.
FIRST_FOOT_SHARES = 0.3, 0.85
# The chains' own standard error misses rare heavy weights, and more so the larger it is.
UNDERSTATEMENT = 1.3
DISAGREEMENT = 3  # standard errors
LOST_NATS = 1.0  # an error, or a disagreement, from which the estimate is not to be trusted


class Tracked(NamedTuple):
    log_z: float
    stderr: float
    is_lost: bool


class Account(NamedTuple):
    """What the tracker remembers from one point to the next."""

    savings: float  # in steps
    difficulty: float = 0.0  # a running mean of stderr² × steps
    start: float = math.inf  # the log-likelihood at the first point, once there is one
    best: float = -math.inf  # the highest log-likelihood less its error


class Tracker:
    """Estimates log Z at each point of one curve, working harder where that is harder.

    Args:
        start: The untrained model.
        training_rows: Where the search for modes starts.
        allowance: The steps of AIS that a point may take on average.
        seed: Every random number follows from it.
        backend: Runs the chains.
    """

    def __init__(
        self, start: Parameters, training_rows: Tensor, allowance: int, seed: int, backend: Backend
    ) -> None:
        self._rows, self._seed = training_rows, derive_seed(seed, "particles")
        self._allowance, self._backend = allowance, backend
        self._rates = smoothed_means(training_rows)
        biases = torch.cat([start.visible_bias, start.hidden_bias])
        self.log_z0 = float(softplus(biases.double()).sum())  # with the weights set to 0
        self._account = _as_tensor(Account(allowance / FIRST_SHARE))
        self._modes = self._rates.repeat(QUICK.feet, 1)  # the last feet, where scouts start too
        self._first_mass = torch.full([1], 0.5, device="cpu")  # a running mean

    def tensors(self) -> dict[str, Tensor]:
        """Its state. Changing these tensors changes it."""
        named = {"account": self._account, "modes": self._modes, "first_mass": self._first_mass}
        return {f"tracker.{name}": tensor for name, tensor in named.items()}

    def follow(self, model: Parameters, energy: float, epoch: int) -> Tracked:
        """Estimate the model's log Z. `energy` is the mean free energy of the measured rows."""
        savings, difficulty, start, best = Account(*self._account.tolist())
        savings += self._allowance
        wanted = max(WANTED_NATS, WANTED_SHARE * (best - start)) if best > start else WANTED_NATS
        steps = _steps(min(difficulty / wanted**2, FIRST_SHARE * savings))
        found, gap = self._run(model, steps, epoch, "first"), 0.0
        lead = -energy - found.log_z - _error(found, difficulty / steps) - best
        # AIS errs by missing mass, so a lucky miss looks like a new best. A second run checks it.
        if lead > 0:
            difficulty = max(difficulty, found.stderr**2 * steps)
            is_close = lead < 2 * DISAGREEMENT * math.sqrt(difficulty / steps)
            more = _steps(is_close * min(difficulty / wanted**2, CHECK_SHARE * (savings - steps)))
            found, gap = _joined(found, steps, self._run(model, more, epoch, "second"), more)
            steps += more
        # A few chains show too little of their own spread, so the recent points have a say.
        difficulty += (1 - MEMORY) * (found.stderr**2 * steps - difficulty)
        stderr = _error(found, difficulty / steps)

        uniform = seeded_uniform(derive_seed(self._seed, epoch, "floor"), self._rows.device)
        floor = log_z_floor(model, self._rows, FRESH_PARTICLES, uniform)
        log_z, gap = max(found.log_z, floor), max(gap, floor - found.log_z)
        likelihood = -energy - log_z
        start = likelihood if math.isinf(start) else start
        error = math.hypot(stderr, gap / 2)
        account = Account(max(0, savings - steps), difficulty, start, max(best, likelihood - error))
        self._account.copy_(_as_tensor(account))
        return Tracked(log_z, error, max(stderr, gap) >= LOST_NATS)

    def _run(self, model: Parameters, steps: int, epoch: int, name: str) -> Estimate:
        estimator = AisEstimator(self._backend, torch.get_num_threads())
        seed, (low, high) = derive_seed(self._seed, epoch, name), FIRST_FOOT_SHARES
        share = low + (high - low) * float(self._first_mass)
        ladder = find_ladder(
            model, self._rows, self._rates, QUICK, estimator, seed, self._modes, share
        )
        modes = torch.sigmoid(ladder.visible_bias[1:])
        self._modes[: len(modes)] = modes
        ascent = estimator.ascend(model, ladder, Effort(CHAINS, steps), seed)
        self._first_mass += (1 - MEMORY) * (float(ascent.masses[0]) - self._first_mass)
        return ascent.estimate


def _as_tensor(account: Account) -> Tensor:
    return torch.tensor(account, dtype=torch.float64, device="cpu")


def _error(found: Estimate, usual_variance: float) -> float:
    stderr = max(found.stderr, math.sqrt(usual_variance))
    return stderr * (UNDERSTATEMENT + stderr)


def _steps(wanted: float) -> int:
    return max(FEWEST_STEPS, int(wanted))


def _joined(first: Estimate, steps: int, second: Estimate, more: int) -> tuple[Estimate, float]:
    """Two runs as one estimate, and the gap between them if it is more than chance."""
    gap = abs(first.log_z - second.log_z)
    higher = max(first, second)
    if gap > max(LOST_NATS, DISAGREEMENT * math.hypot(first.stderr, second.stderr)):
        return higher, gap  # a run can miss a mode, but hardly invent one
    runs = (first, steps), (second, more)
    parts = [own * math.exp(run.log_z - higher.log_z) for run, own in runs]
    stderr = math.hypot(parts[0] * first.stderr, parts[1] * second.stderr) / sum(parts)
    return Estimate(higher.log_z + math.log(sum(parts) / (steps + more)), stderr), 0.0
