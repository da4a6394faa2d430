"""The time of log Z, exactly and by AIS, against plain torch on one thread. The sides must agree.

The exact sums are of models trained here on MNIST, since large weights can cost a kernel more.
"""

import argparse
import statistics
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import plain_log_z
import torch
from peers import PlainRBM, Work
from torch import Tensor
from turns import Side, Table, Target, medians, ratios, seconds, take_turns

from rbm_core.backends.backend import KERNELS
from rbm_core.effort import SCORE, Effort
from rbm_core.likelihood.ais import AisEstimator, smoothed_means
from rbm_core.likelihood.estimates import Likelihoods
from rbm_core.likelihood.modes import ladder_to_keep
from rbm_core.model.equations import Parameters
from rbm_core.model.ladder import Ladder
from rbm_core.stored.model_file import read_model
from rbm_core.system.threads import one_thread

EXACT = "Exact log Z, 784×20, against chunked torch", Target(15, 30)
LARGEST = "Exact log Z, 784×25", Target(aim=20, unit=" s", at_most=True)
AIS = "AIS, 784×500, against plain torch", Target(2, 4)

CHUNKS = (32, 64, 128, 256, 512, 1024, 4096)
EXACT_NATS, AIS_NATS = 1e-6, 1.0  # within which the sides agree
ROWS, EPOCHS = 10_000, 20
AIS_STEPS = 1000  # a tenth of a trial's, at the same cost for each


def trained(x: Tensor, hidden_units: int) -> Parameters:
    rbm = PlainRBM(x.numpy(), Work(hidden_units, 100, 0.1))
    rbm.train(EPOCHS)
    return Parameters(rbm.weights, rbm.visible_bias, rbm.hidden_bias)


def first_units(model: Parameters, count: int) -> Parameters:
    weights, visible_bias, hidden_bias = model
    return Parameters(weights[:, :count].contiguous(), visible_bias, hidden_bias[:count])


def ladder(model: Parameters, x: Tensor, estimator: AisEstimator) -> Ladder:
    return ladder_to_keep(model, x, smoothed_means(x), estimator, 0)


def our_exact(model: Parameters, x: Tensor, estimator: AisEstimator) -> Callable[[], float]:
    likelihoods = Likelihoods(model, partial(ladder, model, x, estimator), x, 0, estimator)
    return lambda: likelihoods.exact().log_z


def race(
    ours: Callable[[], float], plain: Callable[[], float], turns: int, nats: float
) -> tuple[list[float], str]:
    """The ratios, and an account of the times and of each side's mean log Z."""
    found: dict[str, list[float]] = {"ours": [], "plain torch": []}

    def side(name: str, log_z: Callable[[], float]) -> Side:
        return partial(seconds, lambda: found[name].append(log_z()))

    times = take_turns(
        dict(zip(found, map(side, found, (ours, plain)), strict=True)), turns, warm_up=False
    )
    own, other = map(statistics.fmean, found.values())
    if not abs(own - other) <= nats:
        sys.exit(f"The sides disagree: log Z is {own} for us, and {other} in plain torch.")
    account = f"{medians(times)}. log Z is {own:.2f} and {other:.2f}, {abs(own - other):.1g} apart"
    return ratios(times["plain torch"], times["ours"]), account


def compare_exact(x: Tensor, estimator: AisEstimator, turns: int, table: Table) -> None:
    model = trained(x, 20)
    small = first_units(model, 14)
    our_exact(small, x, estimator)()  # compiles
    chunk = min(CHUNKS * 3, key=lambda chunk: seconds(partial(plain_log_z.exact, *small, chunk)))
    plain = partial(plain_log_z.exact, *model, chunk)
    values, account = race(our_exact(model, x, estimator), plain, turns, EXACT_NATS)
    table.row(EXACT[0], values, EXACT[1], f"{account}. Chunks of {chunk} were torch's fastest")


def time_largest(x: Tensor, estimator: AisEstimator, turns: int, table: Table) -> None:
    exact = our_exact(trained(x, 25), x, estimator)
    table.row(LARGEST[0], [seconds(exact) for _ in range(turns)], LARGEST[1], "On one thread")


def compare_ais(
    model: Parameters, x: Tensor, estimator: AisEstimator, turns: int, table: Table
) -> None:
    effort, seeds = Effort(SCORE.chains, AIS_STEPS), iter(range(turns))
    own = ladder(model, x, estimator)  # this also compiles
    values, account = race(
        lambda: estimator.ascend(model, own, effort, next(seeds)).estimate.log_z,
        partial(plain_log_z.ais, *model, smoothed_means(x), *effort),
        turns,
        AIS_NATS,
    )
    table.row(AIS[0], values, AIS[1], f"{effort.chains} chains, {effort.steps:,} steps: {account}")


def measure(folder: Path, turns: int, table: Table) -> None:
    torch.manual_seed(0)
    x = torch.tensor(np.load(folder / "mnist_binarized.npz")["train"][:ROWS], dtype=torch.float32)
    estimator = AisEstimator(KERNELS)
    arrays = read_model(folder / "mnist_cd25_500.npz").arrays
    reference = Parameters(*(torch.tensor(array, dtype=torch.float32) for array in arrays))
    compare_exact(x, estimator, turns, table)
    time_largest(x, estimator, min(turns, 2), table)
    compare_ais(reference, x, estimator, turns, table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="the folder that holds reference/")
    parser.add_argument("--turns", type=int, default=5)
    options, table = parser.parse_args(), Table()
    if options.data:
        with one_thread():
            measure(options.data / "reference", options.turns, table)
    else:
        for work, target in EXACT, LARGEST, AIS:
            table.not_measured(work, target, "needs the folder that holds reference/")
    table.close()


if __name__ == "__main__":
    main()
