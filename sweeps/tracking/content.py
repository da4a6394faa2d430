"""The params, tags and metrics that a sweep and its trials have in MLflow."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sweeps.config.dotted_keys import dotted_items
from sweeps.console.display import setting_text, short_setting_title
from sweeps.folder.ranking import best_of, pareto_front, ranked
from sweeps.folder.records import Curve, TrialRecord
from sweeps.folder.sweep_folder import Ending, SweepFolder
from sweeps.folder.tables import mean_curve
from sweeps.planning.stored_config import BUDGET_KEYS, RESOURCES, as_started
from sweeps.results import assessment_text, fidelity_text
from sweeps.results.advice import each_command_once, warnings_of
from sweeps.results.facts import Facts

RUN_STATUS = {
    "finished": "FINISHED",
    "pruned": "KILLED",
    "diverged": "FAILED",
    "failed": "FAILED",
    "unfinished": "KILLED",
}
MAX_TEXT = 5000  # characters of a param or a tag
# The tags that MLflow or we set. A user's tag with such a name gets the prefix "user.".
RESERVED_TAGS = re.compile(
    r"mlflow\..*|kind|status|stop_reason|error|estimators_disagree|(sweep|trial|best)_.*|.*_method"
    r"|data_fingerprint|(search|resources|version)\..*"
)
# The tags and metrics that can stop being true, as when a resumed sweep finds another winner.
# `runs.py` removes or blanks those that a run should no longer have.
OUTCOME_TAGS = re.compile(
    r"stop_reason|error|estimators_disagree|trial_pareto|peak_.*_method|best_.*|sweep_warning.*"
)
OUTCOME_METRICS = re.compile(
    r"(best|peak|rerun|classifier|lambda_0|raw_input|layer_below)_.*"
    r"|(test|validation)_(error|log_likelihood).*|(search|ais|reverse)_log_likelihood"
    r"|fidelity.*"
)
CATCH_UP_POINTS = 100  # at most, of a curve that is sent late and not while it is trained

Point = dict[str, float]  # the epoch, the seconds and the metrics at one point of a curve


@dataclass(frozen=True)
class SweepDescription:
    """What MLflow is told of a sweep, apart from its results."""

    sweep_id: str  # only letters, digits, _ and -, so that it is safe inside a query
    name: str
    params: Mapping[str, str]
    tags: Mapping[str, str]  # for the parent run and every child
    parent_tags: Mapping[str, str]  # for the parent run alone
    run_id: str | None  # of the parent run, if the folder has recorded one
    searched: Sequence[str]
    objectives: Sequence[str]
    digits: int  # to which a trial's number is padded in its run's name, so that names sort

    @classmethod
    def of(cls, folder: SweepFolder) -> "SweepDescription":
        manifest, config = folder.read_manifest(), as_started(folder)
        tags = user_tags(config.pop("tags")) | {"sweep_folder": str(folder.path)}
        if caveats := manifest.get("caveats"):
            tags["sweep_caveats"] = " ".join(caveats)[:MAX_TEXT]
        if classifier := manifest.get("classifier"):
            tags["classifier_method"] = classifier
        params = as_texts({key: config[key] for key in config if key != "tracking"})
        # `resume` may change these keys, and MLflow lets a tag change but not a param.
        changeable = {key: params.pop(key) for key in (*BUDGET_KEYS, *RESOURCES) if key in params}
        versions = {f"version.{name}": version for name, version in manifest["versions"].items()}
        tags["data_fingerprint"] = manifest["data_fingerprint"]
        return cls(
            sweep_id=re.sub(r"[^\w-]", "_", manifest["sweep_id"]),
            name=manifest["name"],
            params=params,
            tags=tags,
            parent_tags=changeable | versions,
            run_id=manifest.get("mlflow_run_id"),
            searched=manifest["searched"],
            objectives=folder.read_objectives(),
            digits=len(str((manifest["trials"] or 1000) - 1)),
        )


@dataclass(frozen=True)
class SweepStanding:
    """What MLflow is told of a sweep's results."""

    status: str  # of the parent run
    ending: str
    best: TrialRecord | None
    front: set[int]  # the trials on the Pareto front
    metrics: Mapping[str, float]
    warning_tags: Mapping[str, str]

    @classmethod
    def of(
        cls, folder: SweepFolder, records: Sequence[TrialRecord], ending: Ending | None
    ) -> "SweepStanding":
        objectives = folder.read_objectives()
        best = best_of(records, objectives)
        assessment = folder.read_assessment()
        metrics = assessment_text.metrics(assessment)
        if best:
            values = peak_metrics(best) | finite(best.settings)
            metrics |= {f"best_{name}": value for name, value in values.items()}
        if ending in (None, "interrupted"):
            status = "KILLED"
        elif best and ending in ("complete", "max_time"):
            status = "FINISHED"
        else:
            status = "FAILED"
        front = {record.trial_id for record in pareto_front(records, objectives)}
        manifest = folder.read_manifest() | {"ending": ending}
        facts = Facts(folder, manifest, ranked(records, objectives), assessment)
        metrics |= fidelity_text.metrics(facts.fidelity)
        return cls(status, ending or "killed", best, front, metrics, _warning_tags(facts))


def _warning_tags(facts: Facts) -> dict[str, str]:
    """The warnings' codes in one tag, to search by, and their texts in another."""
    if not (warnings := warnings_of(facts)):
        return {}
    lines = [
        f"{each.text} Next: {each.command}" if each.command else each.text
        for each in each_command_once(warnings)
    ]
    return {
        "sweep_warning_codes": ", ".join(dict.fromkeys(each.code for each in warnings)),
        "sweep_warnings": "\n".join(lines)[:MAX_TEXT],
    }


def as_texts(document: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    """Return nested values as params or tags: under dotted keys, as text that MLflow can hold."""
    return {key: str(value)[:MAX_TEXT] for key, value in dotted_items(document, prefix)}


def user_tags(tags: Mapping[str, str]) -> dict[str, str]:
    """Return the config's tags under keys that MLflow takes, since one bad key fails a run."""
    safe = {re.sub(r"[^\w\-. ]|^\.", "_", key): value for key, value in tags.items()}
    return {
        f"user.{key}" if RESERVED_TAGS.fullmatch(key) else key: value for key, value in safe.items()
    }


def finite(values: Mapping[str, Any]) -> dict[str, float]:
    """Keep finite numbers. MLflow stores infinity as 1.8e308, and NaN can break its run page."""
    return {
        name: float(value)
        for name, value in values.items()
        if isinstance(value, int | float) and math.isfinite(value)
    }


def peak_metrics(record: TrialRecord) -> dict[str, float]:
    """Return a trial's scores, and its curve's values at the peak.

    MLflow's tables show a metric's last value, so the values at the peak have names of their own.
    """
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
            "fidelity": record.fidelity,
            "classifier_c": record.classifier_c,
            "classifier_gamma": record.classifier_gamma,
            "rerun_validation_error": record.rerun_validation_error,
            "rerun_log_likelihood": record.rerun_log_likelihood,
            "rerun_fidelity": record.rerun_fidelity,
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
    """Return the parent run's tags that describe the winner, whose own run is `run_id`."""
    tags = best.settings | {
        "trial_id": best.trial_id,
        "run_id": run_id,
        "peak_log_likelihood_method": best.log_likelihood_method,
    }
    if best.estimators_disagree:
        tags["estimators_disagree"] = "true"
    return as_texts(tags, prefix="best_")


def stored_points(folder: SweepFolder, record: TrialRecord) -> list[Point]:
    """Read a trial's curve from the folder, as the mean over its replicas."""
    return as_points({name: v.tolist() for name, v in mean_curve(folder, record.trial_id).items()})


def run_name(record: TrialRecord, sweep: SweepDescription) -> str:
    """Return a name such as "trial 07: λ 0.1, rate 0.05"."""
    title = f"trial {record.trial_id:0{sweep.digits}}"
    settings = [
        f"{short_setting_title(name)} {setting_text(record.settings[name])}"
        for name in sweep.searched
        if name in record.settings
    ]
    return f"{title}: {', '.join(settings)}" if settings else title


def with_peak(chosen: list[Point], points: list[Point], record: TrialRecord) -> list[Point]:
    """Return `chosen`, and the peak from among `points` if thinning has dropped it."""
    return chosen + [p for p in points if p["epoch"] == record.peak_epoch and p not in chosen]


def as_points(curve: Curve) -> list[Point]:
    return [dict(zip(curve, values, strict=True)) for values in zip(*curve.values(), strict=True)]


def thinned(points: list[Point], limit: int) -> list[Point]:
    """Return at most `limit` evenly spread points, with the first and the last."""
    if len(points) <= limit:
        return points
    return [points[index] for index in np.linspace(0, len(points) - 1, limit).round().astype(int)]
