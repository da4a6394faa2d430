"""Which waiting trial gets a worker that has come free, and which nodes a trial may use."""

import time
from typing import Any

from ray import tune
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler

from sweeps.cluster.capacity import Capacity

OVERDUE_SECONDS = 600


class NewestFirst(FIFOScheduler):
    """Gives a free worker to the newest waiting trial, unless the oldest is overdue.

    Tune's own scheduler gives it to the oldest, and kills the worker that was starting for that
    trial. If trials end faster than a worker starts, no further core or node is then ever used.
    """

    def __init__(self, capacity: Capacity) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._capacity = capacity
        self._waiting: dict[Trial, float] = {}  # when each began to wait, oldest first
        self._controller: Any = None

    def on_trial_add(self, tune_controller: Any, trial: Trial) -> None:
        self._controller = tune_controller
        if trial not in self._waiting:
            self._enqueue(trial)

    def on_trial_error(self, tune_controller: Any, trial: Trial) -> None:
        if (
            trial.status == Trial.ERROR
        ):  # Tune has this status here only for a trial that it retries
            self._enqueue(trial)

    def choose_trial_to_run(self, tune_controller: Any) -> Trial | None:
        self._waiting = {
            trial: since for trial, since in self._waiting.items() if trial.status == Trial.PENDING
        }
        if not self._waiting:
            return None
        oldest, since = next(iter(self._waiting.items()))
        if time.monotonic() - since > OVERDUE_SECONDS:
            return oldest
        return next(reversed(self._waiting))

    def release_workers(self) -> None:
        """End Tune's actors. An interrupted Tuner keeps them, which would starve the next sweep."""
        if self._controller:
            self._controller._tune_controller._actor_manager.cleanup()

    def _enqueue(self, trial: Trial) -> None:
        """Put the trial in the queue, with a request for resources that avoids unfit nodes."""
        self._waiting[trial] = time.monotonic()
        selector = self._capacity.node_selector
        avoiding: Any = {"bundle_label_selector": [selector]} if selector else {}
        bundles: Any = [self._capacity.request.amounts]
        trial.update_resources(tune.PlacementGroupFactory(bundles, **avoiding))

    def __getstate__(self) -> dict[str, Any]:
        """Tune pickles its scheduler for a restore that we never use, and this one has a thread."""
        return {}
