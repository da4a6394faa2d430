"""Several sweeps' winners, side by side."""

from collections.abc import Sequence
from typing import Any

from rich.console import Console

from sweeps.console.display import held_out_likelihood_text, print_table, score_text, short_path
from sweeps.folder.snapshot import Snapshot
from sweeps.folder.sweep_folder import SweepFolder
from sweeps.results.assessment_text import error_text


def print_comparison(console: Console, folders: Sequence[SweepFolder]) -> None:
    """Print a row for each sweep. Sweeps that were scored on the same rows share a letter."""
    letters: dict[tuple[str | None, ...], str] = {}
    rows = []
    for folder in folders:
        snapshot = Snapshot.of(folder)
        next_letter = chr(ord("A") + len(letters))
        rows.append(_row(snapshot, letters.setdefault(_scored_on(snapshot), next_letter)))
    headings = [heading for heading in rows[0] if any(row[heading] for row in rows)]
    console.print("\nThe winners, side by side", style="bold")
    print_table(console, headings, ([row[h] for h in headings] for row in rows), text_columns={0})
    if len(letters) > 1:
        console.print(
            "Only sweeps with the same letter under `rows` were scored on the same rows, "
            "and can be compared."
        )
    if sum(bool(row["test error"] or row["test log-likelihood"]) for row in rows) > 1:
        console.print(
            "Choose among these sweeps by their validation scores. "
            "A test score that was used to choose is too optimistic."
        )


def _scored_on(snapshot: Snapshot) -> tuple[str | None, ...]:
    """Return what two sweeps must have in common for their scores to be comparable."""
    manifest = snapshot.manifest
    others = manifest.get("other_fingerprints", {})
    return (
        manifest["data_fingerprint"],
        manifest["measured_rows"],
        others.get("test"),
        others.get("below"),
    )


def _row(snapshot: Snapshot, letter: str) -> dict[str, str]:
    best, assessment = snapshot.best, snapshot.assessment or {}
    return {
        "sweep": short_path(snapshot.folder.path),
        "rows": letter,
        "trials": str(len(snapshot.records)),
        "best": str(best.trial_id) if best else "",
        "error": score_text(best, "validation_error") if best else "",
        "log-likelihood": score_text(best, "log_likelihood") if best else "",
        "fidelity": score_text(best, "fidelity") if best else "",
        "test error": error_text(assessment.get("winner", {}).get("test_error")),
        "test log-likelihood": _test_likelihood_text(assessment.get("test_log_likelihood")),
        "estimators": "DISAGREE" if best and best.estimators_disagree else "",
    }


def _test_likelihood_text(test: dict[str, Any] | None) -> str:
    if not test:
        return ""
    text = held_out_likelihood_text(test)
    return text if test["is_checked"] else f"{text}, unchecked"
