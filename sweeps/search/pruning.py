"""Pruning: ending a trial whose curve shows that it will not catch up with the leaders.

Optuna's pruners compare trials at the same step. That would end a trial with a low learning rate,
which is behind for most of its run and often wins. So this rule asks where a curve is heading.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from rbm_core.peak import RISE_NATS, Series, feature_level
from sweeps.folder.records import TrialRecord

CURVE_OF = {"log_likelihood": "log_likelihood", "validation_error": "feature_error"}
FEWEST_POINTS = 6  # after epoch 0
RANK = 2  # the runner-up sets the bar, since one score alone may be an overestimate
# A trial is credited with this many more gains like that of the later half of its curve so far.
FURTHER_GAINS = 3
# Curves only estimate the scores, so a trial that is this close may still win.
FEATURE_MARGIN = 0.15  # a share of the error
LIKELIHOOD_MARGIN = 0.02  # a share of the rise from epoch 0 to the bar


class Bar(NamedTuple):
    """What a trial must have some hope of reaching."""

    level: float
    epochs: int  # that it took the trial which set it


def level_of(curve: Mapping[str, Series], objective: str) -> Series:
    """The curve that stands for an objective during training. Higher is better."""
    values = curve[CURVE_OF[objective]]
    return feature_level(values) if objective == "validation_error" else values


def bar_of(
    records: Iterable[TrialRecord], objective: str, balanced_sampler: str | None = None
) -> Bar | None:
    """The bar that the finished trials set, or None while there are too few.

    Balancing lifts a score above its curve, by an amount that depends on the sampler. For a trial
    that will be balanced, give its sampler. The bar is then lower by the most that it has gained.
    """
    finished = [record for record in records if record.status == "finished"]
    if balanced_sampler and objective == "log_likelihood":
        return _bar_before_balancing(finished, balanced_sampler)
    bars = []
    for record in finished:
        level = float(level_of({n: [v] for n, v in record.at_peak.items()}, objective)[0])
        if objective == "validation_error":
            level -= FEATURE_MARGIN
        elif record.log_likelihood is not None:  # either estimate may be too high
            level = min(level, record.log_likelihood)
        bars.append(Bar(level, record.peak_epoch or 0))
    return sorted(bars)[-RANK] if len(bars) >= RANK else None


def _bar_before_balancing(finished: list[TrialRecord], sampler: str) -> Bar | None:
    gains = [
        (record.log_likelihood or 0) - record.at_peak["log_likelihood"]
        for record in finished
        if record.settings.get("balanced") and record.settings["sampler"] == sampler
    ]
    if not gains or len(finished) < RANK:
        return None
    bar = sorted(Bar(r.log_likelihood or 0, r.peak_epoch or 0) for r in finished)[-RANK]
    return bar._replace(level=bar.level - max(0, *gains))


def is_hopeless(epochs: Sequence[float], levels: Series, bar: Bar) -> bool:
    """Whether a curve that starts at epoch 0 would stay under the bar, even if it goes well."""
    curve = np.asarray(levels, dtype=np.float64)
    points = len(curve) - 1
    if points < FEWEST_POINTS or not np.isfinite(curve).all():
        return False
    best = np.maximum.accumulate(curve[1:])
    # Small weights start on a saddle. A trial that idles there gets as long as the leader had.
    if abs(curve[1:] - curve[0]).max() < RISE_NATS and epochs[-1] < bar.epochs:
        return False
    half = points // 2
    gain = max(best[-1] - best[half - 1], curve[-1] - curve[half])  # the latter, out of a dip
    # A young trial gets more: that pace for as long as the leader ran, which is twice its peak.
    further_gains = max(FURTHER_GAINS, (2 * bar.epochs - epochs[-1]) / (epochs[-1] - epochs[half]))
    margin = LIKELIHOOD_MARGIN * abs(bar.level - curve[0])
    return bool(best[-1] + further_gains * gain + margin < bar.level)
