"""Whether a reused worker's memory stays flat, over many short trials of changing size.

A real sweep runs a trial at a time, and its worker's resident memory is read from outside. The
first quarter of the trials fills caches, so growth is from the second quarter's median to the
last's.
"""

import argparse
import statistics
import sys
import tempfile
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import psutil
from command import running, sweep_command
from noise import noise_file
from turns import Table, Target

FLAT = Target(0.1, unit=" MB", at_most=True)  # a trial's weights alone are 0.3 MB or more
POLL_SECONDS = 0.25
SETTINGS = (
    "trial={hidden_units: {low: 100, high: 300}, batch_size: 100}",
    "stop={xi: none, every: 1, max_epochs: 2}",
    "search={method: random, concurrency: 1, ais_steps: 100, recheck: 0, assess: false}",
    "tracking.uri=none",  # MLflow's writer is in the driver
)


def megabytes_by_quarter(trials: int, data: str) -> list[float]:
    readings: dict[int, list[float]] = defaultdict(list)
    workers = set()
    with running(sweep_command(data, *SETTINGS, f"search.trials={trials}")) as run:
        for _ in run.polls(POLL_SECONDS):
            if not 0 < (done := run.finished_trials()) < trials:
                continue
            for process in run.family():
                with suppress(psutil.Error):  # it has just ended
                    if "Trainable" in "".join(process.cmdline()[:1]):
                        readings[4 * done // trials].append(process.memory_info().rss / 1e6)
                        workers.add(process.pid)
    if len(workers) != 1 or len(readings) < 4:
        sys.exit(f"No figure: {len(workers)} workers were seen, in {len(readings)} quarters.")
    return [statistics.median(readings[quarter]) for quarter in range(4)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200)
    trials, table = parser.parse_args().trials, Table()
    with tempfile.TemporaryDirectory() as scratch:
        quarters = megabytes_by_quarter(trials, noise_file(Path(scratch), 500, 784))
    growth = (quarters[3] - quarters[1]) / (trials / 2)
    details = f"By quarter: {', '.join(f'{megabytes:.0f}' for megabytes in quarters)} MB"
    table.row(f"A reused worker's growth for each of {trials} trials", [growth], FLAT, details)
    table.close()


if __name__ == "__main__":
    main()
