"""The peak rule: from a curve so far, where its peak is and whether to stop."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

StopReason = Literal["xi_peak", "xi_plateau", "max_epochs", "diverged"]
Series = Sequence[float] | NDArray[np.float64]

DEFAULT_PATIENCE = 20
DEFAULT_TOLERANCE = 0.01
RECENT_POINTS = 10  # from which a curve's present level and direction are judged
# Small weights start on a saddle, where a curve can idle or sag for thousands of epochs. Until it
# has risen above its start, or plunged below it, by so many nats, the patience is longer.
RISE_NATS, PLUNGE_NATS = 0.1, 1.0
IDLE_PATIENCE_FACTOR = 10
LEAST_GAIN_SHARE = 0.01  # of a log-likelihood that is so near 0 that RISE_NATS would be much
# A curve that has lost this share of its gain is not waited for any longer.
COLLAPSE_SHARE = 0.5
# To count as a peak, a fall must exceed this share of the gain, so that it matters,
# plus this many deviations, since the highest of many noisy points lies three above their level.
FALL_SHARE = 0.05
NOISE_DEVIATIONS = 4
# Errors of the features count as equal if they differ by at most this share, and this much.
FEATURE_SLACK, MOST_FEATURE_SLACK = 0.05, 0.0015


@dataclass(frozen=True)
class PeakRule:
    """The settings of the rule. `judge` says how they are used."""

    patience: int | None = DEFAULT_PATIENCE  # in points. None trains to the cap and keeps the last
    tolerance: float = DEFAULT_TOLERANCE  # a share of the gain so far
    max_epochs: int | None = None
    smoothing: int = 1  # the points in a centred moving mean

    @property
    def lag(self) -> int:
        """How many of the latest points can't be smoothed yet, as their window is incomplete."""
        return self.smoothing // 2

    def __post_init__(self) -> None:
        if self.patience is not None and self.patience < 2:
            raise ValueError(f"patience must be at least 2 points, not {self.patience}")
        if not 0 <= self.tolerance < 1:
            raise ValueError(f"tolerance must be at least 0 and below 1, not {self.tolerance}")
        if self.max_epochs is not None and self.max_epochs < 1:
            raise ValueError(f"max_epochs must be at least 1, not {self.max_epochs}")
        if self.smoothing < 1 or self.smoothing % 2 == 0:
            raise ValueError(f"smoothing must be an odd number of points, not {self.smoothing}")


class Verdict(NamedTuple):
    peak: int | None  # the index of the point to keep
    reason: StopReason | None  # None means go on


def judge(rule: PeakRule, epochs: Series, values: Series) -> Verdict:
    """Judge a curve at its last point.

    The peak is the highest point after epoch 0, since an untrained model is never the peak.
    Stop once the later half of the curve, and at least `patience` points, has not beaten what came
    before by `tolerance` × the gain so far. Stop sooner if the last few points have all lost
    half that gain. Never stop while the curve is climbing out of a dip. The reason is `xi_peak` if
    the curve has clearly fallen, and `xi_plateau` if it has not.
    With smoothing, all this is said of the moving mean.
    A NaN or an infinity means `diverged`, with no peak.
    """
    curve = np.asarray(values, dtype=np.float64)
    if not np.isfinite(curve).all():
        return Verdict(None, "diverged")
    first = 1 if len(curve) and epochs[0] == 0 else 0
    trained = curve[first:]
    is_capped = rule.max_epochs is not None and len(curve) and epochs[-1] >= rule.max_epochs
    if rule.patience is not None and rule.lag and len(trained):
        trained = _moving_mean(trained, rule.lag)[: None if is_capped else -rule.lag]
    if not len(trained):
        return Verdict(None, None)
    peak, reason = len(trained) - 1, None
    if rule.patience is not None:
        peak = int(trained.argmax())
        reason = _reason_to_stop(trained, float(curve[0]), rule.patience, rule.tolerance)
    return Verdict(first + peak, reason or ("max_epochs" if is_capped else None))


def assured(values: Series, errors: Series) -> NDArray[np.float64]:
    """What the rule judges of an estimated curve: each point less its standard error.

    A point that beats a surer one only within its own error is then no peak.
    """
    return np.asarray(np.subtract(values, errors), dtype=np.float64)


def least_gain(untrained: float) -> float:
    """The gain in log-likelihood, in nats, up to which a model has learned nothing."""
    return min(RISE_NATS, LEAST_GAIN_SHARE * abs(untrained))


def feature_level(errors: Series) -> NDArray[np.float64]:
    """The features' error as a curve that rises. A step of 0.01 is 1% fewer errors."""
    return np.asarray(-np.log(errors))


def feature_curve(errors: Series, log_xi: Series) -> NDArray[np.float64]:
    """What the rule judges of the features' error, from epoch 0 on.

    Random weights already give fair features, and training often makes them worse before it makes
    them better. An untrained model must not be kept for that. So the curve stays at 0, an error of
    100%, until ξ has moved and the error has clearly fallen from its highest.

    A point that is about as good as the best so far is put just above it. The validation rows
    can't tell such points apart, and the later one is more often the better on new rows.
    """
    level, xi = feature_level(errors), np.asarray(log_xi)
    has_moved = np.logical_or.accumulate(abs(xi - xi[:1]) >= RISE_NATS)
    has_fallen = level > np.minimum.accumulate(level) + FEATURE_SLACK
    counts = np.logical_or.accumulate(has_moved & has_fallen) | ~np.isfinite(level)
    curve = np.where(counts, level, 0)
    best = np.maximum.accumulate(curve)
    slack = np.minimum(FEATURE_SLACK, MOST_FEATURE_SLACK * np.exp(best))
    return np.where(curve >= best - slack, best + 1e-13 * np.arange(len(curve)), curve)


def _moving_mean(curve: NDArray[np.float64], reach: int) -> NDArray[np.float64]:
    """The mean of each point and the `reach` points on each side, or as many as there are."""
    totals, index = np.concatenate([[0], curve.cumsum()]), np.arange(len(curve))
    low, high = np.maximum(index - reach, 0), np.minimum(index + reach + 1, len(curve))
    return np.asarray((totals[high] - totals[low]) / (high - low))


def _reason_to_stop(
    curve: NDArray[np.float64], start: float, patience: int, tolerance: float
) -> StopReason | None:
    best, recent = curve.max(), curve[-min(patience, RECENT_POINTS) :]
    if len(curve) <= len(recent):
        return None
    gain, half = abs(best - start), len(recent) // 2
    level = recent[half:].mean()
    if level > recent[:half].mean() + tolerance * gain:
        return None  # climbing
    has_risen = best - start >= RISE_NATS
    if has_risen and recent.max() < best - COLLAPSE_SHARE * gain:
        return "xi_peak"
    is_idle = not has_risen and start - level < PLUNGE_NATS
    wait = max(patience * IDLE_PATIENCE_FACTOR if is_idle else patience, len(curve) // 2)
    if len(curve) <= wait or curve[-wait:].max() > curve[:-wait].max() + tolerance * gain:
        return None
    has_fallen = best - level > FALL_SHARE * gain + NOISE_DEVIATIONS * _noise(curve[-wait:])
    return "xi_peak" if has_fallen and not is_idle else "xi_plateau"


def _noise(curve: NDArray[np.float64]) -> float:
    """The standard deviation of a single point. Medians keep trends and jumps out of it."""
    steps = np.diff(curve)
    median_deviation = float(np.median(np.abs(steps - np.median(steps))))
    return median_deviation / NormalDist().inv_cdf(0.75) / math.sqrt(2)
