"""The time from `rbm-sweep run` to its first finished trial, with warm caches.

The ready sweeps run as they are, and are interrupted once the folder shows a finished trial.
"""

import argparse
import sys
import tempfile
from functools import partial

from command import running, sweep_command, warm_up
from turns import Table, Target, take_turns

TARGETS = {"bars_and_stripes": Target(25, 12, " s", at_most=True), "digits": Target(unit=" s")}
POLL_SECONDS = 0.1


def first_trial(config: str, *overrides: str) -> float:
    with running(sweep_command(config, *overrides)) as run:
        for _ in run.polls(POLL_SECONDS):
            if run.finished_trials():
                return run.seconds
    sys.exit(f"{config} ended before a finished trial was seen.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("configs", nargs="*", default=list(TARGETS), help=", ".join(TARGETS))
    parser.add_argument("--turns", type=int, default=3)
    options, table = parser.parse_args(), Table()
    with tempfile.TemporaryDirectory() as scratch:
        store = f"tracking.uri=sqlite:///{scratch}/mlflow.db"
        for config in options.configs:
            warm_up(config, store)
            sides = {
                "an existing": partial(first_trial, config, store),
                "a new": partial(first_trial, config),
            }
            for kind, times in take_turns(sides, options.turns, warm_up=False).items():
                title = f"To the first finished trial of `{config}`, with {kind} MLflow store"
                table.row(title, times, TARGETS.get(config, Target(unit=" s")))
    table.close()


if __name__ == "__main__":
    main()
