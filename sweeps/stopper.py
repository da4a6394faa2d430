"""The Ray Tune stopper that ends a trial once its ξ has peaked."""

import bisect
import warnings
from array import array
from typing import Any

import numpy as np
from ray.tune import Stopper

from rbm_core.peak import DEFAULT_PATIENCE, DEFAULT_TOLERANCE, PeakRule, judge


class XiPeakStopper(Stopper):
    """A Ray Tune stopper that ends each trial once a metric has peaked or flattened.

    It applies the rule by which `run` stops its trials, and works in any `Tuner`. The metric
    should be in nats per row, as log ξ and the log-likelihood are.

    A trial stops once the later half of its curve has gained nothing worth having. The stop
    therefore comes well after the peak, and the trainable has to keep the weights that it wants.
    The result that stops a trial gains three keys: `stop_reason` (`xi_peak`, `xi_plateau`,
    `max_epochs` or `diverged`), `peak_epoch` and `peak_value`. A NaN or an infinity means
    `diverged`, and the last two are then None.

    Results without the metric are ignored. A point that is reported again, as after a restart,
    replaces the old one and all that came after it.

    Args:
        metric: The result key to watch, where higher is better.
        time_attr: The result key that holds the epoch. If a result lacks it, Tune's
            `training_iteration` is used. Epoch 0 is the untrained model, which is never the peak.
        patience: The fewest points to wait after the last gain. With None, only `max_epochs` or
            divergence stops a trial, and its last point counts as the peak.
        smoothing: An odd number of points. Above 1, the rule judges their centred moving mean.
        tolerance: The share of the gain so far below which a further gain is not worth having.
        max_epochs: The epoch at which a trial stops in any case, or None for no such cap.

    Raises:
        ValueError: `patience` is below 2, `smoothing` is not a positive odd number, `tolerance`
            is outside [0, 1), or `max_epochs` is below 1.

    Example:
        Give the stopper to a `Tuner` whose trainable reports the metric, for instance by
        `tune.report({"epoch": epoch, "log_xi": log_xi})`:

        >>> from ray import tune
        >>> from sweeps import XiPeakStopper
        >>> run_config = tune.RunConfig(stop=XiPeakStopper(patience=10))

        Tune then calls it with each result. Here it is called by hand, on a curve that peaks at
        epoch 15:

        >>> import math
        >>> stopper = XiPeakStopper()
        >>> for epoch in range(1000):
        ...     result = {"epoch": epoch, "log_xi": epoch * math.exp(-epoch / 15)}
        ...     if stopper("my_trial", result):
        ...         break
        >>> epoch, result["stop_reason"], result["peak_epoch"]
        (33, 'xi_peak', 15)
    """

    def __init__(
        self,
        metric: str = "log_xi",
        *,
        time_attr: str = "epoch",
        patience: int | None = DEFAULT_PATIENCE,
        smoothing: int = 1,
        tolerance: float = DEFAULT_TOLERANCE,
        max_epochs: int | None = None,
    ) -> None:
        self._metric, self._time_attr = metric, time_attr
        self._rule = PeakRule(patience, tolerance, max_epochs, smoothing)
        self._curves: dict[str, tuple[array[float], array[float]]] = {}

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        """Add `result` to the curve of the trial `trial_id`, and return whether it should stop."""
        if result.get(self._metric) is None:
            if not self._curves:
                warnings.warn(
                    f"XiPeakStopper has seen no {self._metric!r} in any result, and stops nothing "
                    "until it does. Report that key, or name yours as `metric`.",
                    stacklevel=2,
                )
            return False
        epochs, values = self._record(trial_id, result)
        peak, reason = judge(self._rule, epochs, values)
        if reason is None:
            return False
        result["stop_reason"] = reason
        result["peak_epoch"] = None if peak is None else _whole_if_possible(epochs[peak])
        result["peak_value"] = None if peak is None else values[peak]
        return True

    def stop_all(self) -> bool:
        """Always False, since this stopper ends single trials and never the whole experiment."""
        return False

    def _record(self, trial_id: str, result: dict[str, Any]) -> "tuple[array[float], array[float]]":
        epochs, values = self._curves.setdefault(trial_id, (array("d"), array("d")))
        # rbm-sweep's own trials report lists of points.
        new_values = np.atleast_1d(np.asarray(result[self._metric], dtype=np.float64))
        time = result.get(self._time_attr, result.get("training_iteration", len(epochs) + 1))
        new_epochs = np.atleast_1d(np.asarray(time, dtype=np.float64))
        if new_values.shape != new_epochs.shape:
            raise ValueError(
                f"a result has {new_values.size} values of {self._metric!r} and {new_epochs.size} "
                f"of {self._time_attr!r}. Report one number for each."
            )
        if new_epochs.size:
            kept = bisect.bisect_left(epochs, new_epochs[0])
            epochs[kept:], values[kept:] = array("d", new_epochs), array("d", new_values)
        return epochs, values


def _whole_if_possible(epoch: float) -> float:
    return int(epoch) if epoch.is_integer() else epoch
