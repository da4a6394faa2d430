"""Ray Tune, set up to run a plan's trials on the current Ray connection."""

import pickle
import tempfile
import time
from collections.abc import Callable, Collection
from contextlib import ExitStack, closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ray import tune
from ray.exceptions import ActorDiedError, RayTaskError
from ray.tune.execution import class_cache
from ray.tune.experiment import Trial

from rbm_core.peak import PeakRule
from sweeps.cluster.capacity import Capacity
from sweeps.folder.records import TrialRecord
from sweeps.planning.plan import Plan
from sweeps.results.progress import Progress
from sweeps.search.budget import Budget
from sweeps.search.ledger import Ledger
from sweeps.stopper import XiPeakStopper
from sweeps.storage.full_disk import FullDiskError, is_full_disk
from sweeps.system.process_state import environment, replaced
from sweeps.tune.early_ends import EarlyEnds
from sweeps.tune.ray_connection import preloading_fault
from sweeps.tune.scheduler import NewestFirst
from sweeps.tune.searcher import PeakSearcher
from sweeps.tune.trainable import RBMTrainable

IDLE_SECONDS = 120

TUNE_ENVIRONMENT = {
    "RAY_AIR_NEW_OUTPUT": "0",  # the newer output prints a banner at any verbosity
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",  # the sweep folder is the log
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # Ctrl-C has to reach our own clean-up
    "TUNE_RESULT_BUFFER_LENGTH": "1",  # a buffer would let a trial run past its stop
    "TUNE_MAX_PENDING_TRIALS_PG": "100000",  # no limit, since the searcher applies its own
    "TUNE_FORCE_TRIAL_CLEANUP_S": "5",  # when time is up, a long step is not waited for
    "TUNE_GLOBAL_CHECKPOINT_S": "86400",  # Tune's snapshots are never read
    "TUNE_WARN_EXCESSIVE_EXPERIMENT_CHECKPOINT_SYNC_THRESHOLD_S": "0",  # never warn
}


class LedgerCallback(tune.Callback):
    """Records each trial's reports and failures in the ledger, and counts them for the budget.

    Tune calls it after the stopper, which adds `stop_reason` to a result that ends a trial.
    """

    def __init__(
        self,
        ledger: Ledger,
        searcher: PeakSearcher,
        budget: Budget,
        capacity: Capacity,
        progress: Progress,
    ) -> None:
        self._ledger, self._searcher, self._progress = ledger, searcher, progress
        self._budget, self._capacity = budget, capacity
        self.full_disk: FullDiskError | None = None  # set once a trial has met a full disk

    def on_step_end(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        self._ledger.catch_up()
        self._searcher.tick()
        self._budget.tick()

    def on_trial_result(
        self, iteration: int, trials: list[Trial], trial: Trial, result: dict[str, Any], **info: Any
    ) -> None:
        record = TrialRecord.from_json(result["record"])
        reason = result.get("stop_reason") or result["early_stop_reason"]
        self._budget.hear_report(result["compile_seconds"])
        if result["is_compiling"]:
            self._progress.announce_compiling()
        self._ledger.report(record, result["points"], reason)
        if reason:
            self._budget.count_result()

    def on_trial_error(
        self, iteration: int, trials: list[Trial], trial: Trial, **info: Any
    ) -> None:
        """Tune calls this once a trial has failed and has no retry left."""
        error, cause = _last_error(trial), _last_error_line(trial)
        if isinstance(error, RayTaskError) and is_full_disk(error.cause):
            # That is no fault of the trial, so it stays unfinished, and `resume` runs it.
            self.full_disk = FullDiskError(f"a trial could not be saved ({cause})")
            return
        if isinstance(error, ActorDiedError) and not error.actor_init_failed:
            cause = "its worker died, perhaps for lack of memory"
            is_local = self._capacity.probe is None
            if is_local and not trial.has_reported_at_least_once:
                cause = preloading_fault() or cause
        trial_id = trial.config["record"]["trial_id"]
        self._ledger.fail(trial_id, cause)
        self._budget.count_failure(trial_id, self._capacity.slots)

    def __getstate__(self) -> dict[str, Any]:
        """Tune pickles its callbacks for a restore that we never use, and a ledger has threads."""
        return {}


def _last_error(trial: Trial) -> object:
    """The exception of a task or an actor that last ended the trial, or None.

    Tune hands callbacks no exception, but pickles it in a file of the driver's. Its own
    `get_pickled_error` reads a copy of that file, which is made only later.
    """
    if not trial.pickled_error_file:
        return None
    return pickle.loads(Path(trial.pickled_error_file).read_bytes())


def _last_error_line(trial: Trial) -> str:
    """The end of the last failure's traceback, to show to the user. The log has all of it."""
    traceback = Path(trial.error_file).read_text(errors="replace") if trial.error_file else ""
    return traceback.strip().rpartition("\n")[2] or "Ray gave no cause"


class BudgetedStopper(XiPeakStopper):
    """Stops each trial by the peak rule, and all of them when the budget or the disk runs out."""

    def __init__(
        self, rule: PeakRule, budget: Budget, recorder: LedgerCallback, early_ends: EarlyEnds
    ) -> None:
        super().__init__(**asdict(rule))
        self._budget, self._recorder, self._early_ends = budget, recorder, early_ends

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return bool(result.get("cut_short")) or super().__call__(trial_id, result)

    def stop_all(self) -> bool:
        if self._budget.early_end == "max_time" and not self._recorder.full_disk:
            return not self._early_ends.is_awaiting_trials
        return bool(self._budget.early_end or self._recorder.full_disk)


class IdleCallback(tune.Callback):
    """Warns while no trial runs, as happens when other programs' work fills the cluster."""

    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn, self._due = warn, time.monotonic() + IDLE_SECONDS

    def on_step_end(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        if time.monotonic() > self._due:
            self._due = time.monotonic() + IDLE_SECONDS
            if all(trial.status != Trial.RUNNING for trial in trials):
                self._warn("no trial has a slot. The sweep waits for a free one: see `ray status`.")

    def on_trial_result(self, *_: Any, **__: Any) -> None:
        self._due = time.monotonic() + IDLE_SECONDS

    def __getstate__(self) -> dict[str, Any]:
        """Tune pickles its callbacks for a restore that we never use, and `warn` may not pickle."""
        return {}


def run_trials(
    plan: Plan,
    shared_job: Any,
    ledger: Ledger,
    capacity: Capacity,
    budget: Budget,
    progress: Progress,
    only: Collection[int] | None = None,
) -> None:
    """Run the plan's remaining trials, until all have ended or the budget is spent.

    Args:
        plan: What to search.
        shared_job: The reference of the trials' `Job` in Ray's object store.
        ledger: Holds the trials so far, and receives each report and failure.
        capacity: How many trials may run at once, and on which nodes.
        budget: Ends the search early, for time or for repeated failures.
        progress: Shows warnings and news to the user.
        only: The numbers of earlier trials to run again. If given, no other trial runs.

    Raises:
        OSError: The sweep folder is full, or has been out of reach for too long.
    """
    trainable = tune.with_parameters(RBMTrainable, job=shared_job, probe=capacity.probe)
    capacity.work = trials = len(only) if only else plan.trials_left(ledger.records.values())
    scheduler = NewestFirst(capacity)
    is_local = capacity.probe is None  # this Ray was started here, for this sweep alone
    with ExitStack() as stack:
        searcher = PeakSearcher(plan, ledger, capacity, only, budget.is_spent)
        stack.enter_context(closing(searcher))
        recorder = LedgerCallback(ledger, searcher, budget, capacity, progress)
        early_ends = EarlyEnds(plan, ledger, budget)
        stack.enter_context(environment(TUNE_ENVIRONMENT))
        if is_local:
            # Workers are ready, and have the driver's environment. If Tune asked for any
            # environment variable, Ray would leave them idle and start new ones.
            stack.enter_context(replaced(class_cache, "DEFAULT_ENV_VARS", {}))
            stack.enter_context(replaced(class_cache, "ENV_VARS_TO_PROPAGATE", set()))
        scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="rbm-sweep-"))
        tuner = tune.Tuner(
            trainable,
            tune_config=tune.TuneConfig(
                search_alg=searcher,
                scheduler=scheduler,
                num_samples=trials,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                storage_path=scratch,
                stop=BudgetedStopper(plan.watching.rule, budget, recorder, early_ends),
                callbacks=[recorder, early_ends, IdleCallback(progress.warn)],
                failure_config=tune.FailureConfig(max_failures=capacity.retries),
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                verbose=0,
            ),
        )
        # A local Ray ends with the sweep, and an interrupt may have ended it already.
        if not is_local:
            stack.callback(scheduler.release_workers)
        try:
            tuner.fit()
        except tune.TuneError as error:
            # Tune wraps whatever a callback raises. A storage error is shown as itself.
            cause: BaseException | None = error
            while cause and not isinstance(cause, OSError):
                cause = cause.__context__
            raise cause or error from None
    if recorder.full_disk:
        raise recorder.full_disk
