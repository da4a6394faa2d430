"""Each trial's likelihood over its epochs, and the curve that stopped it if that is another."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweeps.config.space import largest
from sweeps.folder.records import TrialRecord
from sweeps.folder.tables import mean_curve
from sweeps.report.figure import Figure, axes, rounded
from sweeps.results.facts import Facts

POINTS_IN_ALL = 40_000  # shared among the trials, to keep the page small
FEWEST_POINTS, MOST_POINTS = 30, 400  # for one trial
ERRORS = "log_likelihood_stderr"  # the first release's curves have none
MARKS = (
    "A star marks the weights that were kept, and a cross marks the stop. "
    "Tick trials in the leaderboard to draw them. Long curves are thinned."
)


class Plotted(NamedTuple):
    id: str
    title: str
    column: str
    axis: str
    caption: str


def curve_figures(facts: Facts) -> list[Figure]:
    """Return a figure for each curve, or none if no trial has a point yet."""
    watched = _watched_curve(facts)
    likelihood = _likelihood_curve(facts, is_watched=not watched)
    curves = [watched, likelihood] if watched else [likelihood]
    table = _points(facts, [*(curve.column for curve in curves), ERRORS])
    return [
        Figure(
            curve.id,
            curve.title,
            f"{curve.caption} {MARKS}" if curve is curves[0] else curve.caption,
            {key: table[key] for key in ("trial_id", "epoch", curve.column, "mark")}
            | ({ERRORS: table[ERRORS]} if curve is likelihood and any(table[ERRORS]) else {}),
            layout=axes("epoch", curve.axis, showlegend=True, legend={}),
            is_wide=len(curves) == 1,
            curve=curve.column,
        )
        for curve in curves
        if table
    ]


def _watched_curve(facts: Facts) -> Plotted | None:
    """The curve that stops a trial, unless there is none or it has the likelihood's own shape."""
    stop = facts.config.stop
    has_term = stop.term and largest(facts.config.trial.lambda_) > 0
    caption = "This curve decides when a trial stops. "
    if stop.xi != "none" and stop.features:
        caption += (
            "It is the error of a quick classifier on the hidden units, with a near miss counted "
            "as part of an error. The leaderboard's errors come from the full classifier."
        )
        return Plotted("features", "Error of the features", "feature_error", "error", caption)
    if stop.xi == "none" or (stop.xi == "tracked" and not has_term):
        return None
    caption += "ξ is the probability of the data, divided by that of other rows."
    if has_term:
        caption += " B is the overlap between the classes' features, and λ is its weight."
    return Plotted("xi", "ξ", "log_xi", "log ξ − λ·log B" if has_term else "log ξ", caption)


def _likelihood_curve(facts: Facts, is_watched: bool) -> Plotted:
    if all(record.curve_method in (None, "exact") for record in facts.records):
        caption = "Computed exactly."
    else:
        caption = (
            "An estimate made during training, or the exact value where a layer is small. "
            "A band reaches two standard errors to each side. "
            "The leaderboard's scores are estimated separately."
        )
    if any(record.settings.get("balanced") for record in facts.records):
        caption += " Those are of the models after balancing, so they may be higher."
    if is_watched and facts.config.stop.xi != "none":
        caption += (
            " A trial stops at the peak of ξ, the probability of the data divided by that of the "
            "model's own samples. Its logarithm is this curve plus a constant."
        )
    return Plotted("likelihood", "Log-likelihood", "log_likelihood", "nats per row", caption)


def _points(facts: Facts, columns: list[str]) -> dict[str, list[Any]]:
    """Return all the trials' thinned curves as one table, with a row for each point."""
    limit = min(MOST_POINTS, max(FEWEST_POINTS, POINTS_IN_ALL // max(1, len(facts.records))))
    table: dict[str, list[Any]] = defaultdict(list)
    for record in facts.records:
        curve = mean_curve(facts.folder, record.trial_id)
        if not curve:
            continue
        kept = _kept_indices(curve["epoch"], record.peak_epoch, limit)
        epochs = curve["epoch"][kept].astype(int).tolist()
        table["trial_id"] += [record.trial_id] * len(epochs)
        table["epoch"] += epochs
        table["mark"] += [_mark(record, epoch) for epoch in epochs]
        for name in columns:
            has_values = name != ERRORS or (name in curve and record.curve_method == "tracker")
            table[name] += rounded(curve[name][kept], 7) if has_values else [0] * len(kept)
    return table


def _kept_indices(
    epochs: NDArray[np.float64], peak_epoch: int | None, limit: int
) -> NDArray[np.int64]:
    """Choose up to `limit` points and the peak. Peaks come early, so early points are closer."""
    if len(epochs) <= limit:
        return np.arange(len(epochs))
    spaced = np.linspace(0, 1, limit) ** 2 * (len(epochs) - 1)
    return np.union1d(spaced.round().astype(int), np.flatnonzero(epochs == peak_epoch))


def _mark(record: TrialRecord, epoch: int) -> str:
    if epoch == record.peak_epoch:
        return "peak and stop" if epoch == record.last_epoch else "peak"
    return "stop" if record.stop_reason and epoch == record.last_epoch else ""
