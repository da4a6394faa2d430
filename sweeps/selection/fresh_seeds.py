"""Training the leaders again on fresh seeds, so that the winner is not just the luckiest."""

import statistics
from dataclasses import replace
from typing import NamedTuple

from rbm_core.seeds import derive_seed
from sweeps.folder.ranking import ranked
from sweeps.folder.records import TrialRecord
from sweeps.planning.plan import Plan
from sweeps.results.progress import Progress
from sweeps.search.ledger import Ledger
from sweeps.selection.workers import Workers, failure_as_warning
from sweeps.trial.job import Job


class Rerun(NamedTuple):
    record: TrialRecord
    number: int  # from 1
    rechecks: bool


def rerun_leaders(plan: Plan, ledger: Ledger, progress: Progress, workers: Workers) -> bool:
    """Returns whether all are done."""
    asked = plan.config.search.rerun
    leaders = ranked(ledger.records.values(), plan.objectives, reruns=False)[: asked.top]
    leaders = [record for record in leaders if record.status == "finished" and not record.is_rerun]
    if not leaders:
        return True
    progress.announce(f"Rerunning on fresh seeds ({asked.seeds} each)", leaders)
    reruns = [
        # All leaders get the same seeds, which are not those of any trial.
        Rerun(
            TrialRecord(
                leader.trial_id, derive_seed(plan.config.seed, "rerun", n), leader.settings
            ),
            n,
            plan.rechecks,
        )
        for leader in leaders
        for n in range(1, asked.seeds + 1)
    ]
    with failure_as_warning("the leading trials could not be rerun", progress.warn) as attempt:
        ended = list(workers.map(_rerun, reruns))  # all, or none: a part would rank unfairly
        for leader in leaders:
            own = [record for record in ended if record.trial_id == leader.trial_id]
            ledger.revise(
                replace(
                    leader,
                    reruns_diverged=sum(record.status == "diverged" for record in own),
                    rerun_validation_error=_mean(own, "validation_error"),
                    rerun_log_likelihood=_mean(own, "log_likelihood"),
                )
            )
    return not attempt.has_failed


def _rerun(job: Job, rerun: Rerun) -> TrialRecord:
    from sweeps.trial.scoring import recheck  # here, so that only workers import torch
    from sweeps.trial.trial import train_to_its_end

    job = replace(job, folder=job.folder.with_subfolder(f"rerun-{rerun.number}"))
    record = train_to_its_end(job, rerun.record)
    if rerun.rechecks and record.awaits_recheck:
        job.folder.write_record(record := recheck(job, record))
    return record


def _mean(records: list[TrialRecord], objective: str) -> float | None:
    """None if any seed diverged. Equal error counts give equal means, in any order."""
    scores = [score for record in records if (score := record.score(objective)) is not None]
    return round(statistics.fmean(scores), 12) if len(scores) == len(records) else None
