"""The top of the report: the winner, its scores and its baselines."""

import math
from typing import Any, NamedTuple

import numpy as np

from rbm_core.classifiers.intervals import error_rate
from rbm_core.data.coding.encoding import fixed_binarisation
from rbm_core.data.dataset import Dataset
from rbm_core.data.layers import free_energies
from rbm_core.stored.model_file import StoredModel
from rbm_core.system.blocks import row_blocks
from sweeps.console.display import (
    interval_of,
    rerun_text,
    score_text,
    setting_text,
    setting_title,
)
from sweeps.folder.records import TrialRecord
from sweeps.report.terms import STOPS, setting_terms
from sweeps.results import assessment_text, fidelity_text
from sweeps.results.advice import warnings_of
from sweeps.results.facts import Facts

METHODS = {
    "exact": "It is computed exactly",
    "ais": "It is estimated by annealed importance sampling (AIS)",
    "reverse_ais": "It is estimated by annealed importance sampling (AIS), run in reverse",
    "floor": "It is an upper bound, from the probability that lies near the data",
}


class Card(NamedTuple):
    """A headline number in a box, with a remark in small print."""

    title: str
    value: str
    remark: str


def winner_summary(facts: Facts, stderr_over_rows: float | None) -> dict[str, Any] | None:
    """Return what page.html shows of the winner, or None if no trial has finished."""
    best = facts.best
    if best is None:
        return None
    featured: dict[str, str] = {}
    fixed: dict[str, str] = {}
    for name, value in best.settings.items():
        is_featured = name in facts.space or not facts.space  # with no search, all of them are
        (featured if is_featured else fixed)[setting_title(name)] = setting_text(value)
    cards = _error_cards(facts, best) + _likelihood_cards(facts, best, stderr_over_rows)
    if facts.objective == "log_likelihood" and best.validation_error is not None:
        cards.reverse()  # so that the objective comes first
    verdicts = assessment_text.verdicts(facts.assessment or {}) if _has_test_errors(facts) else []
    return {
        "trial_id": best.trial_id,
        "settings": featured,
        "fixed": fixed,
        "terms": setting_terms(best.settings),
        "cards": [*cards, _stopping_card(facts, best)],
        "baselines": _baselines(facts),
        "verdict": " ".join(verdicts),
    }


def fidelity_summary(facts: Facts, result: dict[str, Any] | None) -> dict[str, Any] | None:
    """Return what page.html shows of the scores of the winner's samples."""
    if result is None:
        return None
    listed = {warning.code for warning in warnings_of(facts)}  # these stand above already
    shown = {"findings": [w["text"] for w in result["warnings"] if w["code"] not in listed]}
    if "scores" not in result:
        note = "There are too few validation rows to compare them with."
        return shown | {"title": "The samples have no score", "rows": [], "note": note}
    note = f"{fidelity_text.explanation(result)} The real rows are the validation rows."
    if facts.config.data.through:
        note += " Both are features of the layer below, and not the data."
    return shown | {
        "title": f"The samples' fidelity is {result['fidelity']:.2f}, and real rows get about 1",
        "headings": fidelity_text.HEADINGS,
        "rows": fidelity_text.table_rows(result),
        "note": note,
    }


def standard_error_over_rows(stored: StoredModel, data: Dataset, split: str) -> float | None:
    """Return the standard error of the mean log-likelihood over the validation rows.

    Returns None if the likelihood was measured on the training rows, since the model was fitted
    to those, and their spread says nothing about new rows.
    """
    if split != "valid":
        return None
    x = fixed_binarisation(data.measured(split).values)
    if len(x) < 2:
        return None
    # A row's log-likelihood is −F − log Z, so it varies as its free energy does.
    energies = np.concatenate([free_energies(stored.arrays, x[b]) for b in row_blocks(x.shape)])
    return float(energies.std(ddof=1) / np.sqrt(len(x)))


def _has_test_errors(facts: Facts) -> bool:
    return bool(facts.assessment and facts.assessment["winner"]["test_error"])


def _error_cards(facts: Facts, best: TrialRecord) -> list[Card]:
    if best.validation_error is None:
        return []
    assessment, cards = facts.assessment or {}, []
    if _has_test_errors(facts):
        test = assessment["winner"]["test_error"]
        remark = f"{_interval(test)} on {assessment['test_rows']:,} rows"
        remark += ", which played no part in choosing the winner"
        cards.append(Card("Test error", f"{test['value']:.2%}", remark))
    remark = "It was used to choose the winner, so it is optimistic"
    rows = facts.manifest.get("rows", {}).get("valid") or assessment.get("validation_rows")
    if rows:
        is_wrong = np.arange(rows) < round(best.validation_error * rows)
        remark = f"{_interval(error_rate(is_wrong)._asdict())} on {rows:,} rows. {remark}"
    if best.is_rerun:
        remark += f". On fresh seeds: {rerun_text(best, ['validation_error'])}"
    return [*cards, Card("Validation error", score_text(best, "validation_error"), remark)]


def _likelihood_cards(
    facts: Facts, best: TrialRecord, stderr_over_rows: float | None
) -> list[Card]:
    cards = []
    meaning = "The mean natural logarithm of a row's probability, in nats. Higher is better"
    test = (facts.assessment or {}).get("test_log_likelihood")
    if test and test["is_checked"]:
        remark = _likelihood_interval(test["value"], test["stderr"])
        remark += f" on {(facts.assessment or {})['test_rows']:,} rows"
        remark += ", which played no part in choosing the winner"
        remark += f". {assessment_text.publishing_advice(facts)}"
        cards.append(Card("Test log-likelihood", f"{test['value']:.2f}", f"{remark}. {meaning}"))
    value, sentences = facts.score(best, "log_likelihood"), []
    if stderr_over_rows is not None:
        stderr = math.hypot(stderr_over_rows, best.log_likelihood_stderr or 0)
        sentences.append(_likelihood_interval(value, stderr))
    if not cards:
        sentences.append(meaning)
    sentences.append(METHODS[best.log_likelihood_method or "exact"])
    if best.awaits_recheck:
        sentences.append("No stronger estimate has checked it, so it may be too high")
    if facts.config.data.through:
        sentences.append("It is of the lower layer's features, and not of the data")
    independent = facts.manifest.get("independent_log_likelihood")
    if independent is not None:
        sentences.append(f"Independent units score {independent:.2f}")
    title = f"{facts.measured_split.capitalize()} log-likelihood"
    return [*cards, Card(title, f"{value:.2f}", ". ".join(sentences))]


def _likelihood_interval(value: float, stderr: float) -> str:
    low, high = interval_of(value, stderr)
    return f"95% interval {low:.2f} to {high:.2f}"


def _stopping_card(facts: Facts, best: TrialRecord) -> Card:
    if facts.config.stop.xi == "none" and not best.ran_out_of_time:
        remark = "stop.xi is none, so each trial keeps its last epoch"
    else:
        remark = f"The winner {STOPS[str(best.stop_reason)]}, and stopped at {best.last_epoch:,}"
    return Card("Epoch of the kept weights", f"{best.peak_epoch:,}", remark)


def _baselines(facts: Facts) -> dict[str, Any] | None:
    """Return the table of the classifier's errors on the winner's features and on the baselines."""
    assessment = facts.assessment
    if not assessment or not assessment["classifier"]:
        return None
    classifier = assessment_text.CLASSIFIERS[assessment["classifier"]]
    headings = [f"Features, classified by {classifier}", "validation error"]
    if assessment["test_rows"]:
        headings += ["test error", assessment_text.DIFFERENCE_HEADING]
    rows = [
        [title, *assessment_text.error_columns(assessment, role)]
        for role, title in assessment_text.ROLES.items()
        if assessment.get(role)
    ]
    return {"headings": headings, "rows": rows, "note": assessment_text.INTERVALS_NOTE}


def _interval(error: dict[str, float]) -> str:
    return f"95% interval {error['low']:.2%} to {error['high']:.2%}"
