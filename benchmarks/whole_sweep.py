"""A sweep on bars and stripes against the stock recipe, each timed as a whole command.

Both get all the cores, TPE over the same space, and a new SQLite store. With the stopper on, both
apply the same rule to the tracked ξ. The searches draw other settings, so their trials stop at
other epochs, and each side's total is shown. The stock recipe sends MLflow every point, and we
send it thinned curves. So the points in each store are shown, and the recipe also runs with none.
"""

import argparse
import sqlite3
import sys
from contextlib import closing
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


class TimedSweep(NamedTuple):
    seconds: float
    epochs: int  # of all trials
    best: float  # the exact log-likelihood
    logged: int  # its points in MLflow


def points_in_mlflow(folder: Path) -> int:
    if not (store := folder / "mlflow.db").exists():
        return 0
    with closing(sqlite3.connect(store)) as database:
        query = "SELECT count(*) FROM metrics WHERE key = 'log_likelihood'"
        return int(database.execute(query).fetchone()[0])


def ours(size: Size, stops: bool) -> TimedSweep:
    settings = f"search.trials={size.trials}", f"stop.xi={'tracked' if stops else 'none'}"
    points = f"stop.max_epochs={size.epochs}", f"stop.every={size.every}"
    with running(sweep_command("bars_and_stripes", *settings, *points)) as run:
        seconds, trials = run.wait(), sweeps.load(run.sweep).trials
        logged = points_in_mlflow(run.folder)
    return TimedSweep(seconds, trials.last_epoch.sum(), trials.log_likelihood.max(), logged)


def stock(size: Size, stops: bool, logs: bool) -> TimedSweep:
    recipe = Path(__file__).resolve().with_name("stock_recipe.py")
    options = [f"--{name}={value}" for name, value in size._asdict().items()]
    options += ["--stopper"] * stops + ["--without-mlflow"] * (not logs)
    with running([sys.executable, str(recipe), ".", *options]) as run:
        seconds, trials = run.wait(), pd.read_csv(run.folder / "trials.csv")
        logged = points_in_mlflow(run.folder)
    return TimedSweep(seconds, trials.epoch.sum(), trials.kept_log_likelihood.max(), logged)


def compare(size: Size, stops: bool, turns: int, table: Table, logs: bool = True) -> None:
    outcomes: dict[str, list[TimedSweep]] = {"ours": [], "stock": []}

    def noted(name: str, outcome: TimedSweep) -> float:
        outcomes[name].append(outcome)
        if not stops and outcome.epochs != size.trials * size.epochs:
            sys.exit(f"Not the same work: {name} trained for {outcome.epochs:,} epochs in all.")
        return outcome.seconds

    own, other = between(
        lambda: noted("ours", ours(size, stops)),
        lambda: noted("stock", stock(size, stops, logs)),
        turns,
    )
    details = [medians({"ours": own, "stock": other})]
    for name, runs in outcomes.items():
        found = ", ".join(f"{run.best:.2f} in {run.epochs:,} epochs" for run in runs)
        details.append(f"Best log-likelihood, {name}: {found}")
        details.append(f"Points in MLflow, {name}: {runs[0].logged:,}")
    title = (
        f"{size.trials} bars trials of {size.epochs:,} epochs and {size.epochs // size.every} "
        f"points, against the stock recipe{'' if logs else ' without MLflow'}, "
        f"stopper {'on' if stops else 'off'}"
    )
    table.row(
        title,
        ratios(other, own),
        Target(8, 20) if logs and not stops and size.trials == TRIALS else Target(),
        ". ".join(details),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=TRIALS, help="the target is for the default")
    parser.add_argument("--turns", type=int, default=1, help="runs of the stock recipe")
    parser.add_argument("--stopper", choices=["off", "on"], nargs="+", default=["off", "on"])
    options, table = parser.parse_args(), Table()
    warm_up("bars_and_stripes")
    size = Size(options.trials, EPOCHS, EPOCHS // POINTS)
    for stopper in options.stopper:
        compare(size, stopper == "on", options.turns, table)
    if "off" in options.stopper:
        compare(size, False, options.turns, table, logs=False)
    table.close()


if __name__ == "__main__":
    main()
