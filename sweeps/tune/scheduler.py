"""Which waiting trial gets a worker that has come free, and which nodes a trial may use."""

import time
from typing import Any

from ray import tune
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler

from sweeps.cluster.capacity import Capacity

OVERDUE_SECONDS = 600


class NewestFirst(FIFOScheduler):
    """Tune hands a free worker to the oldest waiting trial, and kills the one that was starting
    for it. Where trials end faster than a worker starts, no further core or node is ever used.
    """

    def __init__(self, capacity: Capacity) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._capacity = capacity
        self._waiting: dict[Trial, float] = {}  # since when, oldest first
        self._controller: Any = None

    def on_trial_add(self, tune_controller: Any, trial: Trial) -> None:
        self._controller = tune_controller
        if trial not in self._waiting:
            self._enqueue(trial)

    def on_trial_error(self, tune_controller: Any, trial: Trial) -> None:
        if trial.status == Trial.ERROR:  # it is about to be retried, and is not yet filed as such
            self._enqueue(trial)

    def choose_trial_to_run(self, tune_controller: Any) -> Trial | None:
        self._waiting = {t: at for t, at in self._waiting.items() if t.status == Trial.PENDING}
        if not self._waiting:
            return None
        oldest, since = next(iter(self._waiting.items()))
        return (
            oldest if time.monotonic() - since > OVERDUE_SECONDS else next(reversed(self._waiting))
        )

    def release_workers(self) -> None:
        """An interrupted Tuner keeps them, and would starve the next sweep on this connection."""
        if self._controller:
            self._controller._tune_controller._actor_manager.cleanup()

    def _enqueue(self, trial: Trial) -> None:
        self._waiting[trial] = time.monotonic()
        selector = self._capacity.node_selector
        avoiding: Any = {"bundle_label_selector": [selector]} if selector else {}
        bundles: Any = [self._capacity.request.amounts]
        trial.update_resources(tune.PlacementGroupFactory(bundles, **avoiding))

    def __getstate__(self) -> dict[str, Any]:
        """Tune pickles its scheduler for a restore that we never use, and this one has a thread."""
        return {}
