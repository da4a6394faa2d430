"""A sweep's trials, best first: as a table for people, and as JSON for scripts."""

from collections import Counter
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from sweeps.display import SHORT_NAMES, printable, score_text, setting_text, short_path
from sweeps.folder import SweepFolder
from sweeps.records import TrialRecord, best_of, ranked, spell_infinity
from sweeps.tables import trial_row

ROW_NAMES = {"train": "training", "valid": "validation"}
UNLIMITED_WIDTH = 1000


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
        table = _table(records[:limit], manifest["searched"])
        # Squeezed into a narrow terminal, the figures would lose digits.
        table.width = console.measure(
            table, options=console.options.update_width(UNLIMITED_WIDTH)
        ).maximum
        console.print(table)
    if limit and len(records) > limit:
        console.print(f"and {len(records) - limit} more, which `rbm-sweep results` lists.")
    best = best_of(records, objective)
    if best is None:
        return
    rows = ROW_NAMES[manifest["measured_rows"]]
    kept = "last epoch" if manifest["xi"] == "none" else "peak"
    console.print(f"Figures are at the {kept}. Log-likelihood is in nats per row, on {rows} rows.")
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


def _table(records: list[TrialRecord], searched: list[str]) -> Table:
    scores = {"error": "validation_error", "log-likelihood": "log_likelihood"}
    if all(record.validation_error is None for record in records):
        del scores["error"]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 0))
    for heading in (
        "trial",
        *scores,
        *(SHORT_NAMES.get(name, name) for name in searched),
        "peak",
        "last",
    ):
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column("stop", no_wrap=True)
    for record in records:
        table.add_row(
            str(record.trial_id),
            *(score_text(record, objective) for objective in scores.values()),
            *(setting_text(record.settings[name]) for name in searched),
            *(
                "" if epoch is None else str(epoch)
                for epoch in (record.peak_epoch, record.last_epoch)
            ),
            record.stop_reason or record.status,
        )
    return table
