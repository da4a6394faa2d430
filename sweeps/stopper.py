"""The Ray Tune stopper that ends a trial once its ξ has peaked."""

import bisect
import warnings
from array import array
from typing import Any

import numpy as np
from ray.tune import Stopper

from rbm_core.peak import DEFAULT_PATIENCE, DEFAULT_TOLERANCE, PeakRule, judge


class XiPeakStopper(Stopper):
    """Stops each trial once a metric, in nats per row, has peaked or flattened.

    It works in any Tuner::

        def train(config):
            for epoch in itertools.count():
                ...
                tune.report({"epoch": epoch, "log_xi": log_xi})

        results = tune.Tuner(train, run_config=tune.RunConfig(stop=XiPeakStopper())).fit()
        results[0].metrics["peak_epoch"]

    A trial stops once the later half of its curve has gained nothing worth having, so the stop
    comes well after the peak, and the trainable has to keep the weights that it wants. The result
    that stops a trial gains `stop_reason` (`xi_peak`, `xi_plateau`, `max_epochs` or `diverged`),
    `peak_epoch` and `peak_value`. A NaN or an infinity means `diverged`, and the last two are None.

    Results without the metric are passed over. A point that is reported again, as after a restart,
    replaces the old one and all that came after it.

    Args:
        metric: The result key to watch, where higher is better.
        time_attr: The result key that holds the epoch, else Tune's `training_iteration` is used.
            Epoch 0 is the untrained model, which is never the peak.
        patience: The fewest points to wait after the last gain. With None, only `max_epochs` or
            divergence stops a trial, and its last point counts as the peak.
        smoothing: An odd number of points. Above 1, the rule judges their centred moving mean.
        tolerance: The share of the gain so far below which a further gain is not worth having.
        max_epochs: A cap, or None for no cap.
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
