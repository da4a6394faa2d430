"""Putting the report together. Users' text reaches the page only escaped, or as JSON."""

import json
import os
from collections import Counter
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from rbm_core.data.loading import Loaded
from rbm_core.errors import InputError
from sweeps.config.loading import refuse_other_keys
from sweeps.console.display import rerun_text, say, score_text, setting_text
from sweeps.folder.records import TrialRecord, spell_infinity
from sweeps.folder.saved_models import read_stored
from sweeps.folder.sweep_folder import SweepFolder
from sweeps.folder.tables import trial_rows
from sweeps.planning.stored_config import LOCATIONS, stored_data
from sweeps.report.curve_figures import curve_figures
from sweeps.report.figure import Figure
from sweeps.report.sample_figures import sample_figures
from sweeps.report.search_figures import search_figures
from sweeps.report.summary import answer, standard_error_over_rows
from sweeps.results.advice import advice
from sweeps.results.facts import Facts, title_of
from sweeps.storage.places import Named, Place, write_atomically
from sweeps.system.credentials import without_credentials
from sweeps.system.process_state import logging_to

STATES = {
    None: "It is still running, or was killed, so its winner may change.",
    "max_time": "It ended at its budget of time.",
    "failures": "It ended early, since trials kept failing.",
    "interrupted": "It was interrupted, so its winner may change.",
    "error": "It ended with an error, so its winner may change.",
}


def report_on(path: Named, overrides: Sequence[str] = ()) -> Place:
    """Without the data, the report lacks only its samples."""
    folder, data = SweepFolder.open(path), None
    refuse_other_keys(overrides, LOCATIONS, "`report`")
    try:
        data = stored_data(folder, overrides)
    except InputError as error:
        say(f"Warning: the report has no samples. {without_credentials(str(error))}")
    import optuna  # noqa: F401 (before its logger is moved)

    with logging_to(Path(os.devnull)):
        write_report(folder, data)
    return folder.report


def write_report(folder: SweepFolder, data: Loaded | None) -> None:
    facts, samples, rows_error = Facts.of(folder), list[Figure](), None
    remark = "They need the sweep's data. Where that is at hand, `rbm-sweep report` adds them."
    if facts.best and data:
        stored = read_stored(folder.model(facts.best.trial_id))
        remark, samples = sample_figures(stored, data)
        rows_error = standard_error_over_rows(stored, data.dataset, facts.manifest["measured_rows"])
    sections = [
        ("curves", "Curves", "", curve_figures(facts)),
        ("search", "The search", "", search_figures(facts)),
        ("model", "The winner's samples", remark * bool(facts.best), samples),
    ]
    figures = [vars(figure) for *_, own in sections for figure in own]
    board = _leaderboard(facts)
    assets = files(__package__)
    template = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined).from_string(
        (assets / "page.html").read_text("utf-8")
    )
    content = json.dumps(
        {"figures": figures, "board": board}, separators=(",", ":"), allow_nan=False
    )
    page = template.render(
        name=facts.manifest["name"],
        summary=_summary(facts),
        state=STATES.get(facts.ending),
        answer=answer(facts, rows_error),
        advice=advice(facts),
        sections=[section for section in sections if section[2] or section[3]],
        manifest=facts.manifest,
        config=folder.read_config_text(),
        content=content.replace("<", "\\u003c"),
        style=(assets / "page.css").read_text("utf-8"),
        script=(assets / "page.js").read_text("utf-8"),
        plotly=(files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8"),
    )
    write_atomically(folder.report, page.encode(errors="replace"))


def _summary(facts: Facts) -> str:
    manifest, reasons = facts.manifest, Counter(r.stop_reason or r.status for r in facts.records)
    asked = f" of {manifest['trials']:,}" if manifest["trials"] else ""
    tally = ", ".join(f"{count:,} {reason}" for reason, count in reasons.most_common())
    summary = f"{len(facts.records):,}{asked} trials" + f" ({tally})" * bool(tally)
    summary += f", ranked by {facts.objective.replace('_', ' ')}."
    if rows := manifest.get("rows"):
        summary += f" {rows['train']:,} training rows of {manifest['units']:,} units"
        summary += f", in {len(manifest['classes'])} classes." if manifest["classes"] else "."
    return summary


def _leaderboard(facts: Facts) -> dict[str, Any]:
    """Each cell is its text, and the value that it sorts by."""

    def cells(rank: int, record: TrialRecord) -> dict[str, tuple[str, Any]]:
        own = {"rank": (str(rank), rank), "trial": (str(record.trial_id), record.trial_id)}
        for name, title in ("validation_error", "error"), ("log_likelihood", "log-likelihood"):
            own[title] = score_text(record, name), record.score(name)  # type: ignore[assignment]
        fresh = rerun_text(record, facts.objectives), record.score(f"rerun_{facts.objective}")
        doubt = {None: "", False: "done", True: "DISAGREE"}[record.estimators_disagree]
        settings = {
            title_of(n): (setting_text(record.settings.get(n)), _sortable(record.settings.get(n)))
            for n in facts.space
        }
        return (
            own
            | {"recheck": (doubt, doubt or None), "fresh seeds": fresh}
            | settings
            | {
                "peak": (setting_text(record.peak_epoch), record.peak_epoch),
                "last": (setting_text(record.last_epoch), record.last_epoch),
                "stop": (reason := record.stop_reason or record.status, reason),
            }
        )

    rows = [cells(rank, record) for rank, record in enumerate(facts.records, start=1)]
    headings = [name for name in (rows[0] if rows else ()) if any(row[name][0] for row in rows)]
    whole = [spell_infinity(row) for row in trial_rows(facts.records, facts.objectives)]
    columns = dict.fromkeys(name for row in whole for name in row)
    return {
        "headings": headings,
        "rows": [[row[name] for name in headings] for row in rows],
        "table": {name: [row.get(name) for row in whole] for name in columns},
    }


def _sortable(value: Any) -> Any:
    return min(value, 1e308) if isinstance(value, float) else value
