"""One sweep's MLflow runs. It learns what the store has, and sends only what differs.

So after a failure or a restart, a new `SweepRuns` goes on without adding anything twice.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count, starmap

from mlflow import MlflowClient, entities
from mlflow.entities import LifecycleStage, Metric, Param, RunTag
from mlflow.exceptions import MlflowException

from sweeps.folder import SweepFolder
from sweeps.records import POSITION_COLUMNS, TrialRecord
from sweeps.tracking import content
from sweeps.tracking.content import Outcome, Point, SweepDescription
from sweeps.tracking.new_database import ensure_database
from sweeps.tracking.store import Store, artifacts_beside

METRICS_PER_CALL = 900  # MLflow takes 1,000 entries of all kinds


@dataclass
class Run:
    """As the store has it."""

    id: str
    started_ms: int
    status: str
    params: dict[str, str]
    tags: dict[str, str]
    metrics: dict[str, float]
    steps: set[int] | None = None  # of its curve, once they are known

    @classmethod
    def of(cls, run: entities.Run) -> "Run":
        data, info = run.data, run.info
        own = dict(data.params), dict(data.tags), dict(data.metrics)
        return cls(info.run_id, info.start_time, info.status, *own)


@dataclass(frozen=True)
class Wanted:
    status: str
    tags: Mapping[str, str]
    params: Mapping[str, str] = field(default_factory=dict)
    metrics: Mapping[str, float] = field(default_factory=dict)
    is_final: bool = False  # so that what else it says of the outcome is taken back

    def changes(self, run: Run) -> tuple[dict[str, float], dict[str, str], list[str]]:
        """The metrics and the tags to set, and the tags to remove."""
        metrics = {name: v for name, v in self.metrics.items() if run.metrics.get(name) != v}
        tags = {name: value for name, value in self.tags.items() if run.tags.get(name) != value}
        if not self.is_final:
            return metrics, tags, []
        # No metric can be removed, and a stale one would be a wrong number.
        for name in filter(
            content.OUTCOME_METRICS.fullmatch, run.metrics.keys() - self.metrics.keys()
        ):
            if not math.isnan(run.metrics[name]):
                metrics[name] = math.nan
        stale = filter(content.OUTCOME_TAGS.fullmatch, run.tags.keys() - self.tags.keys())
        return metrics, tags, list(stale)


class SweepRuns:
    def __init__(self, store: Store, sweep: SweepDescription) -> None:
        self._sweep, self.writes = sweep, 0
        if store.file:
            ensure_database(store.file)
        self._client = MlflowClient(store.uri)
        self.experiment_id = self._earlier_experiment() or self._experiment(store)
        found = {run.tags.get("trial_id", ""): run for run in self._search()}
        name = f"{sweep.name}-{sweep.sweep_id}"
        self.parent = found.pop("") if "" in found else self._create(name, {"kind": "sweep"})
        self._children = {int(number): run for number, run in found.items()}

    def begin_sweep(self) -> None:
        self._bring(self.parent, Wanted("RUNNING", self._parent_tags(), self._sweep.params))

    def log_points(self, record: TrialRecord, points: Sequence[Point]) -> None:
        run = self._child(record)
        if not record.has_ended:
            self._bring(run, self._wanted(record, "RUNNING"))
        if points and run.steps is None:
            history = self._client.get_metric_history(run.id, "log_likelihood")
            run.steps = {metric.step for metric in history}
        known = run.steps if run.steps is not None else set()
        new = [point for point in points if int(point["epoch"]) not in known]
        # Whole points, so that one metric's steps tell of all the others'.
        size = METRICS_PER_CALL // max(map(len, new), default=1)
        for start in range(0, len(new), size):
            metrics = [
                Metric(name, value, run.started_ms + round(1000 * p["seconds"]), int(p["epoch"]))
                for p in new[start : start + size]
                for name, value in content.finite(p).items()
                if name not in POSITION_COLUMNS
            ]
            self._client.log_batch(run.id, metrics, synchronous=True)
            known.update(metric.step for metric in metrics)
            self.writes += 1

    def end_trial(self, record: TrialRecord, is_on_front: bool | None = None) -> None:
        self._bring(self._child(record), self._at_its_end(record, is_on_front))

    def catch_up(self, folder: SweepFolder, record: TrialRecord, is_on_front: bool | None) -> None:
        """A trial that nothing is running, with its curve from the folder."""
        run = self._children.get(record.trial_id)
        # A trial's points are always sent before its end.
        has_ended = run and run.status == content.RUN_STATUS[record.status]
        if not (run and has_ended and record.last_epoch in (None, run.metrics.get("last_epoch"))):
            points = content.stored_points(folder, record)
            chosen = content.thinned(points, content.CATCH_UP_POINTS)
            self.log_points(record, content.with_peak(chosen, points, record))
        self.end_trial(record, is_on_front)

    def end_sweep(self, outcome: Outcome) -> None:
        tags = self._parent_tags() | {"sweep_ending": outcome.ending}
        if best := outcome.best:
            tags |= content.best_tags(best, self._child(best).id)
        wanted = Wanted(outcome.status, tags, self._sweep.params, outcome.metrics, is_final=True)
        self._bring(self.parent, wanted)

    def _parent_tags(self) -> dict[str, str]:
        return {**self._sweep.tags, **self._sweep.own_tags}

    def _wanted(self, record: TrialRecord, status: str) -> Wanted:
        tags = {**self._sweep.tags, "mlflow.parentRunId": self.parent.id}
        return Wanted(
            status,
            tags | content.outcome_tags(record),
            content.flatten(record.settings | {"seed": record.seed}),
            content.finite(record.settings),  # params are text, and these sort and plot
            is_final=True,
        )

    def _at_its_end(self, record: TrialRecord, is_on_front: bool | None) -> Wanted:
        """None leaves the mark of the front as it is."""
        begun = self._wanted(record, content.RUN_STATUS[record.status])
        if is_on_front is None:
            is_on_front = "trial_pareto" in self._child(record).tags
        tags = {**begun.tags, **({"trial_pareto": "true"} if is_on_front else {})}
        metrics = {**begun.metrics, **content.peak_metrics(record)}
        return Wanted(begun.status, tags, begun.params, metrics, is_final=True)

    def _child(self, record: TrialRecord) -> Run:
        run = self._children.get(record.trial_id)
        params = self._wanted(record, "RUNNING").params
        if run and any(run.params.get(name, value) != value for name, value in params.items()):
            self._client.delete_run(run.id)  # its record was lost, and another trial has its number
            run = None
        if run is None:
            identity = {"kind": "trial", "trial_id": str(record.trial_id)}
            tags = {**self._wanted(record, "RUNNING").tags, **identity}
            run = self._children[record.trial_id] = self._create(f"trial-{record.trial_id}", tags)
        return run

    def _bring(self, run: Run, wanted: Wanted) -> None:
        metrics, tags, stale_tags = wanted.changes(run)
        params = {name: value for name, value in wanted.params.items() if name not in run.params}
        entries = [
            Metric(n, v, run.started_ms, self._next_step(run, n)) for n, v in metrics.items()
        ]
        if entries or params or tags:
            as_params, as_tags = starmap(Param, params.items()), starmap(RunTag, tags.items())
            self._client.log_batch(run.id, entries, [*as_params], [*as_tags], synchronous=True)
        run.metrics |= metrics
        run.params |= params
        run.tags |= tags
        for name in stale_tags:
            self._client.delete_tag(run.id, name)
            del run.tags[name]
        self.writes += bool(metrics or params or tags or stale_tags or run.status != wanted.status)
        if run.status != wanted.status:
            if wanted.status == "RUNNING":
                self._client.update_run(run.id, wanted.status)
            else:
                self._client.set_terminated(run.id, wanted.status)
            run.status = wanted.status

    def _next_step(self, run: Run, name: str) -> int:
        """MLflow shows the value with the highest step."""
        history = self._client.get_metric_history(run.id, name) if name in run.metrics else []
        return max((metric.step + 1 for metric in history), default=0)

    def _create(self, name: str, tags: Mapping[str, str]) -> Run:
        tags = {**self._sweep.tags, **tags, "sweep_id": self._sweep.sweep_id}
        run = Run.of(self._client.create_run(self.experiment_id, tags=tags, run_name=name))
        run.steps = set()
        self.writes += 1
        return run

    def _search(self) -> Iterator[Run]:
        query, page = f"tags.sweep_id = '{self._sweep.sweep_id}'", None
        while page is None or page.token:
            token = page.token if page is not None else None
            page = self._client.search_runs([self.experiment_id], query, page_token=token)
            yield from map(Run.of, page)

    def _earlier_experiment(self) -> str | None:
        """It may have been renamed."""
        with suppress(MlflowException):  # a store that is down fails the next call too
            if self._sweep.run_id:
                info = self._client.get_run(self._sweep.run_id).info
                if info.lifecycle_stage == LifecycleStage.ACTIVE:
                    return str(info.experiment_id)
        return None

    def _experiment(self, store: Store) -> str:
        """The one with the sweep's name. A deleted one keeps its name, so then count upwards."""
        artifacts = artifacts_beside(store.file).as_uri() if store.file else None
        numbered = (f"{self._sweep.name} ({number})" for number in count(2))
        name = self._sweep.name
        while True:
            experiment = self._client.get_experiment_by_name(name)
            if experiment is None:
                try:
                    return str(self._client.create_experiment(name, artifacts))
                except MlflowException:  # another sweep may have been first
                    if (experiment := self._client.get_experiment_by_name(name)) is None:
                        raise
            if experiment.lifecycle_stage == LifecycleStage.ACTIVE:
                return str(experiment.experiment_id)
            name = next(numbered)


def note_ids(folder: SweepFolder, runs: SweepRuns) -> None:
    ids = {"mlflow_experiment_id": runs.experiment_id, "mlflow_run_id": runs.parent.id}
    with suppress(OSError):  # they only save a search
        folder.update_manifest(ids)
