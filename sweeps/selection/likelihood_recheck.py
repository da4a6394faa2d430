"""Rechecking the leaders' likelihoods, so that no trial wins because AIS overestimated it."""

from sweeps.folder.ranking import front_and_winner, ranked
from sweeps.folder.records import TrialRecord
from sweeps.planning.plan import Plan
from sweeps.results.progress import Progress
from sweeps.search.ledger import Ledger
from sweeps.selection.workers import Workers, failure_as_warning
from sweeps.trial.job import Job


def recheck_leaders(plan: Plan, ledger: Ledger, progress: Progress, workers: Workers) -> bool:
    """Recheck the leading trials with stronger estimates. Returns False if that failed.

    A leader whose score falls lets another trial in, so this repeats until every leader has been
    rechecked.
    """
    if not plan.rechecks:
        return True
    with failure_as_warning(
        "the leading trials could not all be rechecked", progress.warn
    ) as attempt:
        while unchecked := [record for record in _leaders(plan, ledger) if record.awaits_recheck]:
            progress.announce("Rechecking with stronger estimates", unchecked)
            for record in workers.map(_recheck, unchecked):
                ledger.revise(record)
    return not attempt.has_failed


def _leaders(plan: Plan, ledger: Ledger) -> list[TrialRecord]:
    records = list(ledger.records.values())
    front = front_and_winner(records, plan.objectives)
    return front or ranked(records, plan.objectives)[: plan.config.search.recheck]


def _recheck(job: Job, record: TrialRecord) -> TrialRecord:
    from sweeps.trial.scoring import recheck  # here, so that only workers import torch

    return recheck(job, record)
