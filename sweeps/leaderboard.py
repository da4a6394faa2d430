"""A sweep's trials, best first: as a table for people, and as JSON for scripts."""

from collections import Counter
from typing import Any

from rich.console import Console

from sweeps.display import SHORT_NAMES, print_table, printable, score_text, setting_text, short_path
from sweeps.folder import SweepFolder
from sweeps.records import TrialRecord, best_of, ranked, spell_infinity
from sweeps.tables import trial_row

ROW_NAMES = {"train": "training", "valid": "validation"}


def summary(folder: SweepFolder) -> dict[str, Any]:
    manifest = folder.read_manifest()
    records = ranked(folder.read_records(), manifest["objective"])
    best = best_of(records, manifest["objective"])
    return {
        "name": manifest["name"],
        "path": str(folder.path),
        "objective": manifest["objective"],
        "best_trial_id": best.trial_id if best else None,
        "best_model_path": str(folder.best_model) if best else None,
        "raw_input_validation_error": manifest.get("raw_input_validation_error"),
        "trials": [spell_infinity(trial_row(record)) for record in records],
    }


def print_leaderboard(console: Console, folder: SweepFolder, limit: int | None = None) -> None:
    manifest = folder.read_manifest()
    objective = manifest["objective"]
    records = ranked(folder.read_records(), objective)
    reasons = Counter(record.stop_reason or record.status for record in records)
    tally = ", ".join(f"{count} {reason}" for reason, count in reasons.most_common())
    console.print(
        f"\n{printable(manifest['name'])}: {len(records)} of {manifest['trials']} trials, "
        f"ranked by {objective}" + (f" ({tally})" if tally else ""),
        style="bold",
    )
    if records:
        _print_trials(console, records[:limit], manifest["searched"])
    if limit and len(records) > limit:
        console.print(f"and {len(records) - limit} more, which `rbm-sweep results` lists.")
    best = best_of(records, objective)
    if best is None:
        return
    rows = ROW_NAMES[manifest["measured_rows"]]
    kept = "last epoch" if manifest["xi"] == "none" else "peak"
    console.print(f"Figures are at the {kept}. Log-likelihood is in nats per row, on {rows} rows.")
    if (replicas := len(best.replica_scores)) > 1:
        console.print(f"Each is a mean of {replicas} seeds, and the model is the first seed's.")
    if objective == "log_likelihood":
        _print_doubts(console, best, records[:limit])
    if (raw := manifest.get("raw_input_validation_error")) is not None:
        console.print(f"The same SVM on the raw input has a validation error of {raw:.2%}.")
    if best.stop_reason == "max_epochs" and manifest["xi"] != "none":
        console.print("The best trial ran to stop.max_epochs, so it may not have peaked.")
    if best.stop_reason != "max_epochs" and best.peak_epoch == manifest["every"]:
        console.print(
            "The best trial's curve never rose after its first point, so its model may be barely "
            "trained. Lower stop.every or the learning rate, or try another stop.xi."
        )
    console.print(f"\nBest model: {short_path(folder.best_model)} (trial {best.trial_id})")


def _print_doubts(console: Console, best: TrialRecord, shown: list[TrialRecord]) -> None:
    if best.awaits_recheck:
        console.print("The best trial has not been rechecked, so its likelihood may be too high.")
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


def _print_trials(console: Console, records: list[TrialRecord], searched: list[str]) -> None:
    columns = {"trial": [str(record.trial_id) for record in records]}
    if any(record.validation_error is not None for record in records):
        columns["error"] = [score_text(record, "validation_error") for record in records]
    columns["log-likelihood"] = [score_text(record, "log_likelihood") for record in records]
    if any(record.is_rechecked for record in records):
        findings = {None: "", False: "done", True: "DISAGREE"}
        columns["recheck"] = [findings[record.estimators_disagree] for record in records]
    for name in searched:
        columns[SHORT_NAMES.get(name, name)] = [setting_text(r.settings.get(name)) for r in records]
    columns["peak"] = [setting_text(record.peak_epoch) for record in records]
    columns["last"] = [setting_text(record.last_epoch) for record in records]
    columns["stop"] = [record.stop_reason or record.status for record in records]
    rows = zip(*columns.values(), strict=True)
    print_table(console, list(columns), rows, text_columns={len(columns) - 1})
