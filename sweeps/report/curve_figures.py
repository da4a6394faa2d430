"""Each trial's ξ and likelihood over its epochs."""

from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweeps.folder.records import TrialRecord
from sweeps.folder.tables import mean_curve
from sweeps.report.figure import Figure, axes, rounded
from sweeps.results.facts import Facts

POINTS_IN_ALL = 40_000  # shared among the trials, to keep the page small
FEWEST_POINTS, MOST_POINTS = 30, 400  # for one trial


def curve_figures(facts: Facts) -> list[Figure]:
    """Return the figures of ξ and of the log-likelihood, or none if no trial has a curve yet."""
    has_stopper = facts.config.stop.xi != "none"
    xi_column = "log_xi" if has_stopper else "log_xi_tracked"
    table = _points(facts, [xi_column, "log_likelihood"])
    if not table:
        return []

    def figure(name: str, title: str, column: str, axis: str, caption: str) -> Figure:
        return Figure(
            name,
            title,
            f"{caption} Tick trials in the leaderboard to draw them. Long curves are thinned.",
            {key: table[key] for key in ("trial_id", "epoch", column, "mark")},
            layout=axes("epoch", axis, showlegend=True, legend={}),
            curve=column,
        )

    xi_axis = "log ξ − λ·log B" if has_stopper and facts.config.stop.term else "log ξ"
    xi_caption = "A star marks the peak, whose weights are kept, and a cross marks the stop."
    if has_stopper:
        xi_caption = f"The curve that decides when a trial stops. {xi_caption}"
    if all(record.curve_method in (None, "exact") for record in facts.records):
        likelihood_caption = "Computed exactly."
    else:
        likelihood_caption = (
            "An estimate made during training, or the exact value where a layer is small. "
            "The leaderboard's scores come from AIS."
        )
    return [
        figure("xi", "ξ", xi_column, xi_axis, xi_caption),
        figure(
            "likelihood", "Log-likelihood", "log_likelihood", "nats per row", likelihood_caption
        ),
    ]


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
            table[name] += rounded(curve[name][kept], 7)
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
    return "stop" if record.has_ended and epoch == record.last_epoch else ""
