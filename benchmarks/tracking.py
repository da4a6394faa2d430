"""How far the tracked curve is from the truth at real sizes, and what stopping on it loses.

Each case is trained for a fixed number of points with `every: auto`, and the peak rule is replayed.
The truth at each point is a long run of AIS on a carefully found ladder, with other random numbers.
Reverse AIS checks it at the kept epoch. With a small hidden layer, it is the exact sum instead, and
the tracker's floor is turned off.
"""

import argparse
import math
import sys
import time
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
from no_config import cases

from rbm_core.backends.backend import KERNELS
from rbm_core.data.dataset import Dataset
from rbm_core.effort import MAX_EXACT_THOROUGH, Effort
from rbm_core.fitting.fit import Fit
from rbm_core.fitting.replay import replay
from rbm_core.likelihood.ais import AisEstimator, smoothed_means
from rbm_core.likelihood.estimates import Likelihoods
from rbm_core.likelihood.modes import ladder_to_keep
from rbm_core.model.equations import Parameters
from rbm_core.model.tensors import rows_on
from rbm_core.peak import PeakRule
from rbm_core.settings import Training
from rbm_core.system.threads import one_thread
from sweeps.planning.plan import plan_single_trial

MOST_ERROR, MEAN_REGRET, WORST_REGRET, LEAST_COVER, MOST_ADDED = 0.02, 0.015, 0.05, 0.9, 0.5
POINTS, CHAINS, TRUTH_WORK = 30, 256, 2e7  # the last is in weights × steps
AVERAGED = {"averaging": 5000, "centered": True}

# The set, the sampler, its Gibbs steps, the rate, the hidden units, and further settings. The
# tracker was designed on the first four sets.
CASES: list[tuple[str, str, int, float, int, dict[str, Any]]] = [
    ("accidents", "pcd", 3, 0.03, 128, {}),
    ("accidents", "pcd", 5, 0.15, 128, AVERAGED),
    ("accidents", "cd", 1, 0.05, 128, {}),
    ("mushrooms", "pcd", 1, 0.03, 128, {}),
    ("mushrooms", "cd", 1, 0.05, 128, {}),
    ("mushrooms", "pcd", 10, 0.15, 256, AVERAGED),
    ("mushrooms", "pcd", 1, 0.05, 22, {}),
    ("genomes", "pcd", 1, 0.01, 128, {}),
    ("genomes", "pcd", 5, 0.06, 128, AVERAGED),
    ("genomes", "cd", 1, 0.03, 128, AVERAGED),
    ("dna", "cd", 1, 0.05, 500, {}),
    ("dna", "pcd", 3, 0.1, 128, AVERAGED),
    ("plants", "pcd", 1, 0.03, 128, {}),
    ("plants", "cd", 1, 0.05, 256, AVERAGED),
    ("plants", "pcd", 1, 0.05, 25, {}),
    ("nips", "pcd", 1, 0.01, 128, {}),
    ("nips", "cd", 1, 0.03, 256, AVERAGED),
]


class Outcome(NamedTuple):
    gain: float
    error: float  # at the kept epoch. This and the next two are shares of the gain
    reverse_error: float
    regret: float
    cover: float
    added: float


def likelihoods(model: Parameters, data: Dataset) -> Likelihoods:
    rows, x = (rows_on("cpu", data.measured(split).values) for split in ("train", "valid"))
    estimator = AisEstimator(KERNELS)
    ladder = partial(ladder_to_keep, model, rows, smoothed_means(rows), estimator, 1)
    return Likelihoods(model, ladder, x, 1, estimator)


def measure(source: str, overrides: list[str], seed: int) -> Outcome:
    plan = plan_single_trial({"data": {"source": source}}, overrides)
    data, training = plan.data.dataset, Training.from_settings(plan.settings_with({}))
    cap, is_small = POINTS * plan.watching.every, training.hidden_units <= MAX_EXACT_THOROUGH
    watching = replace(plan.watching, rule=PeakRule(None, max_epochs=cap))
    fit, models, training_seconds = Fit(data, training, watching, seed, KERNELS), [], []
    train = fit.replicas[0].train

    def timed(updates: range) -> None:
        started = time.perf_counter()
        train(updates)
        training_seconds.append(time.perf_counter() - started)

    no_floor = patch("rbm_core.fitting.tracker.log_z_floor", lambda *_: -math.inf)
    with patch.object(fit.replicas[0], "train", timed), no_floor if is_small else nullcontext():
        while not fit.verdict.reason:
            fit.advance()
            models.append(fit.replicas[0].model.clone())
    effort = Effort(CHAINS, round(TRUTH_WORK / models[0].weights.numel()))
    each = [likelihoods(model, data) for model in models]
    truths = [one.exact() if is_small else one.bounded(one.ais(effort)) for one in each]
    truth, unsure = np.array([(one.log_likelihood, one.stderr) for one in truths]).T

    curve = {name: np.array(values) for name, values in fit.curve.items()}
    rule = replace(plan.watching.rule, max_epochs=cap)
    stop = replay(rule, curve["epoch"], np.array(fit.watched), truth)
    kept, errors = stop.kept_epoch // watching.every, curve["log_likelihood"] - truth
    reverse = each[kept].reverse_ais(effort._replace(steps=10 * effort.steps)).log_likelihood
    is_covered = abs(errors) < 2 * np.hypot(curve["log_likelihood_stderr"], unsure)
    return Outcome(
        stop.gain,
        errors[kept] / stop.gain,
        (curve["log_likelihood"][kept] - reverse) / stop.gain,
        stop.regret / stop.gain,
        float(is_covered[1:].mean()),
        # The first two points load the kernels.
        (curve["seconds"][-1] - curve["seconds"][1]) / sum(training_seconds[2:]) - 1,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds density/ and genomes/")
    parser.add_argument("--only", nargs="+", metavar="SET")
    parser.add_argument("--seed", type=int, default=2)
    options, outcomes = parser.parse_args(), []
    sets = cases(options.data.resolve())
    print("| Case | Gain, nats | Error | Against reverse AIS | Regret | Covered | Watching adds |")
    print(f"|{'---|' * 7}")
    for name, sampler, steps, rate, hidden, more in CASES:
        if options.only and name not in options.only:
            continue
        settings = {"sampler": sampler, "gibbs_steps": steps, "learning_rate": rate, **more}
        settings |= {"hidden_units": hidden, "batch_size": 50, "weight_decay": 1e-4}
        overrides = [*sets[name].overrides, *(f"trial.{k}={v}" for k, v in settings.items())]
        with one_thread():
            outcomes.append(found := measure(sets[name].source, overrides, options.seed))
        title = f"{name}, {sampler.upper()}-{steps}, {hidden} hidden{', averaged' * bool(more)}"
        shares = " | ".join([*(f"{s:.1%}" for s in found[1:4]), *(f"{s:.0%}" for s in found[4:])])
        print(f"| {title} | {found.gain:.1f} | {shares} |", flush=True)
    _, errors, _, regrets, covers, added = np.array(outcomes).T
    marks = {
        f"worst error {abs(errors).max():.1%}": abs(errors).max() <= MOST_ERROR,
        f"mean regret {regrets.mean():.1%}": regrets.mean() <= MEAN_REGRET,
        f"worst regret {regrets.max():.1%}": regrets.max() <= WORST_REGRET,
        f"covered {covers.mean():.0%}": covers.mean() >= LEAST_COVER,
        f"watching adds up to {added.max():.0%}": added.max() <= MOST_ADDED,
    }
    print(f"\n{', '.join(marks).capitalize()}.")
    if missed := [figure for figure, is_met in marks.items() if not is_met]:
        sys.exit(f"Missed: {', '.join(missed)}.")


if __name__ == "__main__":
    main()
