"""What the Bhattacharyya term costs: finding its pairs, and training with it."""

import argparse
import resource
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from rbm_core.data.dataset import Dataset
from rbm_core.data.loading import Splitting, load_dataset
from rbm_core.data.source import Reading
from rbm_core.settings import Pairs, Training

MAX_SECONDS, MAX_BYTES, MIN_RECALL, MAX_RATIO = 60, 2e9, 0.95, 1.6
K, CHECKED_ROWS, TURNS = 20, 2000, 5
VARIANTS: list[tuple[Pairs, int]] = [("nearest", 3), ("nearest", 100), ("all", 1), ("hard", 5)]


def find_pairs(source: str, root: Path) -> bool:
    """In a process of its own, whose peak memory includes reading the files."""
    data = load_dataset(source, Reading(root=root), Splitting(0, "standard"), "none").dataset
    started = time.perf_counter()
    train = data.with_neighbours(K).train
    seconds = time.perf_counter() - started
    memory = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss

    from sklearn.neighbors import NearestNeighbors

    assert train.neighbours is not None
    checked, hits = np.random.default_rng(1).permutation(len(train.values))[:CHECKED_ROWS], 0
    for label in np.unique(train.classes):
        rows, others = (
            checked[train.classes[checked] == label],
            np.flatnonzero(train.classes != label),
        )
        truth = NearestNeighbors(n_neighbors=K).fit(train.values[others])
        true = others[truth.kneighbors(train.values[rows], return_distance=False)]
        hits += int((train.neighbours[rows, :, None] == true[:, None]).sum())
    recall = hits / (K * CHECKED_ROWS)
    print(
        f"{source}, {len(train.values):,} rows: {seconds:.0f} s, "
        f"{memory / 1e9:.2f} GB, {recall:.1%} found",
        flush=True,
    )
    return seconds <= MAX_SECONDS and memory <= MAX_BYTES and recall >= MIN_RECALL


def epoch_ratios(title: str, data: Dataset, plain: Training, epochs: int) -> bool:
    """The sides take turns, and each ratio is taken within a turn."""
    from rbm_core.backends.backend import (
        KERNELS,  # only now, so that the search for pairs has no torch
    )
    from rbm_core.fitting.fit import training_rows
    from rbm_core.fitting.monitor import Monitor
    from rbm_core.fitting.replica import Replica
    from rbm_core.peak import PeakRule
    from rbm_core.settings import Watching
    from rbm_core.system.threads import one_thread

    data = data.with_neighbours(max(k for _, k in VARIANTS))

    def seconds(settings: Training) -> float:
        monitor = Monitor(data, settings, Watching(epochs, PeakRule()), 0, KERNELS)
        replica = Replica(
            data.train, training_rows(data, settings, "cpu"), settings, monitor, 0, KERNELS
        )
        batches = -(-len(data.train.values) // settings.batch_size)
        started = time.perf_counter()
        # From epoch 1, so that hard pairs are found their usual share of times.
        replica.train(range(batches, (epochs + 1) * batches))
        return time.perf_counter() - started

    sides = [plain, *(replace(plain, lambda_=0.5, pairs=pairs, k=k) for pairs, k in VARIANTS)]
    with one_thread():
        seconds(plain)  # compiles
        turns = [[seconds(side) for side in sides] for _ in range(TURNS)]
    print(f"{title}: {1e3 * statistics.median(t[0] for t in turns) / epochs:.1f} ms at λ = 0")
    medians = []
    for column, (pairs, k) in enumerate(VARIANTS, start=1):
        ratios = [turn[column] / turn[0] for turn in turns]
        medians.append(statistics.median(ratios))
        print(f"  {pairs}, k = {k}: {medians[-1]:.2f}× ({min(ratios):.2f} to {max(ratios):.2f})")
    # Finding hard pairs again is a search, paced by `pairs_every`. It is shown, with no target.
    return all(m <= MAX_RATIO for m, (p, _) in zip(medians, VARIANTS, strict=True) if p != "hard")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder that has mnist/")
    parser.add_argument("--only", choices=["search", "epochs"])
    arguments = parser.parse_args()
    root, held = arguments.data, []
    if arguments.only != "epochs":
        with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
            held += [
                pool.submit(find_pairs, s, root).result() for s in ("mnist", "mnist_background")
            ]
    if arguments.only != "search":
        digits = load_dataset("digits", Reading(), Splitting(), "sample").dataset
        held.append(epoch_ratios("Digits, 64×64", digits, Training(64, 0.1, 32), 100))
        small = Splitting(2000, 50_000, 10_000)
        mnist = load_dataset("mnist", Reading(root=root), small, "none").dataset
        held.append(
            epoch_ratios("MNIST, 784×500", mnist, Training(500, 0.1, 100), Training.pairs_every)
        )
    if not all(held):
        sys.exit(
            f"Missed: pairs should take {MAX_SECONDS} s and {MAX_BYTES / 1e9:g} GB, with "
            f"{MIN_RECALL:.0%} found, and an epoch {MAX_RATIO}× that at λ = 0."
        )


if __name__ == "__main__":
    main()
