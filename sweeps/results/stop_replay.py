"""`rbm-sweep stopping`: where each stopping criterion would have ended a sweep's trials.

The trials must have run to their last epoch (`stop.xi=none`), so that their whole curves are known.
"""

import statistics
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow.compute as pc

from rbm_core.errors import InputError
from rbm_core.fitting.replay import Column, replay
from rbm_core.peak import PeakRule, assured
from rbm_core.settings import term_weights, with_term
from sweeps.config.loading import load_config, refuse_other_keys
from sweeps.console.display import plain_console, print_table, printable
from sweeps.folder.records import TrialRecord
from sweeps.folder.sweep_folder import SweepFolder
from sweeps.planning.defaults import peak_rule, watches_term
from sweeps.planning.stored_config import as_started
from sweeps.storage.places import read_parquet

RULE_KEYS = ("stop.patience", "stop.smoothing", "stop.tolerance")
# Each criterion, and the column of a trial's curve that it watches.
CRITERIA = {
    "tracked": "log_xi_tracked",
    "complement": "log_xi_complement",
    "mean_complement": "log_xi_mean_complement",
    "random": "log_xi_random",
    "reconstruction": "log_reconstruction",
    "pseudo_likelihood": "log_pseudo_likelihood",
    "last_epoch": "log_likelihood",  # this one never stops early, so any column would do
}


def replay_folder(path: str, overrides: Sequence[str] = ()) -> dict[str, Any]:
    """Replay every criterion on every finished trial, and return what `--json` prints.

    Args:
        path: A sweep folder whose trials ran with `stop.xi=none`.
        overrides: Other values for the keys of the peak rule, which are in `RULE_KEYS`.
    """
    folder = SweepFolder.open(path)
    refuse_other_keys(overrides, RULE_KEYS, "`stopping`")
    config = load_config(as_started(folder), overrides)
    stop = config.stop
    if stop.xi != "none":
        raise InputError(
            f"DIR: the trials in {folder.path} were cut short by stop.xi={stop.xi}, so the rest "
            "of their curves is unknown. Run them again with stop.xi=none "
            "stop.estimator=particles, and their length as stop.max_epochs."
        )
    records = [record for record in folder.read_records() if record.status == "finished"]
    if not records:
        raise InputError(
            f"DIR: no trial in {folder.path} has finished. Wait for one, or give another sweep."
        )
    rule = peak_rule(stop, folder.read_manifest()["every"])
    has_term = watches_term(config)
    runs = [run for record in records for run in _replays(folder, record, rule, has_term)]
    methods = {record.curve_method for record in records}
    return {
        "name": config.name,
        "judged_on": "whole_loss" if has_term else "log_likelihood",
        "log_likelihood_method": "tracker" if "tracker" in methods else "exact",
        "tracked_is_independent": methods == {"exact"} and stop.estimator == "particles",
        "criteria": {
            name: summary([run for run in runs if run["criterion"] == name]) for name in CRITERIA
        },
        "runs": runs,
    }


def summary(runs: list[dict[str, Any]]) -> dict[str, float | None]:
    """Average one criterion's regret and cost over runs.

    `regret_share` is the regret as a share of the run's gain since epoch 0. Runs that gained
    nothing are left out of it.
    """
    shares = [run["regret_share"] for run in runs if run["regret_share"] is not None]
    return {
        "regret": statistics.fmean(run["regret"] for run in runs),
        "regret_share": statistics.fmean(shares) if shares else None,
        "worst_regret_share": max(shares, default=None),
        "budget_share": statistics.fmean(run["budget_share"] for run in runs),
    }


def _replays(
    folder: SweepFolder, record: TrialRecord, rule: PeakRule, has_term: bool
) -> Iterator[dict[str, Any]]:
    """Yield a result for each criterion on each replica of a trial."""
    table = read_parquet(folder.curve(record.trial_id))
    lambda_ = record.settings["lambda"] if has_term else 0
    cap_only = PeakRule(None, max_epochs=rule.max_epochs)
    for replica in table["replica"].unique().to_pylist():
        points = table.filter(pc.field("replica") == replica)
        overlap = points["log_bhattacharyya"].to_numpy() if lambda_ else np.zeros(1)
        curves: dict[str, Column] = {
            column: with_term(points[column].to_numpy(), overlap, lambda_)
            for column in CRITERIA.values()
        }
        if "log_likelihood_stderr" in points.column_names:  # the first release had none
            errors = term_weights(lambda_)[0] * points["log_likelihood_stderr"].to_numpy()
            curves["log_xi_tracked"] = assured(curves["log_xi_tracked"], errors)
        epochs, truth = points["epoch"].to_numpy(), curves["log_likelihood"]
        run = {"trial_id": record.trial_id, "replica": replica}
        run["best_epoch"] = int(epochs[truth.argmax()])
        for name, column in CRITERIA.items():
            stop = replay(cap_only if name == "last_epoch" else rule, epochs, curves[column], truth)
            yield run | {"criterion": name} | stop._asdict()


def print_replay(result: dict[str, Any]) -> None:
    """Print the result of `replay_folder` as a table, with a row for each criterion."""
    console, count = plain_console(), len(result["runs"]) // len(CRITERIA)
    console.print(
        f"{printable(result['name'])}: means over full-length runs ({count})", style="bold"
    )
    rows = []
    for name, means in result["criteria"].items():
        shares = [means[key] for key in ("regret_share", "worst_regret_share", "budget_share")]
        texts = ["" if share is None else f"{share:.1%}" for share in shares]
        rows.append([name, f"{means['regret']:.3f}", *texts])
    headings = ["criterion", "regret, nats", "regret / gain", "in the worst run", "epochs used"]
    print_table(console, headings, rows, text_columns={0})
    judged = "log-likelihood − λ·log B" if result["judged_on"] == "whole_loss" else "log-likelihood"
    console.print(
        f"Regret is how far the kept weights fall short of the run's best {judged}. "
        "Gain is the rise from epoch 0 to that best."
    )
    if result["log_likelihood_method"] == "tracker":
        console.print(
            "That likelihood is the tracker's estimate, so `tracked` is judged against itself. "
            "For a fair test, use at most 16 hidden units and stop.estimator=particles."
        )
    elif not result["tracked_is_independent"]:
        console.print(
            "`tracked` was the exact likelihood here, so its regret comes from the peak rule "
            "alone. To test the particle estimate too, run with stop.estimator=particles."
        )
