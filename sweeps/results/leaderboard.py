"""A sweep's trials, best first: as a table for people, and as JSON for scripts."""

from typing import Any

from rich.console import Console

from sweeps.console.display import (
    command_line,
    print_table,
    printable,
    short_path,
    short_setting_title,
)
from sweeps.folder.ranking import pareto_front
from sweeps.folder.records import TrialRecord, spell_infinity
from sweeps.folder.snapshot import Snapshot
from sweeps.folder.sweep_folder import SweepFolder
from sweeps.folder.tables import trial_rows
from sweeps.results.advice import terminal_warnings
from sweeps.results.assessment_text import print_assessment
from sweeps.results.columns import leaderboard_columns
from sweeps.results.facts import Facts

LEADERBOARD_ROWS = 10  # of a shortened leaderboard
ENDINGS = {
    None: "The sweep has not ended. If it no longer runs: {resume}",
    "max_time": "It ended at search.max_time. To go on: {resume} search.max_time=MORE",
    "failures": "It ended early, since trials kept failing. Once the cause is fixed: {resume}",
    "interrupted": "It was interrupted. To go on: {resume}",
    "error": "It ended with an error. To go on: {resume}",
}


def summary(folder: SweepFolder) -> dict[str, Any]:
    """Return a sweep's entry in the output of `rbm-sweep results --json`."""
    snapshot = Snapshot.of(folder)
    manifest, objectives, best = snapshot.manifest, snapshot.objectives, snapshot.best
    return {
        "name": manifest["name"],
        "path": str(folder.path),
        "objective": manifest["objective"],
        "objectives": objectives,
        "data_fingerprint": manifest["data_fingerprint"],
        "ending": snapshot.ending,
        "best_trial_id": best.trial_id if best else None,
        "best_model_path": str(snapshot.best_model) if best else None,
        "raw_input_validation_error": manifest.get("raw_input_validation_error"),
        "assessment": snapshot.assessment,
        "caveats": manifest.get("caveats", []),
        "trials": [spell_infinity(row) for row in trial_rows(snapshot.records, objectives)],
    }


def print_leaderboard(console: Console, folder: SweepFolder, limit: int | None = None) -> None:
    """Print the best `limit` trials, or all, then any warnings and the winner's assessment."""
    facts = Facts.of(folder)
    manifest, records, best = facts.manifest, facts.records, facts.best
    planned = f" of {manifest['trials']}" if manifest["trials"] else ""
    tally = f" ({facts.tally})" if records else ""
    console.print(
        f"\n{printable(manifest['name'])}: {len(records)}{planned} trials, "
        f"ranked by {facts.objective}{tally}",
        style="bold",
    )
    if records:
        _print_trials(console, facts, records[:limit])
    if limit and len(records) > limit:
        console.print(f"and {len(records) - limit} more, which `rbm-sweep results` lists.")
    if front := pareto_front(records, facts.objectives):
        console.print("\nThe Pareto front: no trial beats these on both objectives", style="bold")
        _print_trials(console, facts, front)
    if best:
        _print_legend(console, facts, best)
        for warning in terminal_warnings(facts, records[:limit]):
            console.print(str(warning))
        raw_error = manifest.get("raw_input_validation_error")
        if facts.assessment:
            print_assessment(console, facts.assessment)
        elif raw_error is not None:
            console.print(
                f"The same SVM on the raw input has a validation error of {raw_error:.2%}."
            )
    for caveat in manifest.get("caveats", ()):
        console.print(printable(caveat), style="bold")
    if ending := ENDINGS.get(facts.ending):
        console.print(ending.format(resume=command_line("resume", folder.path)))
    if best and facts.best_model:
        console.print(f"\nBest model: {short_path(facts.best_model)} (trial {best.trial_id})")


def _print_trials(console: Console, facts: Facts, records: list[TrialRecord]) -> None:
    columns = leaderboard_columns(facts, records, short_setting_title)
    rows = [[cell.text for cell in row] for row in zip(*columns.values(), strict=True)]
    print_table(console, list(columns), rows, text_columns={len(columns) - 1})


def _print_legend(console: Console, facts: Facts, best: TrialRecord) -> None:
    """Say what the table's scores are."""
    kept = "last" if facts.manifest["xi"] == "none" else "peak"
    console.print(
        f"Scores are at each trial's {kept} epoch. "
        f"Log-likelihood is in nats per row, on {facts.measured_split} rows."
    )
    if facts.manifest.get("layers_below"):
        console.print("It is the likelihood of the lower layer's features, and not of the data.")
    replicas = len(best.replica_scores)
    if replicas > 1:
        console.print(
            f"Each score is a mean of {replicas} seeds. The best model is that of the first seed."
        )
    if best.is_rerun:
        console.print("The trials that were rerun are ranked by their mean on the fresh seeds.")
