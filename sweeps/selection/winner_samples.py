"""Drawing the winner's samples, and scoring them against the validation rows."""

from rbm_core.stored.exact_draws import is_small
from rbm_core.stored.model_file import StoredModel
from sweeps.folder.samples import read_fidelity, write_samples
from sweeps.folder.saved_models import read_stored
from sweeps.planning.plan import Plan
from sweeps.results.progress import Progress
from sweeps.search.ledger import Ledger
from sweeps.selection.workers import Workers, failure_as_warning
from sweeps.trial.job import Job
from sweeps.trial.samples import Scored, scored_samples


def sample_winner(plan: Plan, ledger: Ledger, progress: Progress, workers: Workers) -> None:
    winner, folder = ledger.best, ledger.folder
    if winner is None or read_fidelity(folder, winner.trial_id):
        return
    with failure_as_warning("the winner's samples could not be scored", progress.warn):
        stored = read_stored(folder.model(winner.trial_id))
        if not stored.ladder:  # an earlier release's trial stays as it is. The report samples it
            return
        progress.show_activity("scoring the winner's samples")
        if is_small(stored):
            found = scored_samples(stored, plan.data.dataset)
        else:
            [found] = workers.map(_sample, [stored])
        write_samples(folder, winner.trial_id, *found)


def _sample(job: Job, stored: StoredModel) -> Scored:
    return scored_samples(stored, job.data, job)
