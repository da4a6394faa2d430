"""Several sweeps' winners, side by side."""

from collections.abc import Sequence

from rich.console import Console

from sweeps.console.display import likelihood_text, print_table, score_text, short_path
from sweeps.folder.snapshot import Snapshot
from sweeps.folder.sweep_folder import SweepFolder
from sweeps.results.assessment_text import error_text


def print_comparison(console: Console, folders: Sequence[SweepFolder]) -> None:
    kinds: dict[tuple[str, ...], str] = {}
    rows = [_row(folder, kinds) for folder in folders]
    headings = [heading for heading in rows[0] if any(row[heading] for row in rows)]
    console.print("\nThe winners, side by side", style="bold")
    print_table(console, headings, ([row[h] for h in headings] for row in rows), text_columns={0})
    if len(kinds) > 1:
        console.print(
            "Only sweeps with the same letter under `rows` were scored on the same rows, "
            "and can be compared."
        )
    if sum(bool(row["test error"] or row["test log-likelihood"]) for row in rows) > 1:
        console.print("Choose among them by validation, or the winner's test score is too good.")


def _row(folder: SweepFolder, kinds: dict[tuple[str, ...], str]) -> dict[str, str]:
    now = Snapshot.of(folder)
    manifest, records, best, assessment = now.manifest, now.records, now.best, now.assessment or {}
    others = manifest.get("other_fingerprints", {})
    kind = (
        manifest["data_fingerprint"],
        manifest["measured_rows"],
        others.get("test"),
        others.get("below"),
    )
    test = assessment.get("test_log_likelihood")
    return {
        "sweep": short_path(folder.path),
        "rows": kinds.setdefault(kind, chr(ord("A") + len(kinds))),
        "trials": str(sum(record.has_ended for record in records)),
        "best": str(best.trial_id) if best else "",
        "error": score_text(best, "validation_error") if best else "",
        "log-likelihood": score_text(best, "log_likelihood") if best else "",
        "test error": error_text(assessment.get("winner", {}).get("test_error")),
        "test log-likelihood": (
            likelihood_text(test["value"], test["method"], test["stderr"])
            + ", unchecked" * (not test["is_checked"])
            if test
            else ""
        ),
    }
