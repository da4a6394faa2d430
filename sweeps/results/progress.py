"""Progress on standard error: a live display in a terminal, and plain lines in a log."""

import time
from contextlib import suppress
from types import TracebackType
from typing import Self

from rich.console import Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from rbm_core.errors import InputError
from sweeps.console.display import (
    CLUSTER_LINE,
    FOLDER_LINE,
    command_line,
    duration_text,
    likelihood_text,
    plain_console,
    printable,
    rerun_text,
    score_text,
    short_path,
)
from sweeps.folder.mlflow_store import Store
from sweeps.folder.ranking import best_of
from sweeps.folder.records import Curve, TrialRecord
from sweeps.folder.sweep_folder import SweepFolder
from sweeps.planning.plan import Plan
from sweeps.system.credentials import without_evident_secrets

MAX_RUNNING_LINES = 8
LOG_LINE_SECONDS = 30


class Progress:
    def __init__(
        self,
        plan: Plan,
        folder: SweepFolder,
        store: Store | None = None,
        address: str | None = None,
    ) -> None:
        self._plan, self._folder, self._store, self._address = plan, folder, store, address
        self._total = "" if plan.trials is None else f"/{plan.trials}"
        self._console = plain_console(stderr=True)
        self._started = self._last_line = time.monotonic()
        self._activity = "starting"
        self._pace_from: tuple[float, int] | None = None  # the first report, and the count then
        self._seconds_before: float = folder.read_manifest().get("seconds", 0)
        self._running: dict[int, str] = {}
        self._ended: dict[int, TrialRecord] = {}
        self._live = Live(console=self._console, transient=True, get_renderable=self._render)

    def __enter__(self) -> Self:
        plan, data = self._plan, self._plan.data.dataset
        rows = f"{len(data.train.values):,} training"
        rows += f" and {len(data.valid.values):,} validation" if data.valid else ""
        classes = f", {len(plan.data.classes)} classes" if plan.data.classes else ", no labels"
        low, high = data.coding.range
        self.say(
            f"{plan.name}: {rows} rows, {data.coding.units} units in {low:g}..{high:g}{classes}"
        )
        for note in plan.notes:
            self.say(note)
        for warning in plan.warnings:
            self.warn(warning)
        self.say(f"{FOLDER_LINE}{short_path(self._folder.path)}")
        if self._store and not self._store.is_default:
            self.say(f"MLflow: {self._store.public_uri}")
        if self._console.is_terminal:
            self._live.start()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        with suppress(OSError):
            self._live.stop()
        is_refusal = isinstance(error, InputError) and not isinstance(error, OSError)
        if error is not None and not is_refusal:
            joining = ("--address", self._address) if self._address else ()
            command = command_line("resume", self._folder.path, *joining)
            self.say(
                f"The sweep stopped, with {len(self._ended)} trials ended. To go on: {command}"
            )

    def take_up(self, records: list[TrialRecord]) -> None:
        self._ended = {record.trial_id: record for record in records if record.has_ended}
        waiting = len(records) - len(self._ended)
        self.say(
            f"Resuming with {len(self._ended)}{self._total} trials ended, and {waiting} begun."
        )

    def announce(self, activity: str, records: list[TrialRecord]) -> None:
        self._activity = activity.lower()
        self.say(f"{activity}: trial {', '.join(str(record.trial_id) for record in records)}")

    def show_activity(self, activity: str) -> None:
        self._activity = activity
        self._running.clear()

    def tell_of_cluster(self, news: str) -> None:
        self.say(f"{CLUSTER_LINE}{news}")

    def warn(self, message: str) -> None:
        self.say(f"Warning: {message}")

    def update(self, record: TrialRecord, points: Curve) -> None:
        earlier = self._ended.get(record.trial_id)
        if record.is_rerun and not (earlier and earlier.is_rerun):
            self._ended[record.trial_id] = record
            scores = rerun_text(record, self._plan.objectives)
            self.say(f"trial {record.trial_id}, on fresh seeds: {scores}")
            return
        if record.is_rechecked:
            self._ended[record.trial_id] = record
            doubt = ", and the estimators disagree" if record.estimators_disagree else ""
            score = score_text(record, "log_likelihood")
            self.say(f"trial {record.trial_id}, rechecked: {score}{doubt}")
            return
        self._activity = ""
        if self._pace_from is None:
            self._pace_from = time.monotonic(), len(self._ended)
        if record.status != "unfinished":
            self._running.pop(record.trial_id, None)
            self._ended[record.trial_id] = record
            count = f"[{len(self._ended)}{self._total}]"
            self.say(
                f"{count} trial {record.trial_id}: {self._outcome(record)}{self._standing('; ')}"
            )
        elif points["epoch"]:
            line = f"trial {record.trial_id}: epoch {record.last_epoch}"
            if "log_xi" in points:
                line += f", log ξ {points['log_xi'][-1]:.2f}"
            likelihood = likelihood_text(points["log_likelihood"][-1], record.curve_method)
            self._running[record.trial_id] = line = f"{line}, log-likelihood {likelihood}"
            is_due = time.monotonic() - self._last_line > LOG_LINE_SECONDS
            if is_due and not self._console.is_terminal:
                self.say(line)

    def _standing(self, lead: str) -> str:
        """The best so far, and the time left."""
        ended, objectives, parts = list(self._ended.values()), self._plan.objectives, []
        if best := best_of(ended, objectives):
            parts.append(f"best {score_text(best, objectives[0])} (trial {best.trial_id})")
        if seconds := self._seconds_left(len(ended)):
            parts.append(f"about {duration_text(seconds)} left")
        return lead + ", ".join(parts) if parts else ""

    def _seconds_left(self, ended: int) -> float | None:
        """Of the search, at its pace so far. A running trial counts as half done."""
        if self._pace_from is None or self._activity or ended == self._plan.trials:
            return None
        (since, before), plan, guesses = self._pace_from, self._plan, []
        elapsed, halves = time.monotonic() - since, len(self._running) / 2
        if plan.trials and ended > before:
            guesses.append(elapsed * (plan.trials - ended - halves) / (ended - before + halves))
        if max_time := plan.config.search.max_time:
            guesses.append(max_time - self._seconds_before - (time.monotonic() - self._started))
        return max(1, min(guesses)) if guesses else None

    def _outcome(self, record: TrialRecord) -> str:
        if record.status == "failed":
            return f"failed: {record.error}"
        if record.status == "diverged":
            return f"diverged by epoch {record.last_epoch}"
        scores = (f"{name} {score_text(record, name)}" for name in self._plan.objectives)
        return (
            f"{' and '.join(scores)} at epoch {record.peak_epoch}, "
            f"{record.stop_reason} at {record.last_epoch}"
        )

    def say(self, line: str) -> None:
        self._last_line = time.monotonic()
        with suppress(OSError):  # a terminal that has gone must not cost the sweep
            self._console.print(printable(without_evident_secrets(line)))

    def _render(self) -> RenderableType:
        # This runs in the display's own thread, so it works on copies.
        ended, running = list(self._ended.values()), list(self._running.values())
        status = f"{len(ended)}{self._total} trials, {time.monotonic() - self._started:.0f} s"
        status += self._standing(", ")
        if self._activity:
            status += f", {self._activity}"
        headline = Table.grid(padding=(0, 1))
        headline.add_row(ProgressBar(self._plan.trials, len(ended), width=24), status)
        return Group(headline, *(f"  {line}" for line in running[:MAX_RUNNING_LINES]))
