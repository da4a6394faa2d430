"""A saved view that opens MLflow's UI on one sweep's trials, and the links that lead to it.

Without one, the UI opens on its pages for language models. A view is JSON in a tag of the
experiment. MLflow documents neither that nor the links, so a test opens them in a browser.
"""

import json
import sqlite3
from contextlib import closing, suppress
from typing import Any

from sweeps.folder.mlflow_store import Store
from sweeps.folder.ranking import DIRECTIONS
from sweeps.tracking.content import SweepDescription

TAG = "mlflow.sharedViewState."  # and then the sweep's id
FOR_TRAINING = "workflowType=machine_learning"
OBJECTIVE_METRICS = {
    "validation_error": "validation_error",
    "log_likelihood": "peak_log_likelihood",
    "fidelity": "fidelity",
}
TEXT_SETTINGS = ("pairs", "sampler", "last_visible", "initial_biases", "optimizer", "schedule")
MOST_SETTINGS = 8  # so that a view fits the 5,000 characters of a tag


def link(experiment_id: str, sweep_id: str) -> str:
    """Return the path of a sweep's view, to be added to the UI's address."""
    return f"/#/experiments/{experiment_id}/runs?{FOR_TRAINING}&viewStateShareKey={sweep_id}"


def newest_link(store: Store) -> str:
    """Return the path of the newest sweep's view, or else of the list of experiments.

    This reads an SQLite store directly, since importing MLflow would take seconds.
    """
    id_pattern = "________-______-____"  # a sweep's id starts with its date and time
    query = "select experiment_id, key from experiment_tags where key like ? order by key desc"
    if store.file:
        with suppress(sqlite3.Error), closing(sqlite3.connect(store.file)) as database:
            for experiment_id, key in database.execute(query, [TAG + id_pattern]):
                return link(experiment_id, key.removeprefix(TAG))
    return f"/#/experiments?{FOR_TRAINING}"


def saved_view(sweep: SweepDescription, created_ms: int) -> str:
    """Return the tag's value: a table of the sweep's trials, best first, and charts of them."""
    searched = sweep.searched[:MOST_SETTINGS]
    objectives = [OBJECTIVE_METRICS[o] for o in sweep.objectives]
    numbers = [name for name in searched if name not in TEXT_SETTINGS]
    words = [name for name in searched if name in TEXT_SETTINGS]
    metrics = dict.fromkeys([*objectives, "peak_log_likelihood", "peak_epoch", *numbers])
    xi = "log_xi_tracked" if sweep.params.get("stop.xi") == "none" else "log_xi"
    watched = "feature_error" if sweep.params.get("stop.features") == "True" else xi
    charts = [_line_chart(watched), _line_chart("log_likelihood")]
    if searched:
        axes = {"selectedParams": words, "selectedMetrics": [*numbers, *objectives]}
        charts.append({"type": "PARALLEL", "showAllRuns": True} | axes)
    # The first objective is plotted against the second, or else against the first numeric setting.
    for name in objectives[1:] or numbers[:1]:
        x, y = ({"key": key, "type": "METRIC"} for key in (name, objectives[0]))
        charts.append({"type": "SCATTER", "xaxis": x, "yaxis": y, "runsCountToCompare": 100})
    flags = {"deleted": False, "isGenerated": False}
    section = {"uuid": "sweep", "name": "The sweep", "display": True, "isReordered": True}
    columns = [f"metrics.`{name}`" for name in metrics] + [f"params.`{name}`" for name in words]
    columns.append("tags.`stop_reason`")
    state = {
        "searchFilter": f"tags.sweep_id = '{sweep.sweep_id}' and tags.kind = 'trial'",
        "orderByKey": f"metrics.`{objectives[0]}`",
        "orderByAsc": DIRECTIONS[sweep.objectives[0]] == "minimize",
        "selectedColumns": columns,
        "columnOrder": columns,  # or they are sorted by name, with the objective off the screen
        "compareRunSections": [section | flags | {"columns": 2}],
        "compareRunCharts": [
            chart | flags | {"uuid": f"chart-{number}", "metricSectionId": "sweep"}
            for number, chart in enumerate(charts)
        ],
    }
    envelope = {"name": f"Sweep {sweep.sweep_id}", "createdAt": created_ms}
    return json.dumps(envelope | {"state": json.dumps(state)})


def _line_chart(metric: str) -> dict[str, Any]:
    return {
        "type": "LINE",
        "metricKey": metric,
        "selectedMetricKeys": [metric],
        "xAxisKey": "step",
        "scaleType": "linear",
        "xAxisScaleType": "linear",
        "lineSmoothness": 0,
        "range": {},
    }
