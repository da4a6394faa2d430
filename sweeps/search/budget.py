"""What ends a search before its last trial: its time, failures, or a full disk."""

import time
from collections.abc import Collection
from contextlib import suppress
from typing import Literal

from sweeps.folder.sweep_folder import SweepFolder

EarlyEnd = Literal["max_time", "failures"]

FAILURES_IN_A_ROW = 3
NOTE_SECONDS = 10  # so much of the time spent is forgotten if the driver is killed


class Budget:
    """The search's time adds up over all the commands that worked on it."""

    def __init__(
        self, folder: SweepFolder, max_time: float | None, failed_before: Collection[int] = ()
    ) -> None:
        self._folder, self._max_time, self._failed_before = folder, max_time, failed_before
        self._earlier: float = folder.read_manifest().get("seconds", 0.0)
        self._started: float | None = None
        self._noted_at = 0.0
        self._failures = 0
        self._has_failed = False
        self.full_disk: str | None = None  # a worker's error

    @property
    def seconds(self) -> float:
        return self._earlier + (0 if self._started is None else time.monotonic() - self._started)

    @property
    def early_end(self) -> EarlyEnd | None:
        if self._has_failed:
            return "failures"
        return "max_time" if self._max_time and self.seconds >= self._max_time else None

    def start(self) -> None:
        self._started = self._noted_at = time.monotonic()

    def tick(self) -> None:
        if time.monotonic() - self._noted_at >= NOTE_SECONDS:
            self._note()

    def stop(self) -> None:
        self._earlier, self._started = self.seconds, None
        self._note()

    def count_result(self) -> None:
        self._failures = 0

    def count_failure(self, trial_id: int, slots: int) -> None:
        """Failures come sooner than results, so a wide sweep has to see more of them."""
        self._failures += trial_id not in self._failed_before
        self._has_failed |= self._failures >= max(FAILURES_IN_A_ROW, slots)

    def _note(self) -> None:
        with suppress(OSError):  # the ledger warns of storage that is down
            self._folder.update_manifest({"seconds": self.seconds})
        self._noted_at = time.monotonic()
