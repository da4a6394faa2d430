"""The tables of trials and of curves, which are derived from the trials' own files."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sweeps.folder.ranking import pareto_front
from sweeps.folder.records import POSITION_COLUMNS, Curve, TrialRecord
from sweeps.folder.sweep_folder import SweepFolder
from sweeps.storage.places import read_parquet, read_present

# The types are stated, so that a column keeps its type when all its values are null.
TRIAL_COLUMNS = {
    "trial_id": pa.int64(),
    "seed": pa.int64(),
    "status": pa.string(),
    "stop_reason": pa.string(),
    "peak_epoch": pa.int64(),
    "last_epoch": pa.int64(),
    "seconds": pa.float64(),
    "log_likelihood": pa.float64(),
    "log_likelihood_method": pa.string(),
    "log_likelihood_stderr": pa.float64(),
    "log_likelihood_spread": pa.float64(),
    "search_log_likelihood": pa.float64(),
    "ais_log_likelihood": pa.float64(),
    "reverse_log_likelihood": pa.float64(),
    "estimators_disagree": pa.bool_(),
    "validation_error": pa.float64(),
    "validation_error_spread": pa.float64(),
    "fidelity": pa.float64(),
    "classifier_c": pa.float64(),
    "classifier_gamma": pa.float64(),
    "rerun_validation_error": pa.float64(),
    "rerun_log_likelihood": pa.float64(),
    "rerun_fidelity": pa.float64(),
    "reruns_diverged": pa.int64(),
    "pareto": pa.bool_(),
    "error": pa.string(),
    "host": pa.string(),
    "device": pa.string(),
    "threads": pa.int64(),
    "restored_epoch": pa.int64(),
}


def trial_rows(records: Sequence[TrialRecord], objectives: Sequence[str]) -> list[dict[str, Any]]:
    """A row of trials.parquet for each record, as a dict."""
    front = {record.trial_id for record in pareto_front(records, objectives)}
    rows = []
    for record in records:
        fields = asdict(record)
        fields["pareto"] = record.trial_id in front if len(objectives) > 1 else None
        rows.append({name: fields[name] for name in TRIAL_COLUMNS} | record.settings)
    return rows


def trials_table(records: Sequence[TrialRecord], objectives: Sequence[str]) -> pa.Table:
    rows = trial_rows(records, objectives)
    # A setting is null in the trials that have no use for it.
    names = dict.fromkeys(name for row in (TRIAL_COLUMNS, *rows) for name in row)
    return pa.table(
        {name: pa.array([row.get(name) for row in rows], TRIAL_COLUMNS.get(name)) for name in names}
    )


def curve_table(trial_id: int, curve: Curve, method: str, replica: int = 0) -> pa.Table:
    """One replica's curve as a table. `method` says how its log-likelihood was computed."""
    points = len(curve["epoch"])
    columns = {
        "trial_id": pa.array([trial_id] * points, pa.int64()),
        "replica": pa.array([replica] * points, pa.int64()),
    }
    for name, values in curve.items():
        is_count = name in POSITION_COLUMNS and name != "seconds"
        column = pa.array(values, pa.float64())
        columns[name] = column.cast(pa.int64()) if is_count else column
    columns["log_likelihood_method"] = pa.array([method] * points, pa.string())
    return pa.table(columns)


def mean_curve(folder: SweepFolder, trial_id: int) -> dict[str, NDArray[np.float64]]:
    """A trial's saved curve, averaged over its replicas. It is empty if none has been saved.

    The replicas are summed in the same order as in a running trial, so the values are the same.
    """
    place = folder.curve(trial_id)
    if not place.is_file():
        return {}
    table = read_parquet(place)
    replicas = len(table["replica"].unique())
    names = (
        name
        for name in table.column_names
        if name not in ("trial_id", "replica", "log_likelihood_method")
    )
    return {
        name: np.add.reduce(table[name].to_numpy().reshape(replicas, -1)) / replicas
        for name in names
    }


def curves_table(folder: SweepFolder, records: Sequence[TrialRecord]) -> pa.Table:
    """The saved curves of these trials, as in curves.parquet."""
    curves = read_present(read_parquet, [folder.curve(record.trial_id) for record in records])
    if not curves:
        return curve_table(0, {name: [] for name in (*POSITION_COLUMNS, "log_likelihood")}, "")
    return pa.concat_tables(curves, promote_options="default")
