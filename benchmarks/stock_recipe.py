"""A sweep on bars and stripes as Ray's docs would have it, for `whole_sweep.py` to time.

It has a function trainable, a report for each point, `OptunaSearch` and `MLflowLoggerCallback`. The
space, training and measurements are those of the ready sweep. Of the product it takes only the
rows, the quiet start of Ray and the stopper. Unlike the docs' examples, it reuses its actors and
turns Tune's own loggers off, which both make it faster. It keeps no weights, state or report.
"""

import argparse
import itertools
import math
import os
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from peers import PlainRBM, Rows, Work, draw
from ray import tune
from ray.air.integrations.mlflow import MLflowLoggerCallback
from ray.tune.search.optuna import OptunaSearch
from torch import Tensor
from torch.nn.functional import logsigmoid, softplus

from rbm_core.data.published.built_in import bars_and_stripes
from sweeps import XiPeakStopper
from sweeps.system.cpu_allocation import allocated_cpus
from sweeps.tune.ray_connection import connected_to_ray

HIDDEN_UNITS, BATCH_SIZE, MOMENTUM = 8, 30, 0.8
XI_REPEATS = 8  # draws of y for each row
ENVIRONMENT = {"MLFLOW_DISABLE_TELEMETRY": "true", "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1"}


def free_energy(rbm: PlainRBM, x: Tensor) -> Tensor:
    return -(x @ rbm.visible_bias) - softplus(x @ rbm.weights + rbm.hidden_bias).sum(-1)


@torch.inference_mode()
def measure(rbm: PlainRBM, hidden_states: Tensor, is_uncut: bool) -> dict[str, float]:
    """An uncut trial of ours measures two more things, and so does this."""
    x, energies = rbm.rows, free_energy(rbm, rbm.rows)
    inputs = hidden_states @ rbm.weights.T + rbm.visible_bias
    log_z = torch.logsumexp(hidden_states @ rbm.hidden_bias + softplus(inputs).sum(1), 0)
    a = rbm.hidden(x) @ rbm.weights.T + rbm.visible_bias
    point = {
        "log_likelihood": -energies.mean() - log_z,
        "log_reconstruction": (x * a - softplus(a)).sum(1).mean(),
    }
    h = rbm.hidden(x).repeat(XI_REPEATS, 1)
    variants = {"complement": 1 - draw(h), "random": torch.rand_like(h)}
    if is_uncut:
        variants["mean_complement"] = 1 - h
        flipped = free_energy(rbm, (x[:, None] - torch.eye(x.shape[1])).abs())
        point["log_pseudo_likelihood"] = logsigmoid(flipped - energies[:, None]).sum(1).mean()
    for name, hidden in variants.items():
        point[f"log_xi_{name}"] = free_energy(rbm, rbm.visible(hidden)).mean() - energies.mean()
    return {name: float(value) for name, value in point.items()}


def train(config: dict[str, Any], rows: Rows, epochs: int, every: int, stops: bool) -> None:
    torch.set_num_threads(1)
    rbm = PlainRBM(rows, Work(HIDDEN_UNITS, BATCH_SIZE, momentum=MOMENTUM, **config))
    hidden_states = torch.tensor(list(itertools.product((0.0, 1.0), repeat=HIDDEN_UNITS)))
    peak = -math.inf
    for epoch in range(0, epochs + 1, every):
        rbm.train(every if epoch else 0)
        point = measure(rbm, hidden_states, not stops)
        if epoch:  # the untrained model is never the peak
            peak = max(peak, point["log_likelihood"])
        # Optuna is told the last result, so each carries the likelihood that the trial would keep.
        kept = peak if stops and epoch else point["log_likelihood"]
        tune.report({"epoch": epoch, "kept_log_likelihood": kept} | point)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="gets the store, and trials.csv")
    for name in "--trials", "--epochs", "--every":
        parser.add_argument(name, type=int, required=True)
    parser.add_argument("--stopper", action="store_true")
    parser.add_argument("--without-mlflow", action="store_true")
    options = parser.parse_args()
    os.environ.update(ENVIRONMENT)
    out = options.out.resolve()
    logger = MLflowLoggerCallback(f"sqlite:///{out}/mlflow.db", experiment_name="bars")
    with connected_to_ray(None):
        trainable = tune.with_parameters(
            train,
            rows=bars_and_stripes().values,
            epochs=options.epochs,
            every=options.every,
            stops=options.stopper,
        )
        results = tune.Tuner(
            trainable,
            param_space={
                "learning_rate": tune.loguniform(0.005, 0.2),
                "weight_decay": tune.loguniform(1e-6, 1e-3),
            },
            tune_config=tune.TuneConfig(
                metric="kept_log_likelihood",
                mode="max",
                search_alg=OptunaSearch(seed=0),
                num_samples=options.trials,
                max_concurrent_trials=allocated_cpus(),
                reuse_actors=True,
            ),
            run_config=tune.RunConfig(
                storage_path=str(out),
                # At this size, the tracked ξ is the exact likelihood plus a constant.
                stop=XiPeakStopper("log_likelihood") if options.stopper else None,
                callbacks=[] if options.without_mlflow else [logger],
                verbose=0,
            ),
        ).fit()
        if results.errors:
            raise results.errors[0]
        last = [results[number].metrics for number in range(len(results))]
        pd.DataFrame(last).to_csv(out / "trials.csv")


if __name__ == "__main__":
    main()
