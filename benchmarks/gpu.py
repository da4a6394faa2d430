"""Training at 784×500 on a GPU, beside a plain torch loop and rbms.

    python benchmarks/gpu.py
    python benchmarks/gpu.py --device cpu --rows 500    # only shows that the script runs

The rows are random, since a dense product takes as long whatever it holds.
"""

import argparse
import importlib.util
import itertools
import sys
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from peers import Rows, Train, Work, plain_torch, rbms
from turns import Table, Target, medians, ratios, seconds, take_turns

from rbm_core.backends.backend import torch_backend
from rbm_core.settings import Training
from rbm_core.training import loop
from rbm_core.training.pair_table import PairTable
from rbm_core.training.state import initial_state

VISIBLE_UNITS, DENSITY = 784, 0.13  # as in binary MNIST
CASES = {"CD-1": Work(500, 100), "PCD-1": Work(500, 100, persistent=True)}
AIM = Target(aim=5)


def ours(trainer: Callable[..., loop.Train], rows: Rows, work: Work, device: str) -> Train:
    values = torch.tensor(rows, dtype=torch.uint8, device=device)  # as a trial holds binary rows
    data = loop.TrainingRows(values, PairTable.none(device), False)
    settings = Training(
        work.hidden_units,
        work.learning_rate,
        work.batch_size,
        work.weight_decay,
        work.momentum,
        sampler="pcd" if work.persistent else "cd",
    )
    train_epochs = trainer(initial_state(values, settings, 0), data, settings, 0)
    numbers = itertools.count()

    def train(epochs: int) -> None:
        for epoch in itertools.islice(numbers, epochs):
            train_epochs(range(epoch, epoch + 1), loop.ALL_BATCHES)

    return train


def seconds_an_epoch(train: Train, epochs: int, device: str) -> float:
    """A call returns once its kernels are queued, so the clock waits for the GPU at both ends."""
    wait = torch.cuda.synchronize if device == "cuda" else torch.cpu.synchronize

    def finish() -> None:
        train(epochs)
        wait()

    wait()
    return seconds(finish) / epochs


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--rows", type=int, default=60_000)
    parser.add_argument("--epochs", type=int, default=3, help="in each turn")
    parser.add_argument("--turns", type=int, default=7)
    options = parser.parse_args()
    device = options.device
    if device == "cuda" and not torch.cuda.is_available():
        sys.exit(f"torch {torch.__version__} finds no CUDA GPU, so there is nothing to measure.")

    makers: dict[str, Callable[[Rows, Work, str], Train]] = {
        "ours": partial(ours, torch_backend(device).trainer),
        "ours without graphs": partial(ours, loop.trainer),
        "plain torch": plain_torch,
    }
    if importlib.util.find_spec("rbms"):
        makers["rbms"] = rbms
    else:
        print("rbms is not installed, and is left out.")
    torch.set_num_threads(1)  # as in a trial
    name = torch.cuda.get_device_name() if device == "cuda" else "The CPU, which has no graphs"
    print(f"{name}. torch {torch.__version__}, float32. Times are for {options.rows:,} rows.\n")

    draws = np.random.default_rng(0).random((options.rows, VISIBLE_UNITS), np.float32)
    rows, table = (draws < DENSITY).astype(np.float32), Table()
    for case, work in CASES.items():
        sides = {
            side: partial(seconds_an_epoch, make(rows, work, device), options.epochs, device)
            for side, make in makers.items()
        }
        times = take_turns(sides, options.turns)  # its warm-up takes the capture
        for side in list(sides)[1:]:
            table.row(
                f"{case}, {VISIBLE_UNITS}×{work.hidden_units}, batch {work.batch_size}: {side}",
                ratios(times[side], times["ours"]),
                AIM if device == "cuda" and not side.startswith("ours") else Target(),
                medians({shown: times[shown] for shown in ("ours", side)}),
            )
    table.close()


if __name__ == "__main__":
    main()
