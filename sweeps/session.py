"""What `run` and `train` share: a new folder, its ledger and MLflow, opened and closed in order."""

import importlib.metadata
import platform
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from rbm_core.effort import SCORE
from sweeps.assessment import text
from sweeps.cluster.slots import Request
from sweeps.config.yaml_text import dump_yaml
from sweeps.credentials import without_credentials, without_evident_secrets
from sweeps.folder import SweepFolder, new_sweep_id
from sweeps.job import Job
from sweeps.ledger import Ledger, Listener
from sweeps.plan import Plan
from sweeps.process_state import environment, logging_to
from sweeps.progress import Progress
from sweeps.storage.appending import appendable
from sweeps.storage.places import Named, write_atomically, write_parquet
from sweeps.tracking import content
from sweeps.tracking.store import MLFLOW_ENVIRONMENT, Store

if TYPE_CHECKING:
    from sweeps.tracking.writer import Writer

RECORDED_PACKAGES = "rbm-sweep torch numba numpy scipy scikit-learn ray optuna mlflow"


@dataclass(frozen=True)
class Session:
    plan: Plan
    ledger: Ledger
    writer: "Writer | None"

    def job(self, request: Request) -> Job:
        plan, resources = self.plan, self.plan.config.resources
        device = "cuda" if request.gpus else "cpu"
        return Job(
            plan.data.dataset,
            plan.watching,
            self.ledger.folder,
            device,
            resources.kernels,
            plan.classifier,
            SCORE._replace(steps=plan.config.search.ais_steps),
            {"data_fingerprint": plan.fingerprint, "caveats": list(plan.data.caveats)},
            request.cpus,
        )

    def wait_for_tracking(self) -> None:
        if self.writer:
            self.writer.wait_for_store()
            self._note_run_ids()

    def close(self, status: str) -> None:
        ledger, metrics = self.ledger, {}
        try:
            ledger.close()
            if assessment := ledger.folder.read_assessment():
                metrics = text.metrics(assessment)
            if (baseline := "raw_input_validation_error") in metrics:
                ledger.folder.update_manifest({baseline: metrics[baseline]})
        finally:
            if self.writer:
                self.writer.close(status, ledger.best, metrics, ledger.front)
                self._note_run_ids()

    def _note_run_ids(self) -> None:
        if self.writer and (runs := self.writer.runs):
            ids = {"mlflow_experiment_id": runs.experiment_id, "mlflow_run_id": runs.parent.id}
            self.ledger.folder.update_manifest(ids)


def create_folder(plan: Plan, out: Named | None, store: Store | None) -> SweepFolder:
    sweep_id = new_sweep_id()
    folder = SweepFolder.create(out, plan.name, sweep_id)
    write_atomically(folder.path / "sweep.yaml", dump_yaml(_storable_config(plan, store)).encode())
    splits = pa.table({"row": np.arange(len(plan.data.splits)), "split": plan.data.splits})
    write_parquet(folder.path / "split.parquet", splits)
    versions = {name: importlib.metadata.version(name) for name in RECORDED_PACKAGES.split()}
    folder.update_manifest(
        {
            "sweep_id": sweep_id,
            "name": plan.name,
            "created": datetime.now(UTC).isoformat(timespec="seconds"),
            "objective": plan.objectives[0],
            "objectives": plan.objectives,
            "measured_rows": plan.watching.rows,
            "every": plan.watching.every,
            "xi": plan.watching.xi,
            "trials": plan.trials,
            "searched": plan.searched,
            "data_range": plan.data.dataset.coding.range,
            "classes": plan.data.classes,
            "data_fingerprint": plan.fingerprint,
            "caveats": plan.data.caveats,
            "classifier": plan.classifier.method if plan.can_classify else None,
            "pair_recall": plan.data.dataset.pair_recall,
            "versions": {"python": platform.python_version()} | versions,
            "mlflow_uri": store and store.public_uri,
        }
    )
    return folder


@contextmanager
def open_log(folder: SweepFolder, store: Store | None) -> Iterator[None]:
    with environment(MLFLOW_ENVIRONMENT), appendable(folder.log) as log:
        if store:
            importlib.import_module("mlflow")  # with telemetry off, and before its logger is moved
        with logging_to(log):
            yield


@contextmanager
def open_session(
    plan: Plan, folder: SweepFolder, store: Store | None, progress: Progress
) -> Iterator[Session]:
    """Inside `open_log`."""
    writer = _start_writer(plan, folder, store, progress) if store else None
    listeners: list[Listener] = [progress, writer] if writer else [progress]
    ledger = Ledger(folder, plan.objectives, listeners, progress.warn)
    session = Session(plan, ledger, writer)
    status = "FAILED"
    try:
        yield session
        if ledger.best:
            status = "FINISHED"
    except KeyboardInterrupt:
        status = "KILLED"
        raise
    finally:
        session.close(status)


def _start_writer(plan: Plan, folder: SweepFolder, store: Store, progress: Progress) -> "Writer":
    from sweeps.tracking.runs import SweepDescription
    from sweeps.tracking.writer import Writer

    config = _storable_config(plan, store)
    params = content.flatten(
        {key: config[key] for key in config if key not in ("tags", "tracking")}
    )
    tags = content.user_tags(config["tags"]) | {"sweep_folder": str(folder.path)}
    if plan.data.caveats:
        tags["sweep_caveats"] = " ".join(plan.data.caveats)[: content.MAX_TEXT]
    if plan.can_classify:
        tags["classifier_method"] = plan.classifier.method
    sweep = SweepDescription(folder.read_manifest()["sweep_id"], plan.name, params, tags)
    return Writer(store, sweep, progress.warn)


def _storable_config(plan: Plan, store: Store | None) -> dict[str, Any]:
    config = plan.config.model_dump()
    config["trial"] = {name: config["trial"][name] for name in plan.config.trial.settings()}
    config["data"] = _cleaned(config["data"], without_credentials)
    config["tags"] = _cleaned(config["tags"], without_evident_secrets)
    config["resources"]["gpus"] = "auto" if (gpus := plan.config.resources.gpus) is None else gpus
    config["data"]["range"] = config["data"]["range"] or "auto"
    if store and config["tracking"]["uri"]:
        config["tracking"]["uri"] = store.public_uri
    return config


def _cleaned(value: Any, clean: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _cleaned(each, clean) for key, each in value.items()}
    return clean(value) if isinstance(value, str) else value
