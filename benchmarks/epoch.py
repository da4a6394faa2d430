"""The time of a training epoch on one core: the kernels, the torch path and scikit-learn.

Each side trains the same rows, layers and batch size, with one Gibbs step. They take turns, and
each ratio is taken within a turn, so that a noisy machine slows all alike.
"""

import statistics
import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.neural_network import BernoulliRBM

from rbm_core.backend import KERNELS, Backend, torch_backend
from rbm_core.data.built_in import bars_and_stripes, digits
from rbm_core.data.coding import Coding
from rbm_core.data.dataset import Dataset, Rows
from rbm_core.settings import Training
from rbm_core.spacing import automatic_spacing
from rbm_core.state import initial_state
from rbm_core.threads import one_thread
from rbm_core.training import TrainingRows

TURNS = 9
RATE = 0.05
BARS_TARGET = 10


def ours(backend: Backend, rows: NDArray[np.float32], settings: Training, epochs: int) -> None:
    """In calls of the length that a sweep makes between its points."""
    values = torch.tensor(rows)
    state = initial_state(values, settings, seed=0)
    dataset = Dataset(Rows(rows), None, Coding(rows.shape[1], (0, 1), "none"))
    every = automatic_spacing(dataset, "train")
    data = TrainingRows(values, torch.zeros(len(rows), 0, dtype=torch.int64), sampled=False)
    for first in range(0, epochs, every):
        stretch = range(first, min(first + every, epochs))
        backend.train_epochs(state, data, settings, 0, stretch)


def scikit_learn(rows: NDArray[np.float32], settings: Training, epochs: int) -> None:
    BernoulliRBM(
        settings.hidden_units,
        learning_rate=settings.learning_rate,
        batch_size=settings.batch_size,
        n_iter=epochs,
        random_state=0,
    ).fit(rows)


def seconds(work: Callable[[], None]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def compare(title: str, rows: NDArray[np.float32], settings: Training, epochs: int) -> float:
    sides = {
        "kernels": partial(ours, KERNELS, rows, settings, epochs),
        "torch path": partial(ours, torch_backend("cpu"), rows, settings, epochs),
        "scikit-learn": partial(scikit_learn, rows, settings, epochs),
    }
    # The first turn compiles and warms up.
    turns = [{name: seconds(work) for name, work in sides.items()} for _ in range(TURNS + 1)][1:]
    print(title)
    for name in sides:
        median = statistics.median(turn[name] for turn in turns)
        print(f"  {name:<13}{1e6 * median / epochs:9.1f} µs an epoch")
    ratios = [turn["scikit-learn"] / turn["kernels"] for turn in turns]
    ratio = statistics.median(ratios)
    print(f"  kernels are {ratio:.1f}× scikit-learn ({min(ratios):.1f} to {max(ratios):.1f})")
    return ratio


def main() -> None:
    bars, pixels = bars_and_stripes().values, (digits().values >= 8).astype(np.float32)
    with one_thread():
        ratio = compare("Bars and stripes, 16×8, batch 30", bars, Training(8, RATE, 30), 5000)
        compare("Digits, thresholded, 64×64, batch 32", pixels, Training(64, RATE, 32), 40)
    if ratio < BARS_TARGET:
        sys.exit(f"Missed: bars and stripes should reach {BARS_TARGET}×.")


if __name__ == "__main__":
    main()
