"""One sweep's MLflow runs. It learns what the store has, and sends only what differs.

So after a failure or a restart, a new `SweepRuns` goes on without adding anything twice.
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

KIND = {"mlflow.experimentKind": "custom_model_development"}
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
    def __init__(self, store: Store, folder: SweepFolder, sweep: SweepDescription) -> None:
        self._folder, self.sweep, self.writes = folder, sweep, 0
        self.artifact_fault: Exception | None = None
        if store.file:
            ensure_database(store.file)
        self._client = MlflowClient(store.uri)
        self.experiment_id = self._earlier_experiment() or self._experiment(store)
        found: dict[str, Run] = {}
        for run in sorted(self._search(), key=lambda run: -len(run.metrics) - len(run.params)):
            if found.setdefault(run.tags.get("trial_id", ""), run) is not run:
                self._client.delete_run(run.id)  # a call that timed out has landed after all
                self.writes += 1
        self.parent = found.pop("") if "" in found else self._create_parent()
        self._children = {int(number): run for number, run in found.items()}

    def begin_sweep(self) -> None:
        self._bring(self.parent, Wanted("RUNNING", self._parent_tags(), self.sweep.params))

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
        run = self._child(record)
        self._bring(run, self._at_its_end(record, is_on_front))
        if record.last_epoch is not None and run.tags.get("trial_curve") != (
            last := str(record.last_epoch)
        ):
            with self._artifacts():
                if files := artifacts.present(self._folder.curve(record.trial_id)):
                    artifacts.upload(self._client, run.id, files)
                    self._bring(run, Wanted(run.status, {"trial_curve": last}))

    def catch_up(self, record: TrialRecord, is_on_front: bool | None) -> None:
        """A trial that nothing is running, with its curve from the folder."""
        run = self._children.get(record.trial_id)
        # A trial's points are always sent before its end.
        has_ended = run and run.status == content.RUN_STATUS[record.status]
        if not (run and has_ended and record.last_epoch in (None, run.metrics.get("last_epoch"))):
            points = content.stored_points(self._folder, record)
            chosen = content.thinned(points, content.CATCH_UP_POINTS)
            self.log_points(record, content.with_peak(chosen, points, record))
        self.end_trial(record, is_on_front)

    def end_sweep(self, outcome: SweepStanding) -> None:
        tags = self._parent_tags() | {"sweep_ending": outcome.ending}
        if best := outcome.best:
            tags |= content.best_tags(best, self._child(best).id)
        wanted = Wanted(outcome.status, tags, self.sweep.params, outcome.metrics, is_final=True)
        self._bring(self.parent, wanted)
        with self._artifacts():
            self._send_files()
            if best and outcome.ending in ("complete", "max_time"):
                self._send_model(best)

    def note_ids(self) -> None:
        ids = {"mlflow_experiment_id": self.experiment_id, "mlflow_run_id": self.parent.id}
        with suppress(OSError):  # they only save a search
            self._folder.update_manifest(ids)

    def _send_files(self) -> None:
        parent, files = self.parent, artifacts.sweep_files(self._folder)
        if parent.tags.get("sweep_files") != (digest := artifacts.digest_of(files)):
            artifacts.upload(self._client, parent.id, files)
            self._bring(parent, Wanted(parent.status, {"sweep_files": digest}))

    def _send_model(self, best: TrialRecord) -> None:
        parent, folder = self.parent, self._folder
        digest = artifacts.digest_of(artifacts.present(folder.best_model, folder.classifier))
        if parent.tags.get("sweep_model_digest") != digest:
            from sweeps.tracking.logged_model import log_best_model  # slow to import

            params = content.flatten(best.settings | {"trial_id": best.trial_id})
            uri = log_best_model(
                self._client, folder, self.experiment_id, parent.id, digest, params
            )
            tags = {"sweep_model_digest": digest, "sweep_model_uri": uri}
            self._bring(parent, Wanted(parent.status, tags))

    @contextmanager
    def _artifacts(self) -> Iterator[None]:
        """Their store may be another, with keys of its own. Its faults must hold no figure back."""
        try:
            yield
        except Exception as error:  # whatever that store raises
            self.artifact_fault = error

    def _parent_tags(self) -> dict[str, str]:
        return {**self.sweep.tags, **self.sweep.own_tags}

    def _wanted(self, record: TrialRecord, status: str) -> Wanted:
        tags = {**self.sweep.tags, "mlflow.parentRunId": self.parent.id}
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
            run = self._children[record.trial_id] = self._create(
                content.run_name(record, self.sweep), tags
            )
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
        """It may have been renamed."""
        with suppress(MlflowException):  # a store that is down fails the next call too
            if self.sweep.run_id:
                info = self._client.get_run(self.sweep.run_id).info
                if info.lifecycle_stage == LifecycleStage.ACTIVE:
                    return str(info.experiment_id)
        return None

    def _experiment(self, store: Store) -> str:
        """The one with the sweep's name. A deleted one keeps its name, so then count upwards."""
        numbered = (f"{self.sweep.name} ({number})" for number in count(2))
        name = self.sweep.name
        while True:
            experiment = self._client.get_experiment_by_name(name)
            if experiment is None:
                try:
                    return str(self._client.create_experiment(name, artifacts_of(store), KIND))
                except MlflowException:  # another sweep may have been first
                    if (experiment := self._client.get_experiment_by_name(name)) is None:
                        raise
            if experiment.lifecycle_stage == LifecycleStage.ACTIVE:
                return str(experiment.experiment_id)
            name = next(numbered)
