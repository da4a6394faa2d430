"""Ranking trials: the best one, and the Pareto front of two objectives."""

from collections.abc import Iterable, Sequence
from typing import Literal

from sweeps.folder.records import TrialRecord

DIRECTIONS: dict[str, Literal["minimize", "maximize"]] = {
    "validation_error": "minimize",
    "log_likelihood": "maximize",
    "fidelity": "maximize",
}


def ranked(
    records: Iterable[TrialRecord], objectives: Sequence[str], reruns: bool = True
) -> list[TrialRecord]:
    """Sort trials from the best to the worst, with those that have no score last.

    With `reruns`, trials that were rerun come first, in the order of their mean score on the fresh
    seeds. A tie is decided by the next objective, and then goes to the earlier trial.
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
    """The trial that `ranked` puts first, or None if none has been scored."""
    return next((r for r in ranked(records, objectives, reruns) if r.is_scored), None)


def pareto_front(records: Iterable[TrialRecord], objectives: Sequence[str]) -> list[TrialRecord]:
    """The trials that no other beats on both objectives, from the best on the first objective.

    It uses the trials' own scores, and not those of reruns. With one objective it is empty.
    """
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
    """The Pareto front, and the winner if reruns chose one off it. Empty with one objective."""
    front, best = pareto_front(records, objectives), best_of(records, objectives)
    return [*front, best] if front and best and best not in front else front


def _losses(record: TrialRecord, objectives: Sequence[str], prefix: str = "") -> list[float] | None:
    """The trial's scores, signed so that lower is better. None if it lacks any of them."""
    losses = []
    for objective in objectives:
        if (score := record.score(prefix + objective)) is None:
            return None
        losses.append(score if DIRECTIONS[objective] == "minimize" else -score)
    return losses
