"""Streaming a running sweep to MLflow, from a thread of the driver, so that trials never wait.

The thread works in rounds: each sends what has arrived since the last. After a failure it reads the
store afresh, and sends whatever is missing.
"""

import logging
import queue
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Protocol

from rbm_core.errors import InputError
from sweeps.console.display import command_line
from sweeps.folder.mlflow_store import Store
from sweeps.folder.records import Curve, TrialRecord
from sweeps.folder.sweep_folder import Ending, SweepFolder
from sweeps.system.credentials import without_credentials
from sweeps.tracking import content
from sweeps.tracking.content import Point, SweepDescription, SweepStanding
from sweeps.tracking.runs import SweepRuns

logger = logging.getLogger(__name__)

ROUND_SECONDS = 0.5
# Small trials make points faster than MLflow takes them. A round thins what is waiting to this many
# points in all, so a backlog costs detail and not delay.
POINTS_PER_ROUND = 100
MIN_POINTS_PER_TRIAL = 2
RETRY_SECONDS = 1.0
# A server is reported as slow when one trial's update takes this long, so many times in a row.
SLOW_SECONDS, SLOW_IN_A_ROW = 3.0, 2
SET_UP_SECONDS = 30.0  # the longest wait for a new database
# When the sweep ends, the writer gets this many attempts and this long to send the rest.
CLOSE_ATTEMPTS = 5
CLOSE_SECONDS, INTERRUPTED_SECONDS = 45.0, 20.0


class Messages(Protocol):
    """Where the writer speaks to the user. `Progress` is one."""

    def say(self, line: str) -> None: ...

    def warn(self, message: str) -> None: ...


@dataclass
class _Stream:
    """The curve of a trial whose run has not been ended yet."""

    points: list[Point] = field(default_factory=list)
    sent: int = 0  # how many of the points have been through a round
    is_late: bool = False  # after a failure, which allows it more points in the next round


class Writer:
    """Logs one sweep. Its thread starts at once, and runs until `close` or `abandon`.

    Args:
        store: The MLflow store.
        folder: The sweep's folder.
        earlier: The trials that a resumed sweep already has.
        messages: Gets one warning if the store fails or is slow.
    """

    def __init__(
        self, store: Store, folder: SweepFolder, earlier: Sequence[TrialRecord], messages: Messages
    ) -> None:
        self._store, self._folder, self._messages = store, folder, messages
        self._sweep = SweepDescription.of(folder)
        self._runs: SweepRuns | None = None
        self._inbox: queue.SimpleQueue[tuple[TrialRecord, Curve]] = queue.SimpleQueue()
        self._records = {record.trial_id: record for record in earlier}
        self._streams: dict[int, _Stream] = {}
        self._to_catch_up: list[int] = []  # ended trials that the store may lack
        self._ending: Ending | None = None
        self._slow_in_a_row = 0
        self._has_warned = self._is_complete = self._is_abandoned = False
        self._has_tried_store, self._wake = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._work, name="mlflow-writer", daemon=True)
        self._thread.start()

    def wait_for_store(self) -> None:
        """Wait until a local database is set up, so that the first curves are not seconds late."""
        if self._store.file:
            self._has_tried_store.wait(SET_UP_SECONDS)

    def update(self, record: TrialRecord, points: Curve) -> None:
        """Queue a trial's latest record and its new points. This never blocks."""
        self._inbox.put((record, points))

    def close(self, ending: Ending) -> None:
        """Send what is left, and end the runs. Call this once the folder is up to date."""
        self._ending = ending
        self._wake.set()
        self._thread.join(INTERRUPTED_SECONDS if ending == "interrupted" else CLOSE_SECONDS)
        self._is_abandoned = True
        if not self._is_complete:
            tell = self._messages.say if self._has_warned else self._messages.warn
            self._has_warned = True
            tell(
                f"MLflow at {self._store.public_uri} lacks some or all of this sweep. The sweep "
                f"folder has everything. To catch up: {command_line('sync', self._folder.path)}"
            )

    def abandon(self) -> None:
        """Stop without sending what is left."""
        self._is_abandoned = True

    def _work(self) -> None:
        attempts_left = CLOSE_ATTEMPTS
        while attempts_left and not self._is_complete and not self._is_abandoned:
            ending = self._ending
            try:
                self._send_round(ending)
            except Exception as error:  # whatever MLflow, its database or the network raises
                self._note_failure(error)
                self._has_tried_store.set()
                if ending:  # while the sweep runs, there is no limit
                    attempts_left -= 1
                time.sleep(RETRY_SECONDS)
            else:
                self._wake.wait(ROUND_SECONDS)

    def _send_round(self, ending: Ending | None) -> None:
        while not self._inbox.empty():
            record, curve = self._inbox.get()
            self._records[record.trial_id] = record
            self._streams.setdefault(record.trial_id, _Stream()).points += content.as_points(curve)
        runs = self._runs or self._connect()
        self._has_tried_store.set()
        quota = max(MIN_POINTS_PER_TRIAL, POINTS_PER_ROUND // max(1, len(self._streams)))
        for trial_id in list(self._streams):
            with self._watching_pace(runs):
                self._send_stream(runs, trial_id, quota, is_last=ending is not None)
        if ending:
            self._finish(runs, ending)
        deadline = time.monotonic() + ROUND_SECONDS
        while self._to_catch_up and not ending and time.monotonic() < deadline:
            self._catch_up(runs, self._records[self._to_catch_up[-1]], None)
            self._to_catch_up.pop()

    def _connect(self) -> SweepRuns:
        runs = SweepRuns(self._store, self._folder, self._sweep)
        runs.record_ids()
        if self._ending is None:
            runs.begin_sweep()
        ended = (number for number, record in self._records.items() if record.has_ended)
        self._runs, self._to_catch_up = runs, [n for n in ended if n not in self._streams]
        return runs

    def _send_stream(self, runs: SweepRuns, trial_id: int, quota: int, is_last: bool) -> None:
        record, stream = self._records[trial_id], self._streams[trial_id]
        if stream.is_late:
            quota = max(quota, content.CATCH_UP_POINTS)
        points = content.thinned(stream.points[stream.sent :], quota)
        if record.has_ended and not stream.points:
            # This is the result of a recheck, and the store may not have the trial's curve yet.
            self._catch_up(runs, record, None)
        else:
            runs.log_points(record, content.with_peak(points, stream.points, record))
        stream.sent, stream.is_late = len(stream.points), False
        if record.has_ended or is_last:
            runs.end_trial(record)
            del self._streams[trial_id]

    def _finish(self, runs: SweepRuns, ending: Ending) -> None:
        records = sorted(self._records.values(), key=lambda record: record.trial_id)
        standing = SweepStanding.of(self._folder, records, ending)
        runs.artifact_error = None  # any upload that failed earlier is tried again here
        runs.sweep = SweepDescription.of(self._folder)  # a caveat may have been added
        for record in records:
            with self._watching_pace(runs):
                self._catch_up(runs, record, record.trial_id in standing.front)
        runs.end_sweep(standing)
        if runs.artifact_error:
            raise runs.artifact_error
        self._is_complete = True

    def _catch_up(self, runs: SweepRuns, record: TrialRecord, is_on_front: bool | None) -> None:
        with suppress(InputError):  # a damaged curve must not hold the other trials back
            runs.catch_up(record, is_on_front)

    @contextmanager
    def _watching_pace(self, runs: SweepRuns) -> Iterator[None]:
        """Time one trial's update, and warn if a server keeps being slow."""
        if self._is_abandoned:
            raise TimeoutError("the sweep has ended")
        started, writes = time.monotonic(), runs.writes
        yield
        if time.monotonic() - started > SLOW_SECONDS:
            self._slow_in_a_row += 1
        elif runs.writes > writes:  # an update that wrote nothing says nothing of the pace
            self._slow_in_a_row = 0
        if self._slow_in_a_row >= SLOW_IN_A_ROW and not self._store.file:
            self._warn_once("is slow, and lags behind. The sweep goes on at its own pace.")

    def _note_failure(self, error: Exception) -> None:
        self._runs = None  # a failed call may still have had its effect, so read the store again
        for stream in self._streams.values():
            stream.sent, stream.is_late = 0, True
        cause = without_credentials(f"{type(error).__name__}: {error}")
        logger.warning("MLflow: %s", cause)
        self._warn_once(
            f"can't be written to ({cause.splitlines()[0][:200]}). "
            "The sweep goes on, and keeps trying."
        )

    def _warn_once(self, fault: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            self._messages.warn(f"MLflow at {self._store.public_uri} {fault}")
