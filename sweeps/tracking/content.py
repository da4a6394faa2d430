"""What a sweep and its trials look like in MLflow. docs/tracking.md lists the names."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sweeps.console.display import SHORT_NAMES, setting_text
from sweeps.folder.ranking import best_of, pareto_front
from sweeps.folder.records import Curve, TrialRecord
from sweeps.folder.sweep_folder import Ending, SweepFolder
from sweeps.folder.tables import mean_curve
from sweeps.planning.stored_config import BUDGET_KEYS, RESOURCES, as_started
from sweeps.results import assessment_text

RUN_STATUS = {
    "finished": "FINISHED",
    "diverged": "FAILED",
    "failed": "FAILED",
    "unfinished": "KILLED",
}
MAX_TEXT = 5000
OWN_TAGS = re.compile(
    r"mlflow\..*|kind|status|stop_reason|error|estimators_disagree|(sweep|trial|best)_.*|.*_method"
    r"|data_fingerprint|(search|resources|version)\..*"
)
# What an earlier state of the sweep may have logged, and a later one has to take back.
OUTCOME_TAGS = re.compile(
    r"stop_reason|error|estimators_disagree|trial_pareto|peak_.*_method|best_.*"
)
OUTCOME_METRICS = re.compile(
    r"(best|peak|rerun|classifier|lambda_0|raw_input|layer_below)_.*"
    r"|(test|validation)_(error|log_likelihood).*|(search|ais|reverse)_log_likelihood"
)
CATCH_UP_POINTS = 100  # of a curve that was not streamed

Point = dict[str, float]


@dataclass(frozen=True)
class SweepDescription:
    sweep_id: str  # of our own making, so it is safe inside a query
    name: str
    params: Mapping[str, str]
    tags: Mapping[str, str]  # for the parent and every child
    own_tags: Mapping[str, str]  # the parent's, with the keys that `resume` may change
    run_id: str | None  # the parent's, when it was last written
    searched: Sequence[str]
    objectives: Sequence[str]
    digits: int  # of a trial's number, so that names sort

    @classmethod
    def of(cls, folder: SweepFolder) -> "SweepDescription":
        manifest, config = folder.read_manifest(), as_started(folder)
        tags = user_tags(config.pop("tags")) | {"sweep_folder": str(folder.path)}
        if caveats := manifest.get("caveats"):
            tags["sweep_caveats"] = " ".join(caveats)[:MAX_TEXT]
        if classifier := manifest.get("classifier"):
            tags["classifier_method"] = classifier
        params = flatten({key: config[key] for key in config if key != "tracking"})
        own = {key: params.pop(key) for key in (*BUDGET_KEYS, *RESOURCES) if key in params}
        own |= {f"version.{name}": version for name, version in manifest["versions"].items()}
        tags["data_fingerprint"] = manifest["data_fingerprint"]
        digits = len(str((manifest["trials"] or 1000) - 1))
        sweep_id = re.sub(r"[^\w-]", "_", manifest["sweep_id"])
        return cls(
            sweep_id,
            manifest["name"],
            params,
            tags,
            own,
            manifest.get("mlflow_run_id"),
            manifest["searched"],
            folder.read_objectives(),
            digits,
        )


@dataclass(frozen=True)
class SweepStanding:
    status: str
    ending: str
    best: TrialRecord | None
    front: set[int]
    metrics: Mapping[str, float]

    @classmethod
    def of(
        cls, folder: SweepFolder, records: Sequence[TrialRecord], ending: Ending | None
    ) -> "SweepStanding":
        objectives = folder.read_objectives()
        best, metrics = (
            best_of(records, objectives),
            assessment_text.metrics(folder.read_assessment()),
        )
        if best:
            values = peak_metrics(best) | finite(best.settings)
            metrics |= {f"best_{name}": value for name, value in values.items()}
        status = "FINISHED" if best and ending in ("complete", "max_time") else "FAILED"
        return cls(
            "KILLED" if ending in (None, "interrupted") else status,
            ending or "killed",
            best,
            {record.trial_id for record in pareto_front(records, objectives)},
            metrics,
        )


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


def best_tags(best: TrialRecord, run_id: str) -> dict[str, str]:
    tags = best.settings | {
        "trial_id": best.trial_id,
        "run_id": run_id,
        "peak_log_likelihood_method": best.log_likelihood_method,
    }
    return flatten(
        tags | ({"estimators_disagree": "true"} if best.estimators_disagree else {}), "best_"
    )


def stored_points(folder: SweepFolder, record: TrialRecord) -> list[Point]:
    return as_points({name: v.tolist() for name, v in mean_curve(folder, record.trial_id).items()})


def run_name(record: TrialRecord, sweep: SweepDescription) -> str:
    own = (name for name in sweep.searched if name in record.settings)
    settings = [
        f"{SHORT_NAMES.get(name, name)} {setting_text(record.settings[name])}" for name in own
    ]
    return f"trial {record.trial_id:0{sweep.digits}}" + f": {', '.join(settings)}" * bool(settings)


def with_peak(chosen: list[Point], points: list[Point], record: TrialRecord) -> list[Point]:
    return chosen + [p for p in points if p["epoch"] == record.peak_epoch and p not in chosen]


def as_points(curve: Curve) -> list[Point]:
    return [dict(zip(curve, values, strict=True)) for values in zip(*curve.values(), strict=True)]


def thinned(points: list[Point], limit: int) -> list[Point]:
    """At most `limit` evenly spread points, with the first and the last."""
    if len(points) <= limit:
        return points
    return [points[index] for index in np.linspace(0, len(points) - 1, limit).round().astype(int)]
