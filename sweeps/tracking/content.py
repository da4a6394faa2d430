"""What a sweep and its trials look like in MLflow. docs/tracking.md lists the names."""

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from sweeps.records import Curve, TrialRecord

RUN_STATUS = {
    "finished": "FINISHED",
    "diverged": "FAILED",
    "failed": "FAILED",
    "unfinished": "KILLED",
}
MAX_TEXT = 5000
OWN_TAGS = re.compile(
    r"mlflow\..*|kind|status|stop_reason|error|estimators_disagree|(sweep|trial|best)_.*|.*_method"
)

Point = dict[str, float]


def flatten(document: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    flat: dict[str, str] = {}
    for key, value in document.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = str(value)[:MAX_TEXT]
    return flat


def user_tags(tags: Mapping[str, str]) -> dict[str, str]:
    """MLflow rejects a whole run for one key with other characters."""
    safe = {re.sub(r"[^\w\-. ]|^\.", "_", key): value for key, value in tags.items()}
    return {f"user.{key}" if OWN_TAGS.fullmatch(key) else key: value for key, value in safe.items()}


def finite(values: Mapping[str, Any]) -> dict[str, float]:
    """MLflow stores infinity as 1.8e308, and NaN has broken its run page."""
    return {
        name: float(value)
        for name, value in values.items()
        if isinstance(value, int | float) and math.isfinite(value)
    }


def peak_metrics(record: TrialRecord) -> dict[str, float]:
    """MLflow shows a metric's last value, so the values at the peak have keys of their own."""
    at_peak = {f"peak_{name}": value for name, value in record.at_peak.items()}
    return finite(
        at_peak
        | {
            # The trial's score replaces the curve's value, which may be the tracker's.
            "peak_log_likelihood": record.log_likelihood,
            "peak_log_likelihood_stderr": record.log_likelihood_stderr,
            "peak_log_likelihood_spread": record.log_likelihood_spread,
            "search_log_likelihood": record.search_log_likelihood,
            "ais_log_likelihood": record.ais_log_likelihood,
            "reverse_log_likelihood": record.reverse_log_likelihood,
            "validation_error": record.validation_error,
            "validation_error_spread": record.validation_error_spread,
            "classifier_c": record.classifier_c,
            "classifier_gamma": record.classifier_gamma,
            "rerun_validation_error": record.rerun_validation_error,
            "rerun_log_likelihood": record.rerun_log_likelihood,
            "peak_epoch": record.peak_epoch,
            "last_epoch": record.last_epoch,
        }
    )


def outcome_tags(record: TrialRecord) -> dict[str, str]:
    tags = {
        "status": record.status,
        "stop_reason": record.stop_reason,
        "log_likelihood_method": record.curve_method,
        "peak_log_likelihood_method": record.log_likelihood_method,
        "estimators_disagree": {True: "true", False: "false", None: ""}[record.estimators_disagree],
        "error": record.error,
        "trial_host": record.host,
        "trial_device": record.device,
    }
    return {name: value[:MAX_TEXT] for name, value in tags.items() if value}


def as_points(curve: Curve) -> list[Point]:
    return [dict(zip(curve, values, strict=True)) for values in zip(*curve.values(), strict=True)]


def thinned(points: list[Point], limit: int) -> list[Point]:
    """At most `limit` evenly spread points, with the first and the last."""
    if len(points) <= limit:
        return points
    return [points[index] for index in np.linspace(0, len(points) - 1, limit).round().astype(int)]
