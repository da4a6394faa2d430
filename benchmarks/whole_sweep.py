"""A sweep on bars and stripes against the stock recipe, each timed as a whole command.

Both get all the cores, TPE over the same space, and a new SQLite store. With the stopper on, both
apply the same rule to the tracked ξ. The searches draw other settings, so their trials stop at
other epochs, and each side's total is shown.
"""

import argparse
import sys
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from command import running, sweep_command, warm_up
from turns import Table, Target, between, medians, ratios

import sweeps

TRIALS, EPOCHS, POINTS = 32, 50_000, 100


class Size(NamedTuple):
    trials: int
    epochs: int
    every: int


class Outcome(NamedTuple):
    seconds: float
    epochs: int  # of all trials
    best: float  # the exact log-likelihood


def ours(size: Size, stops: bool) -> Outcome:
    settings = f"search.trials={size.trials}", f"stop.xi={'tracked' if stops else 'none'}"
    points = f"stop.max_epochs={size.epochs}", f"stop.every={size.every}"
    with running(sweep_command("bars_and_stripes", *settings, *points)) as run:
        seconds, trials = run.wait(), sweeps.load(run.sweep).trials
    return Outcome(seconds, trials.last_epoch.sum(), trials.log_likelihood.max())


def stock(size: Size, stops: bool) -> Outcome:
    recipe = Path(__file__).resolve().with_name("stock_recipe.py")
    options = [f"--{name}={value}" for name, value in size._asdict().items()]
    with running([sys.executable, str(recipe), ".", *options, *["--stopper"] * stops]) as run:
        seconds, trials = run.wait(), pd.read_csv(run.folder / "trials.csv")
    return Outcome(seconds, trials.epoch.sum(), trials.kept_log_likelihood.max())


def compare(size: Size, stops: bool, turns: int, table: Table) -> None:
    outcomes: dict[str, list[Outcome]] = {"ours": [], "stock": []}

    def noted(name: str, outcome: Outcome) -> float:
        outcomes[name].append(outcome)
        if not stops and outcome.epochs != size.trials * size.epochs:
            sys.exit(f"Not the same work: {name} trained for {outcome.epochs:,} epochs in all.")
        return outcome.seconds

    own, other = between(
        lambda: noted("ours", ours(size, stops)), lambda: noted("stock", stock(size, stops)), turns
    )
    details = [medians({"ours": own, "stock": other})]
    for name, runs in outcomes.items():
        found = ", ".join(f"{run.best:.2f} in {run.epochs:,} epochs" for run in runs)
        details.append(f"Best log-likelihood, {name}: {found}")
    title = (
        f"{size.trials} bars trials of {size.epochs:,} epochs and {size.epochs // size.every} "
        f"points, against the stock recipe, stopper {'on' if stops else 'off'}"
    )
    table.row(
        title,
        ratios(other, own),
        Target(8, 20) if not stops and size.trials == TRIALS else Target(),
        ". ".join(details),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=TRIALS, help="the target is for the default")
    parser.add_argument("--turns", type=int, default=1, help="runs of the stock recipe")
    parser.add_argument("--stopper", choices=["off", "on"], nargs="+", default=["off", "on"])
    options, table = parser.parse_args(), Table()
    warm_up("bars_and_stripes")
    for stopper in options.stopper:
        size = Size(options.trials, EPOCHS, EPOCHS // POINTS)
        compare(size, stopper == "on", options.turns, table)
    table.close()


if __name__ == "__main__":
    main()
