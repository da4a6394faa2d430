"""What the report opens with: the winner, its score and baselines, and what stopping saved."""

from typing import Any, NamedTuple

import numpy as np

from rbm_core.classifiers.intervals import error_rate
from rbm_core.data.coding.encoding import fixed_binarisation
from rbm_core.data.dataset import Dataset
from rbm_core.data.layers import free_energies
from rbm_core.stored.model_file import StoredModel
from rbm_core.system.blocks import row_blocks
from sweeps.console.display import likelihood_text, rerun_text, score_text, setting_text
from sweeps.folder.records import TrialRecord
from sweeps.results import assessment_text
from sweeps.results.facts import Facts, title_of

ROW_NAMES = {"train": "training", "valid": "validation"}


class Card(NamedTuple):
    title: str
    value: str
    remark: str


def answer(facts: Facts, rows_error: float | None) -> dict[str, Any] | None:
    if (best := facts.best) is None:
        return None
    named = {title_of(name): setting_text(value) for name, value in best.settings.items()}
    searched = set(map(title_of, facts.space))
    cards = _error_cards(facts, best) + _likelihood_cards(facts, best, rows_error)
    cards = (
        cards[::-1]
        if facts.objective == "log_likelihood" and best.validation_error is not None
        else cards
    )
    return {
        "trial_id": best.trial_id,
        "settings": {
            name: value for name, value in named.items() if name in searched or not searched
        },
        "fixed": {
            name: value for name, value in named.items() if searched and name not in searched
        },
        "cards": [*cards, _stopping_card(facts, best)],
        "baselines": _baselines(facts),
        "verdict": " ".join(assessment_text.verdicts(facts.assessment or {}))
        if _has_test_errors(facts)
        else "",
    }


def standard_error_over_rows(stored: StoredModel, data: Dataset, rows: str) -> float | None:
    """Of the validation likelihood. Training rows are no sample that it could be wrong about."""
    if rows != "valid" or len(x := fixed_binarisation(data.measured(rows).values)) < 2:
        return None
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
        remark = f"{_interval(test)} on {assessment['test_rows']:,} rows, scored after the choice"
        cards.append(Card("Test error", f"{test['value']:.2%}", remark))
    remark = "It chose the winner, so it is too low"
    if rows := facts.manifest.get("rows", {}).get("valid") or assessment.get("validation_rows"):
        is_wrong = np.arange(rows) < round(best.validation_error * rows)
        remark = f"{_interval(error_rate(is_wrong)._asdict())} on {rows:,} rows. {remark}"
    if best.is_rerun:
        remark += f". On fresh seeds: {rerun_text(best, ['validation_error'])}"
    return [*cards, Card("Validation error", score_text(best, "validation_error"), remark)]


def _likelihood_cards(facts: Facts, best: TrialRecord, rows_error: float | None) -> list[Card]:
    rows, cards = ROW_NAMES[facts.manifest["measured_rows"]], []
    test = (facts.assessment or {}).get("test_log_likelihood")
    if test and test["is_checked"]:
        value = likelihood_text(test["value"], test["method"], test["stderr"])
        cards.append(
            Card(
                "Test log-likelihood", value, "Nats per row, ± the standard error of rows and log Z"
            )
        )
    remark = "Nats per row"
    if best.log_likelihood_method != "exact":
        remark += (
            ", ± the standard error of log Z"
            + ". Not rechecked, so it may be too high" * best.awaits_recheck
        )
    if rows_error is not None:
        remark += f". Its standard error over rows is {rows_error:.2f}"
    if facts.config.data.through:
        remark += ". Of the features below, and not of the data"
    if (independent := facts.manifest.get("independent_log_likelihood")) is not None:
        remark += f". Independent units have {independent:.2f}"
    return [
        *cards,
        Card(f"{rows.capitalize()} log-likelihood", score_text(best, "log_likelihood"), remark),
    ]


def _stopping_card(facts: Facts, best: TrialRecord) -> Card:
    cap = facts.config.stop.max_epochs
    if facts.config.stop.xi == "none":
        return Card(
            "Epochs saved", "none", f"stop.xi is none, so each trial ran its {cap:,} epochs"
        )
    budget = cap * len(facts.finished)
    saved = budget - sum(record.last_epoch or 0 for record in facts.finished)
    remark = (
        f"{saved:,} of the {budget:,} that a cap of {cap:,} allows. The winner peaked at epoch "
        f"{best.peak_epoch:,}, and stopped at {best.last_epoch:,}"
    )
    return Card("Epochs saved by stopping", f"{saved / budget:.0%}", remark)


def _baselines(facts: Facts) -> dict[str, Any] | None:
    if not (assessment := facts.assessment) or not assessment["classifier"]:
        return None
    rows = [
        [
            title,
            assessment_text.error_text(figures["validation_error"]) or "diverged",
            assessment_text.error_text(figures["test_error"]),
            assessment_text.difference_text(figures.get("winner_less_this")),
        ]
        for role, title in assessment_text.ROLES.items()
        if (figures := assessment.get(role))
    ]
    headings = [
        f"Errors of {assessment_text.CLASSIFIERS[assessment['classifier']]}, on",
        "validation",
    ]
    headings += ["test", "the winner's less this, in points"] * bool(assessment["test_rows"])
    return {"headings": headings, "rows": [row[: len(headings)] for row in rows]}


def _interval(error: dict[str, float]) -> str:
    return f"95% interval {error['low']:.2%} to {error['high']:.2%}"
