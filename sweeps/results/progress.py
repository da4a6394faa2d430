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
from sweeps.planning.outline import outline
from sweeps.planning.plan import Plan
from sweeps.search.budget import Budget
from sweeps.system.credentials import without_evident_secrets

MAX_RUNNING_LINES = 8
LOG_LINE_SECONDS = 30


class Progress:
    """Shows a running sweep. Entering it describes the data and names the sweep folder.

    Args:
        plan: The sweep that is about to run.
        folder: Its folder.
        store: Its MLflow store, which is named unless it is the default.
        address: The Ray cluster that it joins, for the command that resumes it.
    """

    def __init__(
        self,
        plan: Plan,
        folder: SweepFolder,
        store: Store | None = None,
        address: str | None = None,
    ) -> None:
        self._plan, self._folder, self._store, self._address = plan, folder, store, address
        self._total = "" if plan.trials is None or plan.has_default_budget else f"/{plan.trials}"
        self._console = plain_console(stderr=True)
        self._started = self._last_line = time.monotonic()
        self._activity = "starting"
        # When the first report came, and how many trials had ended by then.
        self._first_report: tuple[float, int] | None = None
        self._budget: Budget | None = None
        self._has_announced_compiling = False
        self._running: dict[int, str] = {}  # the status line of each running trial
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
        if not plan.is_single:
            for line in outline(plan):
                self.say(line)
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
        # Resuming doesn't help after bad input, unless that was a failure of the storage.
        is_refusal = isinstance(error, InputError) and not isinstance(error, OSError)
        if error is not None and not is_refusal:
            joining = ("--address", self._address) if self._address else ()
            command = command_line("resume", self._folder.path, *joining)
            self.say(f"The sweep stopped after {len(self._ended)} trials. To go on: {command}")

    def take_up(self, records: list[TrialRecord]) -> None:
        """Count the trials that a resumed sweep already has, and say how many there are."""
        self._ended = {record.trial_id: record for record in records if record.has_ended}
        unfinished = len(records) - len(self._ended)
        self.say(
            f"Resuming: {len(self._ended)}{self._total} trials have ended, "
            f"and {unfinished} were left unfinished."
        )

    def announce(self, activity: str, records: list[TrialRecord]) -> None:
        """Say that a step after the search, such as a recheck, begins on these trials."""
        self._activity = activity.lower()
        self.say(f"{activity}: trial {', '.join(str(record.trial_id) for record in records)}")

    def follow(self, budget: Budget) -> None:
        """Take the time that is left from this budget."""
        self._budget = budget

    def announce_compiling(self) -> None:
        if not self._has_announced_compiling:
            self._has_announced_compiling = True
            self.say(
                "Compiling the kernels for this machine, which is done once and takes about half "
                "a minute. It doesn't count towards search.max_time."
            )

    def show_activity(self, activity: str) -> None:
        """Name what the driver is doing in the live display, in place of the running trials."""
        self._activity = activity
        self._running.clear()

    def tell_of_cluster(self, news: str) -> None:
        self.say(f"{CLUSTER_LINE}{news}")

    def warn(self, message: str) -> None:
        self.say(f"Warning: {message}")

    def update(self, record: TrialRecord, points: Curve) -> None:
        """Show a trial's new points, its end, or the result of its rerun or recheck."""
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
        if self._first_report is None:
            self._first_report = time.monotonic(), len(self._ended)
        if record.has_ended or record.is_scored:
            self._running.pop(record.trial_id, None)
            self._ended[record.trial_id] = record
            # `jobs list` reads the count from the start of this line.
            line = f"[{len(self._ended)}{self._total}] trial {record.trial_id}: "
            self.say(line + self._outcome(record) + self._best_and_time_left("; "))
        elif points["epoch"]:
            line = f"trial {record.trial_id}: epoch {record.last_epoch}"
            if "log_xi" in points:
                line += f", log ξ {points['log_xi'][-1]:.2f}"
            value, error = (points[f"log_likelihood{part}"][-1] for part in ("", "_stderr"))
            line += f", log-likelihood {likelihood_text(value, record.curve_method, error)}"
            self._running[record.trial_id] = line
            is_due = time.monotonic() - self._last_line > LOG_LINE_SECONDS
            if is_due and not self._console.is_terminal:
                self.say(line)

    def _best_and_time_left(self, separator: str) -> str:
        ended, objectives, parts = list(self._ended.values()), self._plan.objectives, []
        if best := best_of(ended, objectives):
            parts.append(f"best {score_text(best, objectives[0])} (trial {best.trial_id})")
        if seconds := self._seconds_left(len(ended)):
            parts.append(f"about {duration_text(seconds)} left")
        return separator + ", ".join(parts) if parts else ""

    def _seconds_left(self, ended: int) -> float | None:
        """Estimate the search's time left from its pace so far, and from its time limit."""
        plan = self._plan
        if self._first_report is None or self._activity or ended == plan.trials:
            return None
        now, estimates = time.monotonic(), []
        first_time, ended_at_first = self._first_report
        if plan.trials and ended > ended_at_first:
            done = ended + len(self._running) / 2  # a running trial counts as half done
            estimates.append((now - first_time) * (plan.trials - done) / (done - ended_at_first))
        if self._budget and (seconds := self._budget.seconds_left) is not None:
            estimates.append(seconds)
        return max(1, min(estimates)) if estimates else None

    def _outcome(self, record: TrialRecord) -> str:
        if record.status == "failed":
            return f"failed: {record.error}"
        if record.status == "diverged":
            return f"diverged by epoch {record.last_epoch}"
        if record.status == "pruned":
            return f"pruned at epoch {record.last_epoch}, since it could not catch up"
        scores = (f"{name} {score_text(record, name)}" for name in self._plan.objectives)
        return (
            f"{' and '.join(scores)} at epoch {record.peak_epoch}, "
            f"{record.stop_reason} at {record.last_epoch}"
        )

    def say(self, line: str) -> None:
        self._last_line = time.monotonic()
        with suppress(OSError):  # a closed terminal must not end the sweep
            self._console.print(printable(without_evident_secrets(line)))

    def _render(self) -> RenderableType:
        # This runs in the display's own thread, so it works on copies.
        ended, running = list(self._ended.values()), list(self._running.values())
        status = f"{len(ended)}{self._total} trials, {time.monotonic() - self._started:.0f} s"
        status += self._best_and_time_left(", ")
        if self._activity:
            status += f", {self._activity}"
        headline = Table.grid(padding=(0, 1))
        headline.add_row(ProgressBar(self._plan.trials, len(ended), width=24), status)
        return Group(headline, *(f"  {line}" for line in running[:MAX_RUNNING_LINES]))
