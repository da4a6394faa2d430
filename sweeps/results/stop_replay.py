"""`rbm-sweep stopping`: how each criterion would have stopped the uncut runs of a sweep folder."""

import statistics
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow.compute as pc
from rich.console import Console

from rbm_core.errors import InputError
from rbm_core.fitting.replay import Column, replay
from rbm_core.peak import PeakRule
from rbm_core.settings import with_term
from sweeps.config.loading import load_config, refuse_other_keys
from sweeps.console.display import print_table, printable
from sweeps.folder.records import TrialRecord
from sweeps.folder.sweep_folder import SweepFolder
from sweeps.planning.plan import peak_rule, watches_term
from sweeps.planning.stored_config import as_started
from sweeps.storage.places import read_parquet

RULE_KEYS = ("stop.patience", "stop.smoothing", "stop.tolerance")
CRITERIA = {
    "tracked": "log_xi_tracked",
    "complement": "log_xi_complement",
    "mean_complement": "log_xi_mean_complement",
    "random": "log_xi_random",
    "reconstruction": "log_reconstruction",
    "pseudo_likelihood": "log_pseudo_likelihood",
    "last_epoch": "log_likelihood",  # it is not looked at
}


def replay_folder(path: str, overrides: Sequence[str] = ()) -> dict[str, Any]:
    folder = SweepFolder.open(path)
    refuse_other_keys(overrides, RULE_KEYS, "`stopping`")
    config = load_config(as_started(folder), overrides)
    stop = config.stop
    if stop.xi != "none":
        raise InputError(
            f"DIR: the trials in {folder.path} were cut short by stop.xi={stop.xi}, "
            "so what came after "
            "is unknown. Run them again with stop.xi=none stop.estimator=particles."
        )
    records = [record for record in folder.read_records() if record.status == "finished"]
    if not records:
        raise InputError(
            f"DIR: no trial in {folder.path} has finished. Wait for one, or use another."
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
    """Means over runs. A run that never gained anything has no share."""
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
    """Each replica counts as a run of its own."""
    table = read_parquet(folder.curve(record.trial_id))
    lambda_ = record.settings["lambda"] if has_term else 0
    for replica in table["replica"].unique().to_pylist():
        points = table.filter(pc.field("replica") == replica)
        overlap = points["log_bhattacharyya"].to_numpy() if lambda_ else np.zeros(1)
        curves: dict[str, Column] = {
            column: with_term(points[column].to_numpy(), overlap, lambda_)
            for column in CRITERIA.values()
        }
        epochs, truth = points["epoch"].to_numpy(), curves["log_likelihood"]
        run = {"trial_id": record.trial_id, "replica": replica}
        run["best_epoch"] = int(epochs[truth.argmax()])
        for name, column in CRITERIA.items():
            used = PeakRule(None, max_epochs=rule.max_epochs) if name == "last_epoch" else rule
            yield run | {"criterion": name} | replay(used, epochs, curves[column], truth)._asdict()


def print_replay(console: Console, result: dict[str, Any]) -> None:
    count = len(result["runs"]) // len(CRITERIA)
    console.print(f"{printable(result['name'])}: means over uncut runs ({count})", style="bold")
    rows = [
        [name, f"{means['regret']:.3f}"]
        + [
            "" if means[key] is None else f"{means[key]:.1%}"
            for key in ("regret_share", "worst_regret_share", "budget_share")
        ]
        for name, means in result["criteria"].items()
    ]
    headings = ["criterion", "regret, nats", "of the gain", "at worst", "budget spent"]
    print_table(console, headings, rows, text_columns={0})
    judged = "log-likelihood" + (" − λ·log B" if result["judged_on"] == "whole_loss" else "")
    console.print(f"Regret is the best {judged} at any point, less that of the weights kept.")
    if result["log_likelihood_method"] == "tracker":
        console.print(
            "That likelihood is the tracker's estimate, so `tracked` is judged against itself. "
            "For a fair test, use at most 16 hidden units and stop.estimator=particles."
        )
    elif not result["tracked_is_independent"]:
        console.print(
            "`tracked` was the exact likelihood here, so its regret shows only the rule's part. "
            "To test the particles too, run with stop.estimator=particles."
        )
