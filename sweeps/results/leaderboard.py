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
from sweeps.folder.sweep_folder import SweepFolder
from sweeps.folder.tables import trial_rows
from sweeps.results.advice import each_command_once, warnings_of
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
    snapshot = Facts.of(folder)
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
        "fidelity": snapshot.fidelity,
        "caveats": manifest.get("caveats", []),
        "warnings": [warning.to_json() for warning in warnings_of(snapshot)],
        "trials": [spell_infinity(row) for row in trial_rows(snapshot.records, objectives)],
    }


def print_leaderboard(console: Console, folder: SweepFolder, limit: int | None = None) -> None:
    """Print the best `limit` trials, or all, then the winner's assessment and any warnings."""
    facts = Facts.of(folder)
    manifest, records, best = facts.manifest, facts.records, facts.best
    planned = f" of {facts.planned_trials}" if facts.planned_trials else ""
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
        raw_error = manifest.get("raw_input_validation_error")
        if facts.assessment:
            print_assessment(console, facts, facts.assessment)
        elif raw_error is not None:
            console.print(
                f"The same SVM on the raw input has a validation error of {raw_error:.2%}."
            )
    warnings = warnings_of(facts)
    is_warned_of = facts.ending == "max_time" and any("out_of_time" in w.code for w in warnings)
    if (ending := ENDINGS.get(facts.ending)) and not is_warned_of:
        console.print(ending.format(resume=command_line("resume", folder.path)))
    for warning in each_command_once(warnings):
        console.print(f"\nWarning: {printable(warning.text)}", style="bold")
        if warning.command:
            console.print(f"  {warning.command}")
    if best and facts.best_model:
        doubt = ", which has FAILED: see above" * any(each.is_failure for each in warnings)
        place = short_path(facts.best_model)
        console.print(f"\nBest model: {place} (trial {best.trial_id}{doubt})")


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
    if "fidelity" in facts.objectives:
        console.print(
            "Fidelity is about 1 for samples that pass for real rows, and less for worse."
        )
    if any(record.log_likelihood_stderr for record in facts.finished):
        console.print("± is the standard error of the estimate of log Z, and not of the rows.")
    if any(record.estimators_disagree for record in facts.finished):
        console.print("DISAGREE: the recheck's estimates differ, so the lowest is the score.")
    if any(record.ran_out_of_time for record in facts.finished):
        console.print("A trial that stopped at max_time is scored at its best point until then.")
    if facts.manifest.get("layers_below"):
        console.print("It is the likelihood of the lower layer's features, and not of the data.")
    replicas = len(best.replica_scores)
    if replicas > 1:
        console.print(
            f"Each score is a mean of {replicas} seeds. The best model is that of the first seed."
        )
    if best.is_rerun:
        console.print("The trials that were rerun are ranked by their mean on the fresh seeds.")
