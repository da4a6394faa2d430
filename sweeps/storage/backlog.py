"""The driver's writes, kept and tried again while the storage is down."""

import logging
import time
from collections.abc import Callable

from sweeps.storage.full_disk import is_full_disk

logger = logging.getLogger(__name__)

RETRY_SECONDS = 2.0
PATIENCE_SECONDS = 600.0  # the longest outage that a sweep waits out
FULL_DISK_SECONDS = 30.0  # shorter, since a full disk seldom clears by itself
LAST_ATTEMPTS = 3


class Backlog:
    """A queue of writes. Each is tried at once, and stays queued for as long as it fails."""

    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._writes: dict[object, Callable[[], None]] = {}
        self._down_since: float | None = None
        self._retry_at = 0.0

    def add(self, key: object, write: Callable[[], None]) -> None:
        """Queue a write and try it. It replaces any write that still waits under the same key."""
        self._writes[key] = write
        self.catch_up()

    def catch_up(self) -> bool:
        """Try the waiting writes, if a retry is due, and return whether none is left.

        Once an outage has lasted too long, this raises the storage's error.
        """
        if self._writes and time.monotonic() >= self._retry_at:
            try:
                self._write_all()
            except OSError as error:
                self._retry_at = time.monotonic() + RETRY_SECONDS
                logger.warning("The sweep folder can't be written to: %s", error)
                patience = FULL_DISK_SECONDS if is_full_disk(error) else PATIENCE_SECONDS
                if self._down_since is None:
                    self._down_since = time.monotonic()
                    self._warn(
                        f"the sweep folder can't be written to ({error}). No new trial starts "
                        f"until it can, and the sweep gives up in {patience:g} s."
                    )
                elif time.monotonic() - self._down_since > patience:
                    raise
        return not self._writes

    def finish(self) -> None:
        """Try the waiting writes a few last times, and raise the storage's error if they fail."""
        for attempts_left in reversed(range(LAST_ATTEMPTS)):
            try:
                self._write_all()
                return
            except OSError:
                if not attempts_left:
                    raise
                time.sleep(RETRY_SECONDS)

    def _write_all(self) -> None:
        for key, write in list(self._writes.items()):
            write()
            del self._writes[key]
        self._down_since = None
