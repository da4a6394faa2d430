"""The one writer to MLflow: a thread beside the driver, which never makes the sweep wait."""

import logging
import queue
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from sweeps.credentials import without_credentials
from sweeps.records import Curve, TrialRecord
from sweeps.tracking.content import Point, as_points, thinned
from sweeps.tracking.runs import SweepDescription, SweepRuns
from sweeps.tracking.store import Store

logger = logging.getLogger(__name__)

ROUND_SECONDS = 0.5
# Small trials make points faster than MLflow takes them. A round thins what is waiting to this many
# points in all, so a backlog costs detail and not delay.
POINTS_PER_ROUND = 100
MIN_POINTS_PER_TRIAL = 2
RETRY_SECONDS = 1.0
CLOSE_ATTEMPTS = 5
CONNECT_SECONDS = 30.0
CLOSE_SECONDS = 30.0  # without any progress


@dataclass
class _Stream:
    record: TrialRecord
    points: list[Point] = field(default_factory=list)
    sent: int = 0  # how many of the points have been through a round

    def add(self, record: TrialRecord, curve: Curve) -> None:
        self.record = record
        self.points += as_points(curve)


@dataclass(frozen=True)
class _Ending:
    status: str
    best: TrialRecord | None
    metrics: Mapping[str, float]
    front: Sequence[TrialRecord]


class Writer:
    def __init__(self, store: Store, sweep: SweepDescription, warn: Callable[[str], None]) -> None:
        self._store, self._sweep, self._warn = store, sweep, warn
        self.runs: SweepRuns | None = None
        self._inbox: queue.SimpleQueue[tuple[TrialRecord, Curve]] = queue.SimpleQueue()
        self._streams: dict[int, _Stream] = {}
        self._ending: _Ending | None = None
        self._has_warned = False
        self._is_complete = False
        self._last_progress = time.monotonic()
        self._tried, self._wake = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._work, name="mlflow-writer", daemon=True)
        self._thread.start()

    def wait_for_store(self) -> None:
        """A new database takes seconds to set up, and the first curves would be that late."""
        self._tried.wait(CONNECT_SECONDS)

    def update(self, record: TrialRecord, points: Curve) -> None:
        self._inbox.put((record, points))

    def close(
        self,
        status: str,
        best: TrialRecord | None,
        metrics: Mapping[str, float],
        front: Sequence[TrialRecord] = (),
    ) -> None:
        """Send what is left, and end the runs."""
        self._last_progress = time.monotonic()
        self._ending = _Ending(status, best, metrics, front)
        self._wake.set()
        while self._thread.is_alive() and time.monotonic() - self._last_progress < CLOSE_SECONDS:
            self._thread.join(0.1)
        if not self._is_complete:
            self._warn(
                f"MLflow at {self._store.public_uri} lacks some or all of this sweep. "
                "The sweep folder has everything."
            )

    def _work(self) -> None:
        last_attempts = CLOSE_ATTEMPTS
        while last_attempts and not self._is_complete:
            ending = self._ending
            try:
                self._send(ending)
            except Exception as error:  # whatever MLflow, its database or the network raises
                self._note_failure(error)
                self._tried.set()
                last_attempts -= ending is not None
                time.sleep(RETRY_SECONDS)
            else:
                self._tried.set()
                self._wake.wait(ROUND_SECONDS)

    def _send(self, ending: _Ending | None) -> None:
        runs = self.runs = self.runs or SweepRuns(self._store, self._sweep)
        while not self._inbox.empty():
            record, curve = self._inbox.get()
            self._streams.setdefault(record.trial_id, _Stream(record)).add(record, curve)
        quota = max(MIN_POINTS_PER_TRIAL, POINTS_PER_ROUND // max(1, len(self._streams)))
        for trial_id, stream in list(self._streams.items()):
            record = stream.record
            points = thinned(stream.points[stream.sent :], quota)
            if record.status == "finished":
                points += [
                    p for p in stream.points if p["epoch"] == record.peak_epoch and p not in points
                ]
            runs.log_points(record, points)
            stream.sent = len(stream.points)
            if record.status != "unfinished" or ending:
                runs.end_trial(record)
                del self._streams[trial_id]
            self._last_progress = time.monotonic()
        if ending:
            runs.mark_front(ending.front)
            runs.end_sweep(ending.status, ending.best, ending.metrics)
            self._is_complete = True

    def _note_failure(self, error: Exception) -> None:
        cause = without_credentials(f"{type(error).__name__}: {error}")
        logger.warning("MLflow: %s", cause)
        if not self._has_warned:
            self._has_warned = True
            self._warn(
                f"MLflow at {self._store.public_uri} can't be written to "
                f"({cause.splitlines()[0][:200]}). The sweep goes on, and keeps trying."
            )
