"""How much likelihood each criterion gives away, under the product's own rule and defaults.

Each case is trained to its full budget with the exact likelihood beside the particles' ξ. The
replay is that of `rbm-sweep stopping`. The tables are printed as Markdown.
"""

import argparse
import contextlib
import io
import statistics
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import yaml

from rbm_core.backends.backend import KERNELS
from rbm_core.effort import MAX_EXACT_FOR_SCORE
from rbm_core.fitting.fit import Fit
from rbm_core.settings import Training
from rbm_core.system.threads import one_thread
from sweeps.api import train
from sweeps.folder.records import TrialRecord
from sweeps.planning.plan import plan_single_trial
from sweeps.results.stop_replay import CRITERIA, replay_folder, summary

SEEDS = 5
FINER = 4
MEAN_REGRET, CASE_REGRET, EARLY_PEAK_BUDGET = 0.02, 0.08, 0.7

Runs = list[dict[str, Any]]


def run_case(options: argparse.Namespace, config: dict[str, Any]) -> Runs:
    overrides = [f"trial.replicas={SEEDS}", f"seed={options.seed}", "tracking.uri=none"]
    overrides += ["stop.xi=none", "stop.estimator=particles"]
    with contextlib.ExitStack() as stack:
        out = stack.enter_context(tempfile.TemporaryDirectory())
        stack.enter_context(contextlib.chdir(options.data))
        stack.enter_context(contextlib.redirect_stderr(io.StringIO()))
        if options.no_floor:
            stack.enter_context(
                patch("rbm_core.fitting.tracker.log_z_floor", lambda *_: -float("inf"))
            )
        stack.enter_context(
            patch("rbm_core.fitting.monitor.MAX_EXACT_FOR_CURVE", MAX_EXACT_FOR_SCORE)
        )
        train(config, overrides, out)
        gains = finer_gains(config, overrides) if options.finer else None
        result = replay_folder(out)
    if not result["tracked_is_independent"]:
        raise ValueError("a case must be small enough for the exact likelihood")
    if gains:
        for run in result["runs"]:
            gain = max(run["gain"], gains[run["replica"]])
            run["regret"] += gain - run["gain"]
            run["regret_share"] = run["regret"] / gain
    return [
        run | {"peak_share": run["best_epoch"] / config["stop"]["max_epochs"]}
        for run in result["runs"]
    ]


def finer_gains(config: dict[str, Any], overrides: list[str]) -> list[float]:
    """Each seed's gain when its exact likelihood is looked at more often. Training is the same."""
    plan = plan_single_trial(config, overrides)
    every = max(1, plan.watching.every // FINER)
    watching = replace(plan.watching, every=every, xi="tracked", estimator="exact")
    record = TrialRecord.new(plan.config.seed, 0, plan.settings_with({}))
    training = Training.from_settings(record.settings)
    with one_thread():
        fit = Fit(plan.data.dataset, training, watching, record.seed, KERNELS)
        while not fit.verdict.reason:
            fit.advance()
    return [max(replica.curve["log_xi"]) - replica.curve["log_xi"][0] for replica in fit.replicas]


def means(runs: Runs, criterion: str) -> dict[str, Any]:
    return summary([run for run in runs if run["criterion"] == criterion])


def peak_share(runs: Runs) -> float:
    return statistics.median(float(run["peak_share"]) for run in runs)


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds density/ and reference/")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-floor", action="store_true", help="without the fresh particles")
    parser.add_argument("--finer", action="store_true", help="seek the best between points too")
    options = parser.parse_args()
    cases = yaml.safe_load(Path(__file__).with_name("cases.yaml").read_bytes())["cases"]
    with ProcessPoolExecutor() as pool:
        results = dict(
            zip(cases, pool.map(partial(run_case, options), cases.values()), strict=True)
        )

    print_row("Case", "Peak at", *CRITERIA, "`tracked`: nats", "budget")
    print_row(*["---"] * (len(CRITERIA) + 4))
    for name, runs in results.items():
        shares = [f"{means(runs, criterion)['regret_share']:.1%}" for criterion in CRITERIA]
        own = means(runs, "tracked")
        spent = f"{own['budget_share']:.0%}"
        print_row(name, f"{peak_share(runs):.0%}", *shares, f"{own['regret']:.2f}", spent)

    every = [run for runs in results.values() for run in runs]
    early = [run for runs in results.values() if peak_share(runs) <= 1 / 3 for run in runs]
    by_case = {c: [means(runs, c)["regret_share"] for runs in results.values()] for c in CRITERIA}
    medians = (f"{statistics.median(shares):.1%}" for shares in by_case.values())
    print_row("**Median case**", "", *medians, "", "")
    rows = {
        "Mean regret": (every, "regret_share", ".1%"),
        "In nats": (every, "regret", ".2f"),
        "Worst single run": (every, "worst_regret_share", ".0%"),
        "Budget spent": (every, "budget_share", ".0%"),
        "Where the peak is in the first third": (early, "budget_share", ".0%"),
    }
    for title, (runs, key, style) in rows.items():
        print_row(
            f"**{title}**", "", *(format(means(runs, c)[key], style) for c in CRITERIA), "", ""
        )

    targets = {
        "the mean regret": means(every, "tracked")["regret_share"] <= MEAN_REGRET,
        "the worst case's regret": max(by_case["tracked"]) <= CASE_REGRET,
        "the budget spent": means(early, "tracked")["budget_share"] <= EARLY_PEAK_BUDGET,
    }
    if missed := [target for target, is_met in targets.items() if not is_met]:
        sys.exit(f"Missed: {', '.join(missed)}.")


if __name__ == "__main__":
    main()
