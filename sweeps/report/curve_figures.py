"""Each trial's ξ and likelihood over its epochs."""

from collections import defaultdict
from typing import Any

import numpy as np

from sweeps.folder.tables import mean_curve
from sweeps.report.figure import Figure, axes, rounded
from sweeps.results.facts import Facts

POINTS_IN_ALL, FEWEST_POINTS, MOST_POINTS = 40_000, 30, 400


def curve_figures(facts: Facts) -> list[Figure]:
    has_xi = facts.config.stop.xi != "none"
    xi, table = "log_xi" if has_xi else "log_xi_tracked", defaultdict[str, list[Any]](list)
    limit = min(MOST_POINTS, max(FEWEST_POINTS, POINTS_IN_ALL // max(1, len(facts.records))))
    for record in facts.records:
        if not (curve := mean_curve(facts.folder, record.trial_id)):
            continue
        # Peaks come early, so the points are densest there.
        epochs, spread = curve["epoch"], np.linspace(0, 1, limit) ** 2 * (len(curve["epoch"]) - 1)
        kept = np.union1d(spread.round().astype(int), np.flatnonzero(epochs == record.peak_epoch))
        kept = kept if len(epochs) > limit else np.arange(len(epochs))
        marks = {record.last_epoch if record.has_ended else None: "stop", record.peak_epoch: "peak"}
        marks |= (
            {record.peak_epoch: "peak and stop"} if record.peak_epoch == record.last_epoch else {}
        )
        table["trial_id"] += [record.trial_id] * len(kept)
        table["epoch"] += (own := epochs[kept].astype(int).tolist())
        table["mark"] += [marks.get(epoch, "") for epoch in own]
        for name in (xi, "log_likelihood"):
            table[name] += rounded(curve[name][kept], 7)
    if not table:
        return []
    marks_text = "A star is the peak, whose weights are kept, and a cross the stop."
    watched = "log ξ − λ·log B" if has_xi and facts.config.stop.term else "log ξ"
    is_exact = all(record.curve_method in (None, "exact") for record in facts.records)
    texts = {
        xi: ("xi", "ξ", watched, f"{'What the stopper watched. ' * has_xi}{marks_text}"),
        "log_likelihood": (
            "likelihood",
            "Log-likelihood",
            "nats per row",
            "Exact."
            if is_exact
            else "The tracker's running estimate, unless a layer is small. Scores come from AIS.",
        ),
    }
    return [
        Figure(
            name,
            title,
            f"{caption} Tick trials in the leaderboard to draw them. Long curves are thinned.",
            {key: table[key] for key in ("trial_id", "epoch", column, "mark")},
            layout=axes("epoch", axis, showlegend=True, legend={}),
            curve=column,
        )
        for column, (name, title, axis, caption) in texts.items()
    ]
