"""Training the leaders again on fresh seeds, so that the winner is not just the luckiest."""

import statistics
from dataclasses import replace
from typing import NamedTuple

from rbm_core.seeds import derive_seed
from sweeps.folder.ranking import best_of, ranked
from sweeps.folder.records import TrialRecord
from sweeps.planning.plan import Plan
from sweeps.results.progress import Progress
from sweeps.search.ledger import Ledger
from sweeps.selection.workers import Workers, failure_as_warning
from sweeps.trial.job import Job


class Rerun(NamedTuple):
    """One leader's settings, to be trained on one fresh seed."""

    record: TrialRecord
    number: int  # from 1
    rechecks: bool  # whether its likelihood is then rechecked


def rerun_leaders(plan: Plan, ledger: Ledger, progress: Progress, workers: Workers) -> bool:
    """Train the leading trials on fresh seeds, and note their mean scores. False if that failed."""
    asked = plan.config.search.rerun
    # A rerun trains to the end, so it would say nothing of a model that ran out of time.
    best = best_of(ledger.records.values(), plan.objectives, reruns=False)
    if asked.top and best and best.ran_out_of_time:  # and any trial that was rerun would outrank it
        progress.warn(
            f"no trial is rerun on fresh seeds, since the leader, trial {best.trial_id}, has not "
            "finished. Resume with a larger search.max_time."
        )
        return True
    finished = (record for record in ledger.records.values() if record.status == "finished")
    leaders = ranked(finished, plan.objectives, reruns=False)[: asked.top]
    leaders = [record for record in leaders if not record.is_rerun]
    if not leaders:
        return True
    progress.announce(f"Rerunning on fresh seeds ({asked.seeds} each)", leaders)
    # All leaders get the same seeds, which are not those of any trial.
    seeds = [derive_seed(plan.config.seed, "rerun", n) for n in range(1, asked.seeds + 1)]
    reruns = [
        Rerun(TrialRecord(leader.trial_id, seed, leader.settings), number, plan.rechecks)
        for leader in leaders
        for number, seed in enumerate(seeds, start=1)
    ]
    with failure_as_warning("the leading trials could not be rerun", progress.warn) as attempt:
        # No record changes until all reruns have ended, since a part of them would rank unfairly.
        ended = list(workers.map(_rerun, reruns))
        for leader in leaders:
            own = [record for record in ended if record.trial_id == leader.trial_id]
            ledger.revise(
                replace(
                    leader,
                    reruns_diverged=sum(record.status == "diverged" for record in own),
                    rerun_validation_error=_mean(own, "validation_error"),
                    rerun_log_likelihood=_mean(own, "log_likelihood"),
                    rerun_fidelity=_mean(own, "fidelity"),
                )
            )
    return not attempt.has_failed


def _rerun(job: Job, rerun: Rerun) -> TrialRecord:
    from sweeps.trial.scoring import recheck  # here, so that only workers import torch
    from sweeps.trial.trial import train_to_its_end

    job = replace(job, folder=job.folder.with_subfolder(f"rerun-{rerun.number}"))
    record = train_to_its_end(job, rerun.record)
    if rerun.rechecks and record.awaits_recheck:
        record = recheck(job, record)
        job.folder.write_record(record)
    return record


def _mean(records: list[TrialRecord], objective: str) -> float | None:
    """The mean score over the seeds, or None if any diverged.

    It is rounded, so that leaders with the same total of errors tie exactly.
    """
    scores = [record.score(objective) for record in records]
    known = [score for score in scores if score is not None]
    return round(statistics.fmean(known), 12) if len(known) == len(scores) else None
