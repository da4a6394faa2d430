"""Bringing one sweep's MLflow runs up to date.

`SweepRuns` first reads what the store has, and then sends only what differs. So after a failure or
a restart, a new one goes on without adding anything twice.
"""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count, starmap

from mlflow import MlflowClient, entities
from mlflow.entities import LifecycleStage, Metric, Param, RunTag
from mlflow.exceptions import MlflowException

from sweeps.folder.mlflow_store import Store, artifacts_of
from sweeps.folder.records import POSITION_COLUMNS, TrialRecord
from sweeps.folder.sweep_folder import SweepFolder
from sweeps.tracking import artifacts, content, view
from sweeps.tracking.content import Point, SweepDescription, SweepStanding
from sweeps.tracking.new_database import ensure_database

# This tells MLflow's UI that the experiment trains models, and is not about language-model apps.
EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}
METRICS_PER_CALL = 900  # one call takes 1,000 metrics, params and tags in all


@dataclass
class Run:
    """A copy of what the store holds for one run."""

    id: str
    started_ms: int
    status: str
    params: dict[str, str]
    tags: dict[str, str]
    metrics: dict[str, float]
    steps: set[int] | None = None  # the epochs of its curve, or None until they have been read

    @classmethod
    def of(cls, run: entities.Run) -> "Run":
        data, info = run.data, run.info
        logged = dict(data.params), dict(data.tags), dict(data.metrics)
        return cls(info.run_id, info.start_time, info.status, *logged)


@dataclass(frozen=True)
class WantedRun:
    """What a run should hold."""

    status: str
    tags: Mapping[str, str]
    params: Mapping[str, str] = field(default_factory=dict)
    metrics: Mapping[str, float] = field(default_factory=dict)
    is_whole: bool = False  # if so, any other outcome tag or metric of the run is stale

    def changes(self, run: Run) -> tuple[dict[str, float], dict[str, str], list[str]]:
        """Return the metrics to set, the tags to set, and the tags to remove."""
        metrics = {name: v for name, v in self.metrics.items() if run.metrics.get(name) != v}
        tags = {name: value for name, value in self.tags.items() if run.tags.get(name) != value}
        if not self.is_whole:
            return metrics, tags, []
        # MLflow can't remove a metric, so a stale one is overwritten with NaN.
        for name in run.metrics.keys() - self.metrics.keys():
            if content.OUTCOME_METRICS.fullmatch(name) and not math.isnan(run.metrics[name]):
                metrics[name] = math.nan
        stale = filter(content.OUTCOME_TAGS.fullmatch, run.tags.keys() - self.tags.keys())
        return metrics, tags, list(stale)


class SweepRuns:
    """A sweep's parent run and its trials' child runs, each created when it is first needed.

    After any exception its copy of the store may be wrong, so make a new one.

    Attributes:
        writes: A count that grows with each change to the store.
        artifact_error: The last failure to upload files, which is left for the caller to raise.
    """

    def __init__(self, store: Store, folder: SweepFolder, sweep: SweepDescription) -> None:
        self._folder, self.sweep, self.writes = folder, sweep, 0
        self.artifact_error: Exception | None = None
        if store.file:
            ensure_database(store.file)
        self._client = MlflowClient(store.uri)
        self.experiment_id = self._earlier_experiment() or self._experiment(store)
        # A call that timed out may have created its run after all, so that there are two. The
        # fuller one is kept.
        found: dict[str, Run] = {}  # by trial_id, which for the parent is ""
        for run in sorted(self._search(), key=lambda run: -len(run.metrics) - len(run.params)):
            if found.setdefault(run.tags.get("trial_id", ""), run) is not run:
                self._client.delete_run(run.id)
                self.writes += 1
        self.parent = found.pop("") if "" in found else self._create_parent()
        self._children = {int(number): run for number, run in found.items()}

    def begin_sweep(self) -> None:
        self._update(self.parent, WantedRun("RUNNING", self._parent_tags(), self.sweep.params))

    def log_points(self, record: TrialRecord, points: Sequence[Point]) -> None:
        """Send those points of a trial's curve that its run lacks."""
        run = self._child(record)
        if not record.has_ended:
            self._update(run, self._wanted(record, "RUNNING"))
        if points and run.steps is None:
            history = self._client.get_metric_history(run.id, "log_likelihood")
            run.steps = {metric.step for metric in history}
        known = run.steps if run.steps is not None else set()
        new = [point for point in points if int(point["epoch"]) not in known]
        # No point is split between calls, so an epoch that has one metric has them all.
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
        """End a trial's run, with its scores and its whole curve as a file.

        Args:
            record: The trial.
            is_on_front: Whether it is on the Pareto front. None leaves that tag as it is.
        """
        run = self._child(record)
        self._update(run, self._wanted_at_end(record, is_on_front))
        last = str(record.last_epoch)  # the tag trial_curve says how far the uploaded curve goes
        if record.last_epoch is not None and run.tags.get("trial_curve") != last:
            with self._deferring_artifact_errors():
                if files := artifacts.read_existing(self._folder.curve(record.trial_id)):
                    artifacts.upload(self._client, run.id, files)
                    self._update(run, WantedRun(run.status, {"trial_curve": last}))

    def catch_up(self, record: TrialRecord, is_on_front: bool | None) -> None:
        """Send what the store lacks of a trial that is not running, with the folder's curve."""
        run = self._children.get(record.trial_id)
        # Points are sent before a run is ended, so one that ended at this epoch has them.
        has_ended = run and run.status == content.RUN_STATUS[record.status]
        if not (run and has_ended and record.last_epoch in (None, run.metrics.get("last_epoch"))):
            points = content.stored_points(self._folder, record)
            chosen = content.thinned(points, content.CATCH_UP_POINTS)
            self.log_points(record, content.with_peak(chosen, points, record))
        self.end_trial(record, is_on_front)

    def end_sweep(self, standing: SweepStanding) -> None:
        """End the parent run, with the sweep's results, its files and its best model."""
        tags = self._parent_tags() | {"sweep_ending": standing.ending, **standing.warning_tags}
        if best := standing.best:
            tags |= content.best_tags(best, self._child(best).id)
        wanted = WantedRun(
            standing.status, tags, self.sweep.params, standing.metrics, is_whole=True
        )
        self._update(self.parent, wanted)
        with self._deferring_artifact_errors():
            self._send_files()
            if best and standing.ending in ("complete", "max_time"):
                self._send_model(best)

    def record_ids(self) -> None:
        """Write the ids of the experiment and the parent run into the sweep folder."""
        ids = {"mlflow_experiment_id": self.experiment_id, "mlflow_run_id": self.parent.id}
        with suppress(OSError):  # the runs can be found without them
            self._folder.update_manifest(ids)

    def _send_files(self) -> None:
        parent, files = self.parent, artifacts.sweep_files(self._folder)
        digest = artifacts.digest_of(files)
        if parent.tags.get("sweep_files") != digest:
            artifacts.upload(self._client, parent.id, files)
            self._update(parent, WantedRun(parent.status, {"sweep_files": digest}))

    def _send_model(self, best: TrialRecord) -> None:
        parent, folder = self.parent, self._folder
        digest = artifacts.digest_of(artifacts.read_existing(folder.best_model, folder.classifier))
        if parent.tags.get("sweep_model_digest") != digest:
            # mlflow.pyfunc is slow to import, and the search must not wait for it to start.
            from sweeps.tracking.logged_model import log_best_model

            params = content.as_texts(best.settings | {"trial_id": best.trial_id})
            uri = log_best_model(
                self._client, folder, self.experiment_id, parent.id, digest, params
            )
            tags = {"sweep_model_digest": digest, "sweep_model_uri": uri}
            self._update(parent, WantedRun(parent.status, tags))

    @contextmanager
    def _deferring_artifact_errors(self) -> Iterator[None]:
        """Keep a failed upload from holding back metrics. Files may go to a separate store."""
        try:
            yield
        except Exception as error:  # whatever that store raises
            self.artifact_error = error

    def _parent_tags(self) -> dict[str, str]:
        return {**self.sweep.tags, **self.sweep.parent_tags}

    def _wanted(self, record: TrialRecord, status: str) -> WantedRun:
        tags = {**self.sweep.tags, "mlflow.parentRunId": self.parent.id}
        return WantedRun(
            status,
            tags | content.outcome_tags(record),
            content.as_texts(record.settings | {"seed": record.seed}),
            content.finite(record.settings),  # as metrics too, since params don't sort as numbers
            is_whole=True,
        )

    def _wanted_at_end(self, record: TrialRecord, is_on_front: bool | None) -> WantedRun:
        begun = self._wanted(record, content.RUN_STATUS[record.status])
        if is_on_front is None:
            is_on_front = "trial_pareto" in self._child(record).tags
        tags = {**begun.tags, **({"trial_pareto": "true"} if is_on_front else {})}
        metrics = {**begun.metrics, **content.peak_metrics(record)}
        return WantedRun(begun.status, tags, begun.params, metrics, is_whole=True)

    def _child(self, record: TrialRecord) -> Run:
        """Return a trial's run, and create it if there is none."""
        run = self._children.get(record.trial_id)
        params = self._wanted(record, "RUNNING").params
        if run and any(run.params.get(name, value) != value for name, value in params.items()):
            # The run is of a trial whose record was lost, and whose number has been given again.
            self._client.delete_run(run.id)
            run = None
        if run is None:
            identity = {"kind": "trial", "trial_id": str(record.trial_id)}
            tags = {**self._wanted(record, "RUNNING").tags, **identity}
            run = self._create(content.run_name(record, self.sweep), tags)
            self._children[record.trial_id] = run
        return run

    def _update(self, run: Run, wanted: WantedRun) -> None:
        """Send the differences between a run and what it should hold."""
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
        """Return the step at which a new value replaces the old, as MLflow shows the highest."""
        history = self._client.get_metric_history(run.id, name) if name in run.metrics else []
        return max((metric.step + 1 for metric in history), default=0)

    def _create_parent(self) -> Run:
        sweep, experiment = self.sweep, self.experiment_id
        saved = view.saved_view(sweep, round(1000 * time.time()))
        self._client.set_experiment_tag(experiment, view.TAG + sweep.sweep_id, saved)
        note = (
            f"[Compare this sweep's trials]({view.link(experiment, sweep.sweep_id)[1:]}). "
            "Once it has ended, report.html is under Artifacts."
        )
        tags = {"kind": "sweep", "mlflow.note.content": note}
        return self._create(f"{sweep.name}-{sweep.sweep_id}", tags)

    def _create(self, name: str, tags: Mapping[str, str]) -> Run:
        tags = {**self.sweep.tags, **tags, "sweep_id": self.sweep.sweep_id}
        run = Run.of(self._client.create_run(self.experiment_id, tags=tags, run_name=name))
        run.steps = set()
        self.writes += 1
        return run

    def _search(self) -> Iterator[Run]:
        query, page = f"tags.sweep_id = '{self.sweep.sweep_id}'", None
        while page is None or page.token:
            token = page.token if page is not None else None
            page = self._client.search_runs([self.experiment_id], query, page_token=token)
            yield from map(Run.of, page)

    def _earlier_experiment(self) -> str | None:
        """Return the experiment that already holds the parent run, even if it was renamed."""
        with suppress(MlflowException):  # a store that is down fails the next call too
            if self.sweep.run_id:
                info = self._client.get_run(self.sweep.run_id).info
                if info.lifecycle_stage == LifecycleStage.ACTIVE:
                    return str(info.experiment_id)
        return None

    def _experiment(self, store: Store) -> str:
        """Find or create the experiment with the sweep's name.

        A deleted experiment keeps its name, so then "NAME (2)" is tried, and so on.
        """
        numbered = (f"{self.sweep.name} ({number})" for number in count(2))
        name = self.sweep.name
        while True:
            experiment = self._client.get_experiment_by_name(name)
            if experiment is None:
                try:
                    return str(
                        self._client.create_experiment(name, artifacts_of(store), EXPERIMENT_TAGS)
                    )
                except MlflowException:  # another sweep may have just created it
                    experiment = self._client.get_experiment_by_name(name)
                    if experiment is None:
                        raise
            if experiment.lifecycle_stage == LifecycleStage.ACTIVE:
                return str(experiment.experiment_id)
            name = next(numbered)
