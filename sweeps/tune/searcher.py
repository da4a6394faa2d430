"""Optuna behind Tune's Searcher interface.

The stock OptunaSearch tells Optuna a trial's last result, leaves a NaN running for ever, and hides
failures from TPE. This one tells it the score at the peak, and issues unfinished trials first.
"""

import time
from collections.abc import Callable, Collection
from typing import Any

from ray.tune.search import Searcher

from sweeps.cluster.capacity import Capacity
from sweeps.planning.plan import Plan
from sweeps.search.ledger import Ledger
from sweeps.search.study import Study

JOURNAL_SECONDS = 5


class PeakSearcher(Searcher):
    """Hands out the ledger's unfinished trials, and then those that Optuna proposes.

    Args:
        plan: What to search.
        ledger: The trials so far, from which the study is rebuilt. New proposals are added to it.
        capacity: Limits the trials that are handed out at once.
        only: The numbers of trials to hand out first, in place of the unfinished ones.
        is_out_of_time: Whether to hand out no more trials.
    """

    def __init__(
        self,
        plan: Plan,
        ledger: Ledger,
        capacity: Capacity,
        only: Collection[int] | None = None,
        is_out_of_time: Callable[[], bool] = lambda: False,
    ) -> None:
        super().__init__()
        self._is_out_of_time = is_out_of_time
        self._ledger, self._capacity, self._study = ledger, capacity, Study(plan)
        for number in range(max(ledger.records, default=-1) + 1):
            if record := ledger.records.get(number):
                self._study.recall(record)
            else:  # its record was lost
                ledger.propose(self._study.propose(number))
        self._waiting = sorted(
            only or (n for n, record in ledger.records.items() if not record.has_ended)
        )
        self._running: dict[str, int] = {}  # Tune's ids to our numbers
        self._saved_revision, self._saved_at = 0, -float("inf")

    def suggest(self, trial_id: str) -> dict[str, Any] | None:
        """Return the next trial's config, or None while no slot is free or the storage is down.

        Proposing as late as possible lets each proposal learn from the most results.
        """
        ledger = self._ledger
        if not ledger.catch_up() or len(self._running) >= self._capacity.slots:
            return None
        if self._is_out_of_time():
            return None
        if self._waiting:
            record = ledger.records[self._waiting.pop(0)].afresh()
        else:
            record = self._study.propose(len(ledger.records))
            ledger.propose(record)
        self._running[trial_id] = record.trial_id
        return {"record": record.to_json()}

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        self._capacity.work -= 1
        self._tell_if_ended(self._running.pop(trial_id))

    def tick(self) -> None:
        """Save Optuna's journal, if that is due."""
        if time.monotonic() - self._saved_at >= JOURNAL_SECONDS:
            self._save_journal()

    def close(self) -> None:
        """Save the journal, with no Optuna trial left RUNNING after an interruption."""
        for number in self._running.values():
            self._tell_if_ended(number)
        self._study.fail_running()
        self._save_journal()

    def _tell_if_ended(self, number: int) -> None:
        record = self._ledger.records[number]
        if record.has_ended:
            self._study.tell(record)

    def _save_journal(self) -> None:
        if self._study.revision != self._saved_revision:
            self._ledger.keep(self._ledger.folder.study, self._study.as_journal())
            self._saved_revision, self._saved_at = self._study.revision, time.monotonic()

    def __getstate__(self) -> dict[str, Any]:
        """Tune pickles its searcher for a restore that we never use, and a ledger has threads."""
        return {}

    def save(self, checkpoint_path: str) -> None:
        """Save nothing in Tune's snapshots, since the sweep folder holds the history."""
