"""The stages of a sweep: the search, rechecks and reruns of the leaders, and the assessment.

Ray, Optuna and torch are imported inside functions. Bad input is then refused without waiting for
them, and the driver of a sweep never loads torch.
"""

import logging
import threading
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from sweeps.cluster.site import Site, this_machine
from sweeps.cluster.slots import request_on
from sweeps.driver.outputs import Outputs, open_log, open_outputs
from sweeps.folder.mlflow_store import Store
from sweeps.folder.records import TrialRecord
from sweeps.folder.sweep_folder import SweepFolder
from sweeps.planning.plan import Plan
from sweeps.results.progress import Progress
from sweeps.search.budget import Budget
from sweeps.selection.assessment import assess
from sweeps.selection.fresh_seeds import rerun_leaders
from sweeps.selection.likelihood_recheck import recheck_leaders
from sweeps.selection.winner_samples import sample_winner
from sweeps.selection.workers import OnDemand, ThisProcess, Workers
from sweeps.storage import full_disk
from sweeps.system.process_state import logging_to, signal_handlers_kept
from sweeps.trial.job import Job

logger = logging.getLogger(__name__)

# Runs trials within a budget: only those with the given ids, or with None, all that are left.
Search = Callable[[Budget, Collection[int] | None], None]


@dataclass
class Driver:
    """Runs whatever stages a sweep folder still needs. The caller holds the folder's lock."""

    plan: Plan
    folder: SweepFolder
    store: Store | None
    progress: Progress
    address: str | None = None
    _log: Path = field(init=False)

    def run_to_end(self, failed_before: Collection[int] = (), lost: Collection[int] = ()) -> None:
        """Run the trials that are left, and then choose and assess the winner.

        Args:
            failed_before: Trials that failed under an earlier command, and are now tried again.
            lost: Trials that had ended but lost their files. They are trained again even if the
                budget of time is spent.
        """
        plan, folder = self.plan, self.folder
        budget = Budget(folder, plan.config.search.max_time, failed_before)
        records = folder.read_records()
        only = lost if budget.early_end else None  # None is all the trials that are left
        with ExitStack() as stack:
            self._log = stack.enter_context(open_log(folder))
            if only or (only is None and plan.trials_left(records) > 0):
                outputs, search, workers = self._start(stack)
                outputs.wait_for_tracking()
                search_budget = Budget(folder, None) if only else budget
                self.progress.follow(search_budget)
                with _timed(search_budget):
                    search(search_budget, only)
            else:
                outputs = self._open(stack)
                workers = OnDemand(lambda: self._start(stack, outputs)[2])
                self._repair_journal(outputs, records)
            if budget.early_end == "failures" or plan.trials_left(outputs.ledger.records.values()):
                outputs.ending = budget.early_end or "error"
            if outputs.ending != "failures" and folder.read_assessment() is None:
                self._choose_and_assess(outputs, workers)
            if outputs.ending != "failures":
                sample_winner(plan, outputs.ledger, self.progress, workers)

    def _repair_journal(self, outputs: Outputs, records: list[TrialRecord]) -> None:
        """Rebuild optuna.journal if it is damaged or out of date, since no search will do so."""
        from sweeps.search.study import is_journal_whole, journal_of

        if not self.plan.is_single and not is_journal_whole(self.folder.study, len(records)):
            outputs.ledger.keep(self.folder.study, journal_of(self.plan, records))

    def _open(self, stack: ExitStack) -> Outputs:
        opening = open_outputs(self.plan, self.folder, self.store, self.progress, self._log)
        return stack.enter_context(opening)

    def _start(
        self, stack: ExitStack, outputs: Outputs | None = None
    ) -> tuple[Outputs, Search, Workers]:
        """Start Ray, unless there is a single trial, and open the outputs if none are given."""
        if not self.plan.is_single:
            return self._start_ray(stack, outputs)
        resources = self.plan.config.resources
        request = request_on(resources, [this_machine(resources)])
        opened = outputs or self._open(stack)
        job = opened.job(request)
        return opened, lambda budget, _: _train_here(opened, job, budget), ThisProcess(job)

    def _start_ray(
        self, stack: ExitStack, outputs: Outputs | None
    ) -> tuple[Outputs, Search, Workers]:
        plan, progress = self.plan, self.progress
        site = Site.choose(plan.config.resources, self.address)
        import ray

        from sweeps.cluster.capacity import Capacity, cluster_capacity
        from sweeps.tune.ray_connection import connected_to_ray
        from sweeps.tune.ray_workers import RayWorkers
        from sweeps.tune.tuner import run_trials

        stack.enter_context(logging_to(self._log))  # importing Ray resets its loggers
        if site.machine:
            capacity = Capacity(plan, [site.machine])
            at_once = min(capacity.slots, plan.trials_left(self.folder.read_records()))
            preloads = at_once == site.machine["CPU"] and not capacity.request.gpus
            outputs_stack = stack.enter_context(ExitStack())  # closes after Ray's workers end
            # Ray's start is mostly waiting, so MLflow is imported and its store set up meanwhile.
            # The two import no package in common, so their import locks can't deadlock.
            with (
                signal_handlers_kept(defer=True),
                _opened_in_background(lambda: outputs or self._open(outputs_stack)) as opening,
            ):
                stack.enter_context(connected_to_ray(None, site.machine, preloads=preloads))
            opened = opening.result()
        else:  # connect first, so that a cluster that can't be used leaves no run in MLflow
            stack.enter_context(connected_to_ray(site.address))
            capacity = stack.enter_context(cluster_capacity(plan, self.folder, progress))
            opened = outputs or self._open(stack)
        shared_job = ray.put(opened.job(capacity.request))  # each node then fetches the rows once

        def search(budget: Budget, only: Collection[int] | None) -> None:
            is_tpe, trials = plan.config.search.method == "tpe", plan.trials or 0
            if is_tpe and capacity.slots >= trials > plan.opening_trials:
                progress.warn(
                    "all trials start at once, so TPE can learn from none. "
                    "Lower search.concurrency."
                )
            run_trials(plan, shared_job, opened.ledger, capacity, budget, progress, only)

        return opened, search, RayWorkers(shared_job, capacity)

    def _choose_and_assess(self, outputs: Outputs, workers: Workers) -> None:
        parts = self.plan, outputs.ledger, self.progress, workers
        # A rerun may put another trial in the lead, hence the second recheck. The test rows are
        # scored only if all three steps succeed, so that the winner is final.
        if recheck_leaders(*parts) and rerun_leaders(*parts) and recheck_leaders(*parts):
            assess(*parts)


@contextmanager
def _opened_in_background(open_them: Callable[[], Outputs]) -> Iterator[Future[Outputs]]:
    """Open the outputs in a thread while the block runs.

    A `ThreadPoolExecutor` would refuse the work if a sweep runs in a caller's thread after the main
    thread has ended.
    """
    opening: Future[Outputs] = Future()

    def work() -> None:
        try:
            opening.set_result(open_them())
        except BaseException as error:
            opening.set_exception(error)

    thread = threading.Thread(target=work, name="session-opener")
    thread.start()
    try:
        yield opening
    finally:
        thread.join()


@contextmanager
def _timed(budget: Budget) -> Iterator[None]:
    """Count the block's time in the budget. Afterwards, raise if a worker found the disk full."""
    budget.start()
    try:
        yield
    finally:
        budget.stop()
    if budget.full_disk:
        raise OSError(f"a trial could not be saved ({budget.full_disk})")


def _train_here(outputs: Outputs, job: Job, budget: Budget) -> None:
    """Run the single trial of `rbm-sweep train` in this process."""
    from sweeps.trial.trial import steps_until_stopped

    plan, ledger = outputs.plan, outputs.ledger
    record = (ledger.records.get(0) or plan.new_record(0, {})).afresh()
    ledger.propose(record)
    try:
        for report, reason in steps_until_stopped(job, record, budget.is_spent):
            budget.hear_report(report.compile_seconds)
            if report.is_compiling:
                outputs.progress.announce_compiling()
            ledger.report(report.record, report.points, reason)
            budget.tick()
    except Exception as error:  # as in a sweep, the trial fails and the folder says why
        if full_disk.is_full_disk(error):
            raise
        logger.exception("The trial failed")
        ledger.fail(record.trial_id, f"{type(error).__name__}: {error}")
