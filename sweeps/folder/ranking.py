"""Which trial is best, and which no other beats on every objective."""

from collections.abc import Iterable, Sequence
from typing import Literal

from sweeps.folder.records import TrialRecord

DIRECTIONS: dict[str, Literal["minimize", "maximize"]] = {
    "validation_error": "minimize",
    "log_likelihood": "maximize",
}


def ranked(
    records: Iterable[TrialRecord], objectives: Sequence[str], reruns: bool = True
) -> list[TrialRecord]:
    """Best first, and those without a score last.

    Trials that were rerun lead, in the order of their fresh seeds' mean. A tie goes to the next
    objective, and then to the earlier trial.
    """

    def rank(record: TrialRecord) -> tuple[float, ...]:
        if reruns and (fresh := _losses(record, objectives, "rerun_")):
            return 0, *fresh, record.trial_id
        if own := _losses(record, objectives):
            return 1, *own, record.trial_id
        return 2, record.trial_id

    return sorted(records, key=rank)


def best_of(
    records: Iterable[TrialRecord], objectives: Sequence[str], reruns: bool = True
) -> TrialRecord | None:
    return next((r for r in ranked(records, objectives, reruns) if r.status == "finished"), None)


def pareto_front(records: Iterable[TrialRecord], objectives: Sequence[str]) -> list[TrialRecord]:
    """By the trials' own scores, from the best on the first objective. One objective has none."""
    front: list[TrialRecord] = []
    if len(objectives) < 2:
        return front
    for record in ranked(records, objectives, reruns=False):
        if own := _losses(record, objectives):
            last = _losses(front[-1], objectives) if front else None
            if last is None or own == last or own[1] < last[1]:
                front.append(record)
    return front


def front_and_winner(
    records: Sequence[TrialRecord], objectives: Sequence[str]
) -> list[TrialRecord]:
    """Reruns can pick a winner that is off the front. With one objective, this is empty."""
    front, best = pareto_front(records, objectives), best_of(records, objectives)
    return [*front, best] if front and best and best not in front else front


def _losses(record: TrialRecord, objectives: Sequence[str], prefix: str = "") -> list[float] | None:
    """Lower is better in each."""
    losses = []
    for objective in objectives:
        if (score := record.score(prefix + objective)) is None:
            return None
        losses.append(score if DIRECTIONS[objective] == "minimize" else -score)
    return losses
