"""What the stop costs in error, when it watches ξ, the whole loss or the error of the features.

Each run goes on to the cap, and the peak rule is replayed on each curve. Errors are on the 8,000
rows that the 10,000 / 2,000 / 50,000 split leaves over, so neither the stop nor a sweep saw them.
"""

import argparse
import os
import statistics
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rbm_core.backends.backend import KERNELS
from rbm_core.classifiers.choice import tune
from rbm_core.classifiers.hyperparameters import Grid
from rbm_core.data.coding.encoding import to_units
from rbm_core.data.dataset import Rows
from rbm_core.data.layers import Layer, features
from rbm_core.data.loading import read_source
from rbm_core.data.source import Reading
from rbm_core.fitting.fit import Fit
from rbm_core.fitting.replay import replay
from rbm_core.peak import PeakRule, feature_curve
from rbm_core.settings import Training, with_term
from rbm_core.system.threads import one_thread
from sweeps.planning.plan import Plan, plan_single_trial

CAP, EVERY = 200, 4  # a stop on the features spaces its points so on these sets
SCORED_EPOCHS = (16, 32, 64, 100, CAP)  # and those that a stop keeps
MOST_COST = 0.001  # of the stop on the features, against the best epoch
SHARED = {"hidden_units": 500, "batch_size": 100, "averaging": 500}
SETTINGS = {
    "mnist": {"k": 5, "learning_rate": 0.1},
    "mnist_background": {"k": 20, "learning_rate": 0.05, "weight_decay": 3e-3},
}


class Case(NamedTuple):
    source: str
    binarize: str
    lambda_: float


CASES = [
    *(Case("mnist", binarize, value) for binarize in ("sample", "none") for value in (0, 0.5, 1.5)),
    Case("mnist_background", "sample", 4),
    Case("mnist_background", "none", 8),
]


def left_over_rows(plan: Plan, root: Path) -> Rows:
    source = read_source(plan.config.data.source, Reading(root=root))
    unused, classes = plan.data.splits == "unused", plan.data.classes
    assert source.labels is not None
    assert classes is not None
    labels = np.array([classes.index(label) for label in source.labels[unused]])
    return Rows(to_units(source, plan.data.raw.coding)[unused], labels)


def run(root: Path, case_and_seed: tuple[Case, int]) -> dict[str, tuple[int, float]]:
    """The epoch and the error of each way to end a run."""
    case, seed = case_and_seed
    split = {"train": 10_000, "valid": 2_000, "test": 50_000}
    plan = plan_single_trial(
        {
            "data": {
                "source": case.source,
                "root": str(root),
                "split": split,
                "binarize": case.binarize,
            },
            "trial": SHARED | SETTINGS[case.source] | {"lambda": case.lambda_},
            "stop": {"xi": "none", "every": EVERY, "max_epochs": CAP, "features": True},
        }
    )
    training, models = Training.from_settings(plan.settings_with({})), dict[int, Layer]()
    with one_thread():
        fit = Fit(plan.data.dataset, training, plan.watching, seed, KERNELS)
        while not fit.verdict.reason:
            fit.advance()
            models[fit.epoch] = tuple(tensor.numpy().copy() for tensor in fit.replicas[0].model)
        names = "epoch", "log_xi_tracked", "log_bhattacharyya", "feature_error"
        epochs, xi, overlap, feature_errors = (np.array(fit.curve[name]) for name in names)
        kept = {
            name: replay(PeakRule(max_epochs=CAP), epochs, curve, curve).kept_epoch
            for name, curve in {
                "ξ alone": xi,
                "with the term": with_term(xi, overlap, training.lambda_),
                "features": feature_curve(feature_errors, xi),
            }.items()
        }
        both = plan.data.raw.train, left_over_rows(plan, root)
        errors = {}
        for epoch in sorted({*SCORED_EPOCHS, *kept.values()}):
            train, others = (Rows(features([models[epoch]], r.values), r.labels) for r in both)
            errors[epoch] = tune(Grid("svm", (10,), (1,)), train, others).validation_error
    print(f"{case}, seed {seed}: {errors}", file=sys.stderr, flush=True)
    kept |= {"best epoch": min(errors, key=errors.__getitem__), "cap": CAP}
    return {name: (epoch, errors[epoch]) for name, epoch in kept.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder that has mnist/")
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--only", choices=list(SETTINGS))
    arguments = parser.parse_args()
    cases = [case for case in CASES if arguments.only in (None, case.source)]
    runs = [(case, seed) for seed, case in product(range(arguments.seeds), cases)]
    with ProcessPoolExecutor(os.cpu_count(), get_context("spawn")) as pool:
        found = dict(zip(runs, pool.map(partial(run, arguments.data), runs), strict=True))
    endings, missed = list(found[runs[0]]), []
    print(f"| Set | binarize | λ | {' | '.join(endings)} |\n|{'---|' * (3 + len(endings))}")
    for case in cases:
        cells, means = list(map(str, case)), {}
        for ending in endings:
            epochs, errors = zip(
                *(found[case, s][ending] for s in range(arguments.seeds)), strict=True
            )
            means[ending] = statistics.fmean(errors)
            cells.append(f"{means[ending]:.2%} ({', '.join(map(str, epochs))})")
        print(f"| {' | '.join(cells)} |")
        missed += [case] * (means["features"] - means["best epoch"] > MOST_COST + 1e-9)
    if missed:
        sys.exit(f"Missed: the stop on the features costs over {MOST_COST:.1%} in {missed}.")


if __name__ == "__main__":
    main()
