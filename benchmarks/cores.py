"""The digits sweep on two cores against one, as whole commands confined by CPU affinity.

The search is random and the epochs are fixed, so both sides run the very same trials.
"""

import argparse
import sys
from functools import partial

from command import running, sweep_command, warm_up
from turns import Table, Target, between, medians, ratios

import sweeps
from sweeps.system.cpu_allocation import allocated_cpus

TARGET = Target(1.7, 1.9)
SEVERAL_MINUTES = 180  # seconds
# A trial that diverges ends early, alike on both sides. A lower λ makes that rarer.
SETTINGS = "search.method=random", "stop.xi=none", "trial.lambda={low: 0.01, high: 0.3, log: true}"
OUTCOME = ["trial_id", "seed", "learning_rate", "last_epoch", "log_likelihood"]


def compare(trials: int, epochs: int, turns: int) -> tuple[list[float], list[float]]:
    """The seconds on two cores, and on one."""
    size, outcomes = (f"search.trials={trials}", f"stop.max_epochs={epochs}"), set()

    def sweep(cores: int) -> float:
        with running(sweep_command("digits", *SETTINGS, *size), cores) as run:
            seconds = run.wait()
            outcomes.add(
                sweeps.load(run.sweep).trials[OUTCOME].sort_values("trial_id").to_csv(index=False)
            )
        if len(outcomes) > 1:
            sys.exit("Not the same work: the runs' trials differ.")
        return seconds

    warm_up("digits", *SETTINGS)
    return between(partial(sweep, 2), partial(sweep, 1), turns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=48)
    parser.add_argument("--epochs", type=int, default=3000, help="of each trial")
    parser.add_argument("--turns", type=int, default=1, help="runs on one core")
    options, table = parser.parse_args(), Table()
    title = f"Two cores against one, {options.trials} digits trials of {options.epochs:,} epochs"
    if allocated_cpus() < 2 or sys.platform != "linux":
        table.not_measured(title, TARGET, "needs two cores, and Linux's CPU affinity")
    else:
        two, one = compare(options.trials, options.epochs, options.turns)
        details = medians({"one core": one, "two": two})
        if min(one) < SEVERAL_MINUTES:
            details += ". The target is for a longer sweep: raise --epochs"
        table.row(title, ratios(one, two), TARGET, details)
    table.close()


if __name__ == "__main__":
    main()
