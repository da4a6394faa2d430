"""Having a worker draw the winner's samples, and score them against the validation rows."""

from sweeps.folder.samples import read_fidelity
from sweeps.results.progress import Progress
from sweeps.search.ledger import Ledger
from sweeps.selection.workers import Workers, failure_as_warning
from sweeps.trial.job import Job


def sample_winner(ledger: Ledger, progress: Progress, workers: Workers) -> None:
    winner = ledger.best
    if winner is None or read_fidelity(ledger.folder, winner.trial_id):
        return
    progress.show_activity("scoring the winner's samples")
    with failure_as_warning("the winner's samples could not be scored", progress.warn):
        list(workers.map(_sample, [winner.trial_id]))


def _sample(job: Job, trial_id: int) -> None:
    from sweeps.trial.scoring import save_samples  # here, so that only workers import torch

    save_samples(job, trial_id)
