"""Assembling report.html. Text from users reaches the page only escaped, or as JSON."""

import json
import math
import os
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from rbm_core.data.loading import Loaded
from rbm_core.errors import InputError
from sweeps.config.loading import refuse_other_keys
from sweeps.console.display import say, setting_title
from sweeps.folder.records import spell_infinity
from sweeps.folder.samples import read_samples
from sweeps.folder.saved_models import read_stored
from sweeps.folder.sweep_folder import SweepFolder
from sweeps.folder.tables import trial_rows
from sweeps.planning.stored_config import LOCATIONS, stored_data
from sweeps.report import terms
from sweeps.report.curve_figures import curve_figures
from sweeps.report.figure import Figure
from sweeps.report.sample_figures import sample_figures
from sweeps.report.search_figures import search_figures
from sweeps.report.summary import fidelity_summary, standard_error_over_rows, winner_summary
from sweeps.results.advice import each_command_once, warnings_of
from sweeps.results.columns import SortableText, leaderboard_columns
from sweeps.results.facts import Facts
from sweeps.storage.places import Named, Place, write_atomically
from sweeps.system.credentials import without_credentials
from sweeps.system.process_state import logging_to
from sweeps.trial.samples import scored_samples

ENDINGS = {
    None: "It is still running, or was killed, so its winner may change.",
    "max_time": "It ended at its time limit.",
    "failures": "It ended early, since trials kept failing.",
    "interrupted": "It was interrupted, so its winner may change.",
    "error": "It ended with an error, so its winner may change.",
}

SAMPLES_REMARK = (
    "A small model is sampled exactly. A larger one is sampled by weighted chains that climb its "
    "ladder, a series of distributions from independent units up to the model. Either way, each "
    "mode gets the share that the model gives it, whatever its share of the data."
)


class Section(NamedTuple):
    id: str
    title: str
    figures: list[Figure]
    remark: str = ""


def report_on(path: Named, overrides: Sequence[str] = ()) -> Place:
    """Write a sweep folder's report, as `rbm-sweep report` does, and return where it is.

    If the sweep's data can't be read, this warns and leaves out the samples.

    Args:
        path: The sweep folder.
        overrides: Where the data now is, such as "data.source=moved.csv".
    """
    folder, data = SweepFolder.open(path), None
    refuse_other_keys(overrides, LOCATIONS, "`report`")
    try:
        data = stored_data(folder, overrides)
    except InputError as error:
        say(f"Warning: the report has no samples. {without_credentials(str(error))}")
    # Optuna sets up its logger on import, so that must come before the logger is silenced.
    import optuna  # noqa: F401

    with logging_to(Path(os.devnull)):
        write_report(folder, data)
    return folder.report


def write_report(folder: SweepFolder, data: Loaded | None) -> None:
    """Write report.html into the folder. Without the sweep's data, it has no samples."""
    facts = Facts.of(folder)
    samples: list[Figure] = []
    remark, stderr_over_rows, fidelity = "", None, facts.fidelity
    if facts.best and data:
        stored = read_stored(folder.model(facts.best.trial_id))
        states = read_samples(folder, facts.best.trial_id)
        if states is None or fidelity is None:  # it still runs, or an earlier release ran it
            states, fidelity = scored_samples(stored, data.dataset)
        remark, samples = SAMPLES_REMARK, sample_figures(stored, data, states)
        split = facts.manifest["measured_rows"]
        stderr_over_rows = standard_error_over_rows(stored, data.dataset, split)
    elif facts.best:
        remark = "Samples need the sweep's data. Run `rbm-sweep report` where it can be read."
    sections = [
        Section("curves", "Curves", curve_figures(facts)),
        Section("search", "The search", search_figures(facts)),
        Section("model", "The winner's samples", samples, remark),
    ]
    figures = [vars(figure) for section in sections for figure in section.figures]
    content = json.dumps(
        {"figures": figures, "board": _leaderboard(facts)}, separators=(",", ":"), allow_nan=False
    )
    assets = files(__package__)
    template = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined).from_string(
        (assets / "page.html").read_text("utf-8")
    )
    page = template.render(
        name=facts.manifest["name"],
        subtitle=_subtitle(facts),
        ending=ENDINGS.get(facts.ending),
        winner=winner_summary(facts, stderr_over_rows),
        fidelity=fidelity_summary(facts, fidelity),
        warnings=each_command_once(warnings_of(facts)),
        leaderboard_terms=terms.leaderboard_terms(facts),
        sections=[section for section in sections if section.figures or section.remark],
        manifest=facts.manifest,
        config=folder.read_config_text(),
        content=content.replace("<", "\\u003c"),  # so that no text can close its <script>
        style=(assets / "page.css").read_text("utf-8"),
        script=(assets / "page.js").read_text("utf-8"),
        plotly=(files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8"),
    )
    write_atomically(folder.report, page.encode(errors="replace"))


def _subtitle(facts: Facts) -> str:
    manifest = facts.manifest
    planned = f" of {facts.planned_trials:,}" if facts.planned_trials else ""
    text = f"{len(facts.records):,}{planned} trials, ranked by {facts.objective.replace('_', ' ')}"
    text += f": {terms.stop_counts(facts)}." if facts.records else "."
    if rows := manifest.get("rows"):
        text += f" {rows['train']:,} training rows of {manifest['units']:,} units"
        text += f", in {len(manifest['classes'])} classes." if manifest["classes"] else "."
    return text


def _leaderboard(facts: Facts) -> dict[str, Any]:
    """Return the table that page.js draws, and under "table" the fuller one for its CSV."""
    ranks = [SortableText(str(rank), rank) for rank in range(1, len(facts.records) + 1)]
    columns = {"rank": ranks} | leaderboard_columns(facts, facts.records, setting_title)
    shown = {title: cells for title, cells in columns.items() if any(cell.text for cell in cells)}
    trials = [spell_infinity(row) for row in trial_rows(facts.records, facts.objectives)]
    names = dict.fromkeys(name for trial in trials for name in trial)
    return {
        "headings": list(shown),
        "rows": [list(map(_for_json, row)) for row in zip(*shown.values(), strict=True)],
        "table": {name: [trial.get(name) for trial in trials] for name in names},
    }


def _for_json(cell: SortableText) -> SortableText:
    """JSON has no infinity, so λ = ∞ sorts as a very large number."""
    return cell._replace(value=1e308) if cell.value == math.inf else cell
