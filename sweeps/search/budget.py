"""What ends a search before its last trial: its time, failures, or a full disk."""

import math
import time
from collections.abc import Collection
from contextlib import suppress
from typing import Literal

from sweeps.folder.sweep_folder import SweepFolder

EarlyEnd = Literal["max_time", "failures"]

FAILURES_IN_A_ROW = 3
FREE_START_SECONDS = 120  # the longest wait for the first worker that is not charged
SAVE_SECONDS = 10  # between saves of the time spent. A driver that is killed loses at most this


class Budget:
    """Counts a search's time and its failures in a row, and says when either should end it.

    The time is kept in the manifest, so it adds up over all the commands that work on the sweep.

    Args:
        folder: The sweep's folder.
        max_time: The most seconds, or None for no limit.
        failed_before: Trials that failed under an earlier command. They may fail again uncounted.
    """

    def __init__(
        self, folder: SweepFolder, max_time: float | None, failed_before: Collection[int] = ()
    ) -> None:
        self._folder, self._max_time, self._failed_before = folder, max_time, failed_before
        self._earlier_seconds: float = folder.read_manifest().get("seconds", 0.0)
        self._started: float | None = None
        self._saved_at = 0.0
        self._failures = 0
        self._has_failed = False
        self._compile_seconds = 0.0
        self._first_report: float = math.inf
        self._is_closed = False
        self.full_disk: str | None = None  # the error of a worker that found the disk full

    @property
    def seconds(self) -> float:
        """The time that has been charged so far. Waiting for a worker and compiling are free."""
        if self._started is None:
            return self._earlier_seconds
        elapsed = time.monotonic() - min(self._first_report, self._started + FREE_START_SECONDS)
        return self._earlier_seconds + max(0, elapsed - self._compile_seconds)

    @property
    def seconds_left(self) -> float | None:
        return self._max_time and max(0, self._max_time - self.seconds)

    @property
    def early_end(self) -> EarlyEnd | None:
        if self._has_failed:
            return "failures"
        return "max_time" if self.is_spent() else None

    def is_spent(self) -> bool:
        return self.seconds_left == 0

    def start(self) -> None:
        self._started = self._saved_at = time.monotonic()

    def hear_report(self, compile_seconds: float) -> None:
        """Note that a trial runs, and how long it has waited for the compiler, beside the rest."""
        self._first_report = min(self._first_report, time.monotonic())
        if not self._is_closed:
            self._compile_seconds = max(self._compile_seconds, compile_seconds)

    def close(self) -> None:
        """Refund nothing more, since a trial has been cut short for lack of time."""
        self._is_closed = True

    def tick(self) -> None:
        """Save the time spent so far, if that is due."""
        if time.monotonic() - self._saved_at >= SAVE_SECONDS:
            self._save()

    def stop(self) -> None:
        # What follows the end of the time, the scoring of the running trials, is free.
        most = max(self._max_time or math.inf, self._earlier_seconds)
        self._earlier_seconds, self._started = min(self.seconds, most), None
        self._save()

    def count_result(self) -> None:
        """Note that a trial has ended without failing, which breaks a run of failures."""
        self._failures = 0

    def count_failure(self, trial_id: int, slots: int) -> None:
        """Count a failed trial. Enough failures in a row end the search.

        Failures arrive sooner than results, so it takes at least as many as the `slots` in which
        trials run at once.
        """
        if trial_id not in self._failed_before:
            self._failures += 1
        if self._failures >= max(FAILURES_IN_A_ROW, slots):
            self._has_failed = True

    def _save(self) -> None:
        with suppress(OSError):  # the ledger warns of storage that is down
            self._folder.update_manifest({"seconds": self.seconds})
        self._saved_at = time.monotonic()
