"""What `run` and `train` share: a new folder, its ledger and MLflow, opened and closed in order."""

import importlib.metadata
import os
import platform
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from sweeps.config.yaml_text import dump_yaml
from sweeps.folder import SweepFolder, new_sweep_id, write_atomically, write_parquet
from sweeps.job import Job
from sweeps.ledger import Ledger
from sweeps.plan import Plan
from sweeps.process_state import environment, logging_to
from sweeps.progress import Progress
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

    @property
    def job(self) -> Job:
        plan, resources = self.plan, self.plan.config.resources
        device = "cuda" if resources.gpus else "cpu"
        return Job(plan.data.dataset, plan.watching, self.ledger.folder, device, resources.kernels)

    def wait_for_tracking(self) -> None:
        if self.writer:
            self.writer.wait_for_store()
            self._note_run_ids()

    def close(self, status: str, baselines: dict[str, float]) -> None:
        try:
            self.ledger.close()
            self.ledger.folder.update_manifest(baselines)
        finally:
            if self.writer:
                self.writer.close(status, self.ledger.best, baselines)
                self._note_run_ids()

    def _note_run_ids(self) -> None:
        if self.writer and (runs := self.writer.runs):
            ids = {"mlflow_experiment_id": runs.experiment_id, "mlflow_run_id": runs.parent.id}
            self.ledger.folder.update_manifest(ids)


def create_folder(
    plan: Plan, out: str | os.PathLike[str] | None, store: Store | None
) -> SweepFolder:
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
            "objective": plan.objective,
            "measured_rows": plan.watching.rows,
            "every": plan.watching.every,
            "xi": plan.watching.xi,
            "trials": plan.trials,
            "searched": plan.searched,
            "data_range": plan.data.dataset.coding.range,
            "classes": plan.data.classes,
            "data_fingerprint": plan.data.dataset.fingerprint(),
            "versions": {"python": platform.python_version()} | versions,
            "mlflow_uri": store and store.public_uri,
        }
    )
    return folder


@contextmanager
def open_session(
    plan: Plan, folder: SweepFolder, store: Store | None, progress: Progress
) -> Iterator[Session]:
    with ExitStack() as stack:
        stack.enter_context(environment(MLFLOW_ENVIRONMENT))
        if store:
            importlib.import_module("mlflow")  # with telemetry off, and before its logger is moved
        stack.enter_context(logging_to(folder.log))
        writer = _start_writer(plan, folder, store, progress) if store else None
        ledger = Ledger(folder, plan.objective, [progress, writer] if writer else [progress])
        session = Session(plan, ledger, writer)
        status, baselines = "FAILED", {}
        try:
            yield session
            if ledger.best:
                status = "FINISHED"
                baselines = _baselines(plan, progress)
        except KeyboardInterrupt:
            status = "KILLED" if status != "FINISHED" else status
            raise
        finally:
            session.close(status, baselines)


def _start_writer(plan: Plan, folder: SweepFolder, store: Store, progress: Progress) -> "Writer":
    from sweeps.tracking.runs import SweepDescription
    from sweeps.tracking.writer import Writer

    config = _storable_config(plan, store)
    params = content.flatten(
        {key: config[key] for key in config if key not in ("tags", "tracking")}
    )
    tags = content.user_tags(plan.config.tags) | {"sweep_folder": str(folder.path)}
    sweep = SweepDescription(folder.read_manifest()["sweep_id"], plan.name, params, tags)
    return Writer(store, sweep, progress.warn)


def _storable_config(plan: Plan, store: Store | None) -> dict[str, Any]:
    config = plan.config.model_dump()
    config["trial"] = {name: config["trial"][name] for name in plan.config.trial.settings()}
    config["data"]["range"] = config["data"]["range"] or "auto"
    if store and config["tracking"]["uri"]:
        config["tracking"]["uri"] = store.public_uri
    return config


def _baselines(plan: Plan, progress: Progress) -> dict[str, float]:
    """Features are worth little unless they beat the same classifier on the input itself."""
    train, valid = plan.data.dataset.train, plan.data.dataset.valid
    if train.labels is None or valid is None or valid.labels is None:
        return {}
    from rbm_core.classifier import svm_error

    progress.doing("fitting the SVM to the raw input")
    error = svm_error(train.values, train.labels, valid.values, valid.labels)
    return {"raw_input_validation_error": error}
