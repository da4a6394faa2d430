"""A sweep's trials, best first: as a table for people, and as JSON for scripts."""

from collections import Counter
from typing import Any

from rich.console import Console

from sweeps.console.display import (
    SHORT_NAMES,
    command_line,
    print_table,
    printable,
    rerun_text,
    score_text,
    setting_text,
    short_path,
)
from sweeps.folder.ranking import front_and_winner, pareto_front
from sweeps.folder.records import TrialRecord, spell_infinity
from sweeps.folder.snapshot import Snapshot
from sweeps.folder.sweep_folder import SweepFolder
from sweeps.folder.tables import trial_rows
from sweeps.results.assessment_text import print_assessment

LEADERBOARD_ROWS = 10  # where the whole list was not asked for
ROW_NAMES = {"train": "training", "valid": "validation"}
ENDINGS = {
    None: "It has not ended. If it no longer runs: {resume}",
    "max_time": "It ended at search.max_time. To go on: {resume} search.max_time=MORE",
    "failures": "It ended early, since trials kept failing. Once that is mended: {resume}",
    "interrupted": "It was interrupted. To go on: {resume}",
    "error": "It ended with an error. To go on: {resume}",
}


def summary(folder: SweepFolder) -> dict[str, Any]:
    now = Snapshot.of(folder)
    manifest, objectives, records, best = now.manifest, now.objectives, now.records, now.best
    return {
        "name": manifest["name"],
        "path": str(folder.path),
        "objective": manifest["objective"],
        "objectives": objectives,
        "data_fingerprint": manifest["data_fingerprint"],
        "ending": now.ending,
        "best_trial_id": best.trial_id if best else None,
        "best_model_path": str(now.best_model) if best else None,
        "raw_input_validation_error": manifest.get("raw_input_validation_error"),
        "assessment": now.assessment,
        "caveats": manifest.get("caveats", []),
        "trials": [spell_infinity(row) for row in trial_rows(records, objectives)],
    }


def print_leaderboard(console: Console, folder: SweepFolder, limit: int | None = None) -> None:
    now = Snapshot.of(folder)
    manifest, objectives, records, best = now.manifest, now.objectives, now.records, now.best
    reasons = Counter(record.stop_reason or record.status for record in records)
    tally = ", ".join(f"{count} {reason}" for reason, count in reasons.most_common())
    asked = f" of {manifest['trials']}" if manifest["trials"] else ""
    console.print(
        f"\n{printable(manifest['name'])}: {len(records)}{asked} trials, "
        f"ranked by {objectives[0]}" + (f" ({tally})" if tally else ""),
        style="bold",
    )
    if records:
        _print_trials(console, records[:limit], manifest["searched"], objectives)
    if limit and len(records) > limit:
        console.print(f"and {len(records) - limit} more, which `rbm-sweep results` lists.")
    if front := pareto_front(records, objectives):
        console.print("\nThe Pareto front: no trial beats one of these on both", style="bold")
        _print_trials(console, front, manifest["searched"], objectives)
    if best:
        _print_remarks(console, manifest, best)
        if "log_likelihood" in objectives:
            _print_doubts(console, front_and_winner(records, objectives) or [best], records[:limit])
        if now.assessment:
            print_assessment(console, now.assessment)
        elif (raw := manifest.get("raw_input_validation_error")) is not None:
            console.print(f"The same SVM on the raw input has a validation error of {raw:.2%}.")
    for caveat in manifest.get("caveats", ()):
        console.print(printable(caveat), style="bold")
    if remark := ENDINGS.get(now.ending):
        console.print(remark.format(resume=command_line("resume", folder.path)))
    if best and now.best_model:
        console.print(f"\nBest model: {short_path(now.best_model)} (trial {best.trial_id})")


def _print_remarks(console: Console, manifest: dict[str, Any], best: TrialRecord) -> None:
    rows = ROW_NAMES[manifest["measured_rows"]]
    kept = "last epoch" if manifest["xi"] == "none" else "peak"
    console.print(f"Figures are at the {kept}. Log-likelihood is in nats per row, on {rows} rows.")
    if manifest.get("layers_below"):
        console.print("It is the likelihood of the features below, and not of the data.")
    if (replicas := len(best.replica_scores)) > 1:
        console.print(f"Each is a mean of {replicas} seeds, and the model is the first seed's.")
    if best.is_rerun:
        console.print("The trials that were rerun are ranked by their mean on the fresh seeds.")
    is_late = 2 * (best.peak_epoch or 0) > (best.last_epoch or 0)
    if best.stop_reason == "max_epochs" and manifest["xi"] != "none" and is_late:
        console.print("The best trial ran to stop.max_epochs, so it may not have peaked.")
    if best.peak_epoch == manifest["every"] != best.last_epoch:
        console.print(
            "The best trial's curve never rose after its first point, so its model may be barely "
            "trained. Lower stop.every or the learning rate, or try another stop.xi."
        )


def _print_doubts(console: Console, leaders: list[TrialRecord], shown: list[TrialRecord]) -> None:
    if unchecked := [str(record.trial_id) for record in leaders if record.awaits_recheck]:
        console.print(
            f"Trial {', '.join(unchecked)} has not been rechecked, "
            "so its likelihood may be too high."
        )
    for record in shown:
        if record.estimators_disagree:
            console.print(
                f"Trial {record.trial_id}: THE ESTIMATORS DISAGREE, so the lowest counts. The "
                f"search had {record.search_log_likelihood:.2f}, a longer AIS "
                f"{record.ais_log_likelihood:.2f}, and reverse AIS "
                f"{record.reverse_log_likelihood:.2f}."
                + (
                    " The mass near the data shows it to be lower still."
                    if record.log_likelihood_method == "floor"
                    else ""
                )
            )


def _print_trials(
    console: Console, records: list[TrialRecord], searched: list[str], objectives: list[str]
) -> None:
    columns = {"trial": [str(record.trial_id) for record in records]}
    if any(record.validation_error is not None for record in records):
        columns["error"] = [score_text(record, "validation_error") for record in records]
    columns["log-likelihood"] = [score_text(record, "log_likelihood") for record in records]
    if any(record.is_rechecked for record in records):
        findings = {None: "", False: "done", True: "DISAGREE"}
        columns["recheck"] = [findings[record.estimators_disagree] for record in records]
    if any(record.is_rerun for record in records):
        columns["fresh seeds"] = [rerun_text(record, objectives) for record in records]
    for name in searched:
        columns[SHORT_NAMES.get(name, name)] = [setting_text(r.settings.get(name)) for r in records]
    columns["peak"] = [setting_text(record.peak_epoch) for record in records]
    columns["last"] = [setting_text(record.last_epoch) for record in records]
    columns["stop"] = [record.stop_reason or record.status for record in records]
    rows = zip(*columns.values(), strict=True)
    print_table(console, list(columns), rows, text_columns={len(columns) - 1})
