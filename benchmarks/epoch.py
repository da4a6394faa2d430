"""The time of a training epoch, against the fastest peer for each case, on one thread.

Every side trains a new model in each turn, since our speed depends on what has been learned. Ours
is a sweep's own path, in calls as long as those between two points, without the measuring. All
peers run a short heat, and those that come near the fastest go on to take turns with us.
"""

import argparse
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from noise import noise_file
from peers import PEERS, Rows, Work
from turns import Table, Target, fastest, medians, ratios, seconds, take_turns

from rbm_core.backends.backend import KERNELS
from rbm_core.fitting.fit import Fit
from rbm_core.settings import Training
from rbm_core.system.threads import threads
from sweeps.planning.plan import Plan, plan_single_trial
from sweeps.system.cpu_allocation import allocated_cpus

NEAR_FASTEST = 1.3
NO_SLOWER = Target(1)
NO_MNIST = "needs the folder that holds mnist/"


class Case(NamedTuple):
    title: str
    data: dict[str, Any]  # as in a config
    work: Work
    epochs: int
    target: Target = NO_SLOWER
    peers: tuple[str, ...] = ("plain torch",)


def mnist(root: Path | None, binarize: str, rows: int = 10_000) -> dict[str, Any]:
    split = {"train": rows, "valid": rows // 5}
    return {"source": "mnist", "root": root and str(root), "binarize": binarize, "split": split}


def against_all_peers(root: Path | None) -> Iterator[Case]:
    case = partial(Case, peers=tuple(PEERS))
    bars, digits = {"source": "bars_and_stripes"}, {"source": "digits"}
    yield case("Bars and stripes, 16×8, batch 30", bars, Work(8, 30), 6000, Target(20, 40))
    yield case("Digits, 64×64, batch 32", digits, Work(64, 32), 100, Target(4, 8))
    for batch, target in (100, Target(2, 4)), (10, Target(3, 6)):
        title = f"Binary MNIST, 784×500, batch {batch}"
        yield case(title, mnist(root, "threshold"), Work(500, batch), 6, target)
    for binarize in "sample", "none":
        title = f"Grey MNIST, 784×500, batch 100, `binarize: {binarize}`"
        yield case(title, mnist(root, binarize), Work(500, 100), 6, Target(1.3, 2))


def against_plain_torch(scratch: Path) -> Iterator[Case]:
    """The hardest for sparse sums: noise, at a rate so low that half the hidden states stay on."""
    slow = partial(Work, learning_rate=1e-5)

    def noise(rows: int, units: int, binarize: str = "threshold") -> dict[str, Any]:
        path = noise_file(scratch, rows + rows // 4, units)
        return {"source": path, "binarize": binarize, "split": {"valid": 0.2, "test": 0}}

    yield Case("Dense grey rows, 784×500, batch 100", noise(4000, 784, "none"), slow(500, 100), 3)
    yield Case("Half-on rows, 784×500, batch 100", noise(4000, 784), slow(500, 100), 3)
    yield Case("Half-on rows, 784×500, batch 1", noise(400, 784), slow(500, 1), 3)
    yield Case("Half-on rows, 784×1024, batch 1", noise(200, 784), slow(1024, 1), 3)
    yield Case("Half-on rows, 2048×2048, batch 1", noise(40, 2048), slow(2048, 1), 3)
    yield Case("Half-on rows, 784×500, batch 1000", noise(4000, 784), slow(500, 1000), 3)
    yield Case("Half-on rows, 5000×100, batch 100", noise(2000, 5000), slow(100, 100), 3)
    yield Case("Half-on rows, 16×2000, batch 100", noise(4000, 16), slow(2000, 100), 6)
    yield Case("Half-on rows, 100×3, batch 100", noise(4000, 100), slow(3, 100), 50)
    pcd = slow(500, 100, momentum=0.9, persistent=True)
    yield Case("Half-on rows, 784×500, batch 100, PCD with momentum", noise(4000, 784), pcd, 3)


def plan_of(case: Case) -> Plan:
    trial = case.work._asdict()
    trial["sampler"] = "pcd" if trial.pop("persistent") else "cd"
    return plan_single_trial({"data": case.data | {"label": "none"}, "trial": trial})


def ours(plan: Plan, epochs: int, thread_count: int = 1) -> float:
    data, training = plan.data.dataset, Training.from_settings(plan.settings_with({}))
    batches = -(-len(data.train.values) // training.batch_size)
    updates, step = range(epochs * batches), plan.watching.every * batches
    with threads(thread_count):
        (replica,) = Fit(data, training, plan.watching, 0, KERNELS).replicas

        def train() -> None:
            for first in updates[::step]:
                replica.train(updates[first : first + step])

        return seconds(train) / epochs


def theirs(peer: str, rows: Rows, work: Work, epochs: int) -> float:
    with threads(1):
        return seconds(partial(PEERS[peer](rows, work), epochs)) / epochs


def compare(case: Case, turns: int, table: Table) -> None:
    plan = plan_of(case)
    rows = plan.data.dataset.train.values.astype(np.float32)
    short = max(1, case.epochs // 6)
    ours(plan, short)  # compiles
    for peer in case.peers:  # imports, and lets TorchScript settle
        theirs(peer, rows[: case.work.batch_size], case.work, 5)
    heat = {
        peer: [min(theirs(peer, rows, case.work, short) for _ in range(2))] for peer in case.peers
    }
    near = NEAR_FASTEST * heat[fastest(heat, heat)][0]
    finalists = [peer for peer in heat if heat[peer][0] <= near]
    sides = {peer: partial(theirs, peer, rows, case.work, case.epochs) for peer in finalists}
    times = take_turns({"ours": partial(ours, plan, case.epochs)} | sides, turns, warm_up=False)
    details = f"An epoch of {len(rows):,} rows: {medians(times)}"
    if others := {peer: time for peer, time in heat.items() if peer not in finalists}:
        details += f". In the heat: {medians(others)}"
    best = times[fastest(times, finalists)]
    table.row(case.title, ratios(best, times["ours"]), case.target, details)


def compare_threads(case: Case, turns: int, table: Table) -> None:
    if allocated_cpus() < 2:
        table.not_measured(case.title, case.target, "needs two cores")
        return
    plan = plan_of(case)
    one, two = (partial(ours, plan, case.epochs, count) for count in (1, 2))
    times = take_turns({"one thread": one, "two": two}, turns)
    table.row(case.title, ratios(*times.values()), case.target, f"An epoch: {medians(times)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="the folder that holds mnist/")
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("--only", default="", help="the cases whose title has this text")
    options, table = parser.parse_args(), Table()
    title = "Two threads against one, grey MNIST, 784×500, batch 100"
    large = Case(title, mnist(options.data, "sample"), Work(500, 100), 6, Target())
    with tempfile.TemporaryDirectory() as scratch:
        cases = [*against_all_peers(options.data), *against_plain_torch(Path(scratch)), large]
        if not (chosen := [case for case in cases if options.only.lower() in case.title.lower()]):
            parser.error(f"no title has {options.only!r}")
        for case in chosen:
            if case.data["source"] == "mnist" and not options.data:
                table.not_measured(case.title, case.target, NO_MNIST)
            else:
                (compare_threads if case is large else compare)(case, options.turns, table)
    table.close()


if __name__ == "__main__":
    main()
