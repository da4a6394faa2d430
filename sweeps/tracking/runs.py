"""The MLflow calls for one sweep. Each can be repeated after a failure, and adds nothing twice."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mlflow import MlflowClient
from mlflow.entities import LifecycleStage, Metric, Param, RunTag
from mlflow.exceptions import MlflowException

from sweeps.records import POSITION_COLUMNS, TrialRecord
from sweeps.tracking import content
from sweeps.tracking.content import Point
from sweeps.tracking.new_database import ensure_database
from sweeps.tracking.store import Store, artifacts_beside

METRICS_PER_CALL = 900  # MLflow takes 1,000 entries of all kinds


@dataclass(frozen=True)
class SweepDescription:
    sweep_id: str  # of our own making, so it is safe inside a query
    name: str
    params: Mapping[str, str]
    tags: Mapping[str, str]  # for the parent and every child


@dataclass(frozen=True)
class Run:
    id: str
    started_ms: int


class SweepRuns:
    def __init__(self, store: Store, sweep: SweepDescription) -> None:
        self._sweep = sweep
        self._children: dict[int, Run] = {}
        if store.file:
            ensure_database(store.file)
        self._client = MlflowClient(store.uri)
        self.experiment_id = self._experiment(store)
        self.parent = self._run(f"{sweep.name}-{sweep.sweep_id}", {"kind": "sweep"})
        self._log(self.parent, params=sweep.params)

    def log_points(self, record: TrialRecord, points: Sequence[Point]) -> None:
        run = self._child(record)
        # A timestamp that follows from the point makes a resend identical, and MLflow drops those.
        metrics = [
            Metric(
                name, value, run.started_ms + round(1000 * point["seconds"]), int(point["epoch"])
            )
            for point in points
            for name, value in content.finite(point).items()
            if name not in POSITION_COLUMNS
        ]
        for start in range(0, len(metrics), METRICS_PER_CALL):
            self._client.log_batch(
                run.id, metrics[start : start + METRICS_PER_CALL], synchronous=True
            )

    def end_trial(self, record: TrialRecord) -> None:
        run = self._child(record)
        # MLflow shows the value with the highest step, which has to be the recheck's.
        metrics, tags = content.peak_metrics(record), content.outcome_tags(record)
        self._log(run, metrics=metrics, tags=tags, step=int(record.is_rechecked))
        self._client.set_terminated(run.id, content.RUN_STATUS[record.status])

    def mark_front(self, front: Sequence[TrialRecord]) -> None:
        for record in front:
            self._log(self._child(record), tags={"trial_pareto": "true"})

    def end_sweep(
        self, status: str, best: TrialRecord | None, metrics: Mapping[str, float]
    ) -> None:
        self._log(self.parent, metrics=metrics)
        if best:
            self._log(
                self.parent,
                metrics={f"best_{name}": v for name, v in content.peak_metrics(best).items()},
                params=content.flatten(best.settings, "best_"),
                tags={
                    "best_trial_id": str(best.trial_id),
                    "best_run_id": self._child(best).id,
                    "best_peak_log_likelihood_method": str(best.log_likelihood_method),
                }
                | ({"best_estimators_disagree": "true"} if best.estimators_disagree else {}),
            )
        self._client.set_terminated(self.parent.id, status)

    def _experiment(self, store: Store) -> str:
        """The one with the sweep's name. A deleted one keeps its name, so then count upwards."""
        artifacts = artifacts_beside(store.file).as_uri() if store.file else None
        numbered = (f"{self._sweep.name} ({number})" for number in itertools.count(2))
        name = self._sweep.name
        while True:
            experiment = self._client.get_experiment_by_name(name)
            if experiment is None:
                try:
                    return str(self._client.create_experiment(name, artifacts))
                except MlflowException:
                    experiment = self._client.get_experiment_by_name(
                        name
                    )  # another sweep was first
                    if experiment is None:
                        raise
            if experiment.lifecycle_stage == LifecycleStage.ACTIVE:
                return str(experiment.experiment_id)
            name = next(numbered)

    def _child(self, record: TrialRecord) -> Run:
        if record.trial_id not in self._children:
            run = self._run(
                f"trial-{record.trial_id}",
                {"kind": "trial", "trial_id": str(record.trial_id)},
                {"mlflow.parentRunId": self.parent.id},
            )
            self._log(
                run,
                # Params are text, so the numbers are metrics too, for sorting and plots.
                metrics=content.finite(record.settings),
                params=content.flatten(record.settings | {"seed": record.seed}),
                tags=content.outcome_tags(record),
            )
            self._children[record.trial_id] = run
        return self._children[record.trial_id]

    def _run(
        self, name: str, identity: dict[str, str], tags: Mapping[str, str] | None = None
    ) -> Run:
        """Find the run first, since a call that timed out may still have made it."""
        identity = {"sweep_id": self._sweep.sweep_id} | identity
        query = " and ".join(f"tags.{key} = '{value}'" for key, value in identity.items())
        found = self._client.search_runs([self.experiment_id], query, max_results=1)
        run = (
            found[0]
            if found
            else self._client.create_run(
                self.experiment_id,
                tags={**self._sweep.tags, **(tags or {}), **identity},
                run_name=name,
            )
        )
        return Run(run.info.run_id, run.info.start_time)

    def _log(
        self,
        run: Run,
        metrics: Mapping[str, float] | None = None,
        params: Mapping[str, str] | None = None,
        tags: Mapping[str, str] | None = None,
        step: int = 0,
    ) -> None:
        self._client.log_batch(
            run.id,
            [Metric(name, value, run.started_ms, step) for name, value in (metrics or {}).items()],
            [Param(name, value) for name, value in (params or {}).items()],
            [RunTag(name, value) for name, value in (tags or {}).items()],
            synchronous=True,
        )
