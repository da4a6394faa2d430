"""Ray Tune, set up to run a plan's trials on the current Ray connection."""

import tempfile
import time
from collections.abc import Callable, Collection
from contextlib import ExitStack, closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ray import tune
from ray.tune.execution import class_cache
from ray.tune.experiment import Trial

from rbm_core.peak import PeakRule
from sweeps.cluster.capacity import Capacity
from sweeps.folder.records import TrialRecord
from sweeps.planning.plan import Plan
from sweeps.search.budget import Budget
from sweeps.search.ledger import Ledger
from sweeps.stopper import XiPeakStopper
from sweeps.storage.full_disk import is_full_disk
from sweeps.system.process_state import environment, replaced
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
    "TUNE_MAX_PENDING_TRIALS_PG": "100000",  # the searcher holds trials back, and not Tune
    "TUNE_FORCE_TRIAL_CLEANUP_S": "5",  # when time is up, a long step is not waited for
    "TUNE_GLOBAL_CHECKPOINT_S": "86400",  # Tune's snapshots are never read
    "TUNE_WARN_EXCESSIVE_EXPERIMENT_CHECKPOINT_SYNC_THRESHOLD_S": "0",
}


class LedgerCallback(tune.Callback):
    """Tune calls this after the stopper, which adds `stop_reason` to a result that ends a trial."""

    def __init__(
        self, ledger: Ledger, searcher: PeakSearcher, budget: Budget, capacity: Capacity
    ) -> None:
        self._ledger, self._searcher = ledger, searcher
        self._budget, self._capacity = budget, capacity

    def on_step_end(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        self._ledger.catch_up()
        self._searcher.tick()
        self._budget.tick()

    def on_trial_result(
        self, iteration: int, trials: list[Trial], trial: Trial, result: dict[str, Any], **info: Any
    ) -> None:
        record = TrialRecord.from_json(result["record"])
        self._ledger.report(record, result["points"], result.get("stop_reason"))
        if result.get("stop_reason"):
            self._budget.count_result()

    def on_trial_error(
        self, iteration: int, trials: list[Trial], trial: Trial, **info: Any
    ) -> None:
        # Ray's account of the last failure, which the log has too, ends with the exception.
        account = Path(trial.error_file).read_text(errors="replace") if trial.error_file else ""
        last_line = account.strip().rpartition("\n")[2] or "Ray gave no cause"
        has_died = "actor is dead" in last_line or "Worker exit type" in last_line
        cause = "its worker died, perhaps for lack of memory" if has_died else last_line
        if "actor never ran" in last_line and not self._capacity.probe:
            cause = preloading_fault() or cause
        if is_full_disk(cause):  # no fault of the trial's, which stays unfinished
            self._budget.full_disk = cause
            return
        self._ledger.fail(trial_id := trial.config["record"]["trial_id"], cause)
        self._budget.count_failure(trial_id, self._capacity.slots)

    def __getstate__(self) -> dict[str, Any]:
        """Tune pickles its callbacks for a restore that we never use, and a ledger has threads."""
        return {}


class BudgetedStopper(XiPeakStopper):
    def __init__(self, rule: PeakRule, budget: Budget) -> None:
        super().__init__(**asdict(rule))
        self._budget = budget

    def stop_all(self) -> bool:
        return bool(self._budget.early_end or self._budget.full_disk)


class IdleCallback(tune.Callback):
    """Other programs' work can fill a cluster, whose size then tells nothing."""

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
        return {}


def run_trials(
    plan: Plan,
    shared_job: Any,
    ledger: Ledger,
    capacity: Capacity,
    budget: Budget,
    warn: Callable[[str], None],
    only: Collection[int] | None = None,
) -> None:
    """`shared_job` is the `Job`'s reference in Ray's object store."""
    trainable = tune.with_parameters(RBMTrainable, job=shared_job, probe=capacity.probe)
    capacity.work = trials = len(only) if only else plan.trials_left(ledger.records.values())
    scheduler = NewestFirst(capacity)
    with ExitStack() as stack:
        searcher = stack.enter_context(closing(PeakSearcher(plan, ledger, capacity, only)))
        stack.enter_context(environment(TUNE_ENVIRONMENT))
        if not capacity.probe:
            # A Ray of our own has workers ready, which have the driver's environment. If Tune asked
            # for any variable, Ray would start new ones.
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
                stop=BudgetedStopper(plan.watching.rule, budget),
                callbacks=[LedgerCallback(ledger, searcher, budget, capacity), IdleCallback(warn)],
                failure_config=tune.FailureConfig(max_failures=capacity.retries),
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                verbose=0,
            ),
        )
        # A Ray of our own is about to end, and the same signal may have ended it.
        if capacity.probe:
            stack.callback(scheduler.release_workers)
        try:
            tuner.fit()
        except tune.TuneError as error:
            cause: BaseException | None = error
            while cause and not isinstance(cause, OSError):
                cause = cause.__context__
            raise cause or error from None
