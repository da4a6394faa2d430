"""How a small sweep's time and memory grow at ten times the rows, hidden units and trials.

Memory is the peak of the whole family of processes, with shared pages counted once. The start is
much of a small sweep, so a trial's own time is shown too. `scale.py` has large data.
"""

import argparse
import statistics
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil
from command import running, sweep_command, warm_up
from noise import noise_file
from turns import Table, Target, ratios

import sweeps

UNITS = 784
POLL_SECONDS = 0.5
COSTS = {"the command's time": "s", "a trial's time": "s", "peak memory": "GB"}


class Size(NamedTuple):
    training_rows: int = 2000
    hidden_units: int = 50
    trials: int = 4


class Cost(NamedTuple):
    seconds: float
    trial_seconds: float  # of training and watching in the quickest, which loaded no kernel
    gigabytes: float


def settings(size: Size, epochs: int) -> list[str]:
    return [
        f"trial={{hidden_units: {size.hidden_units}, batch_size: 100, learning_rate: 0.05}}",
        f"stop={{xi: none, max_epochs: {epochs}, every: 10}}",
        "data.split={valid: 0.2, test: 0}",
        f"search={{method: random, trials: {size.trials}, ais_steps: 100, recheck: 0}}",
    ]


def memory(family: list[psutil.Process]) -> int:
    total = 0
    for process in family:
        with suppress(psutil.Error):  # it has just ended
            usage = process.memory_full_info()
            total += getattr(usage, "pss", usage.uss)
    return total


def cost(size: Size, epochs: int, scratch: Path) -> Cost:
    data = noise_file(scratch, size.training_rows * 5 // 4, UNITS)
    with running(sweep_command(data, *settings(size, epochs))) as run:
        peak = max(memory(run.family()) for _ in run.polls(POLL_SECONDS))
        return Cost(run.seconds, sweeps.load(run.sweep).trials.seconds.min(), peak / 1e9)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=100, help="of each trial")
    parser.add_argument("--turns", type=int, default=1)
    options, table, base = parser.parse_args(), Table(), Size()
    sizes = {name: base._replace(**{name: 10 * value}) for name, value in base._asdict().items()}
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        warm_up(
            noise_file(scratch, base.training_rows * 5 // 4, UNITS), *settings(base, options.epochs)
        )
        turns = [
            [cost(size, options.epochs, scratch) for size in (base, *sizes.values())]
            for _ in range(options.turns)
        ]
    small, *larger = zip(*turns, strict=True)
    for name, large in zip(sizes, larger, strict=True):
        count = getattr(base, name)
        title = f"From {count:,} to {10 * count:,} {name.replace('_', ' ')}"
        for index, (what, unit) in enumerate(COSTS.items()):
            before, after = ([each[index] for each in costs] for costs in (small, large))
            ends = " to ".join(f"{statistics.median(end):.2f} {unit}" for end in (before, after))
            table.row(f"{title}: {what}", ratios(after, before), Target(), ends)
    table.close()


if __name__ == "__main__":
    main()
