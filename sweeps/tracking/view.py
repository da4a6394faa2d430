"""A saved view of one sweep in MLflow's UI, which by itself opens on pages for language models."""

import json
import sqlite3
from contextlib import closing, suppress
from typing import Any

from sweeps.folder.mlflow_store import Store
from sweeps.folder.ranking import DIRECTIONS
from sweeps.tracking.content import SweepDescription

TAG = "mlflow.sharedViewState."
FOR_TRAINING = "workflowType=machine_learning"
METRICS = {"validation_error": "validation_error", "log_likelihood": "peak_log_likelihood"}
NOT_NUMBERS = ("pairs", "sampler", "last_visible", "initial_biases")
MOST_SETTINGS = 8  # a tag holds 5,000 characters


def link(experiment_id: str, sweep_id: str) -> str:
    """What follows the UI's address."""
    return f"/#/experiments/{experiment_id}/runs?{FOR_TRAINING}&viewStateShareKey={sweep_id}"


def newest_link(store: Store) -> str:
    """Straight from an SQLite store, since importing MLflow would take seconds."""
    query = "select experiment_id, key from experiment_tags where key like ? order by key desc"
    if store.file:
        with suppress(sqlite3.Error), closing(sqlite3.connect(store.file)) as database:
            for experiment_id, key in database.execute(query, [f"{TAG}________-______-____"]):
                return link(experiment_id, key.removeprefix(TAG))
    return f"/#/experiments?{FOR_TRAINING}"


def saved_view(sweep: SweepDescription, created_ms: int) -> str:
    """Its trials, best first, with their settings, and charts of them."""
    searched, objectives = sweep.searched[:MOST_SETTINGS], [METRICS[o] for o in sweep.objectives]
    numbers = [name for name in searched if name not in NOT_NUMBERS]
    words = [name for name in searched if name in NOT_NUMBERS]
    metrics = dict.fromkeys([*objectives, "peak_log_likelihood", "peak_epoch", *numbers])
    xi = "log_xi_tracked" if sweep.params.get("stop.xi") == "none" else "log_xi"
    charts = [_line(xi), _line("log_likelihood")]
    if searched:
        axes = {"selectedParams": words, "selectedMetrics": [*numbers, *objectives]}
        charts.append({"type": "PARALLEL", "showAllRuns": True} | axes)
    for name in objectives[1:] or numbers[:1]:
        x, y = ({"key": key, "type": "METRIC"} for key in (name, objectives[0]))
        charts.append({"type": "SCATTER", "xaxis": x, "yaxis": y, "runsCountToCompare": 100})
    own = {"deleted": False, "isGenerated": False}
    section = {"uuid": "sweep", "name": "The sweep", "display": True, "isReordered": True}
    state = {
        "searchFilter": f"tags.sweep_id = '{sweep.sweep_id}' and tags.kind = 'trial'",
        "orderByKey": f"metrics.`{objectives[0]}`",
        "orderByAsc": DIRECTIONS[sweep.objectives[0]] == "minimize",
        "selectedColumns": [f"metrics.`{name}`" for name in metrics]
        + [f"params.`{name}`" for name in words]
        + ["tags.`stop_reason`"],
        "compareRunSections": [section | own | {"columns": 2}],
        "compareRunCharts": [
            chart | own | {"uuid": f"chart-{number}", "metricSectionId": "sweep"}
            for number, chart in enumerate(charts)
        ],
    }
    envelope = {"name": f"Sweep {sweep.sweep_id}", "createdAt": created_ms}
    return json.dumps(envelope | {"state": json.dumps(state)})


def _line(metric: str) -> dict[str, Any]:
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
