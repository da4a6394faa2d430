"""Which leaders are rerun. test_assessment.py has what reruns do in a real sweep."""

from sweeps.folder.ranking import best_of
from sweeps.planning.plan import plan_sweep
from sweeps.results.progress import Progress
from sweeps.search.ledger import Ledger
from sweeps.selection.fresh_seeds import rerun_leaders
from sweeps.selection.workers import ThisProcess
from sweeps.trial.job import Job
from tests.sweeps.results.made_up_sweeps import facts_of


def test_a_leader_that_ran_out_of_time_is_not_outranked_by_reruns(workdir, capsys):
    folder = facts_of(["max_time", "xi_peak"], overrides=["search.rerun={top: 2, seeds: 1}"]).folder
    plan = plan_sweep(folder.config)
    ledger = Ledger(folder, plan.objectives, [], earlier=folder.read_records())
    workers = ThisProcess(Job(plan.data.dataset, plan.watching, folder, "cpu", kernels=False))
    assert rerun_leaders(plan, ledger, Progress(plan, folder), workers)
    assert best_of(folder.read_records(), plan.objectives).trial_id == 0
    assert "the leader, trial 0, has not finished" in capsys.readouterr().err
