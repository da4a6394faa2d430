"""A folder's log, its ledger and MLflow, opened and closed in order."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from rbm_core.effort import SCORE
from sweeps.cluster.slots import TrialResources
from sweeps.folder.mlflow_store import MLFLOW_ENVIRONMENT, Store
from sweeps.folder.sweep_folder import Ending, SweepFolder
from sweeps.planning.plan import Plan
from sweeps.results import assessment_text
from sweeps.results.progress import Progress
from sweeps.search.ledger import Ledger, Listener
from sweeps.selection.workers import failure_as_warning
from sweeps.storage import lease
from sweeps.storage.appending import appendable
from sweeps.system.process_state import environment, logging_to
from sweeps.trial.job import Job

if TYPE_CHECKING:
    from sweeps.tracking.writer import Writer


@dataclass
class Outputs:
    plan: Plan
    ledger: Ledger
    writer: "Writer | None"
    progress: Progress
    ending: Ending = "complete"

    def job(self, request: TrialResources) -> Job:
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

    def close(self) -> None:
        folder, baseline = self.ledger.folder, "raw_input_validation_error"
        if lease.is_lost(folder.path):  # what it would write is older than what is there
            if self.writer:
                self.writer.abandon()
            return
        try:
            self.ledger.close()
            raw = assessment_text.metrics(folder.read_assessment()).get(baseline)
            folder.update_manifest({"ending": self.ending, baseline: raw})
            if self.ending != "interrupted":  # a scheduler gives only seconds
                self._report()
        except OSError:
            self.ending = "error"
            raise
        finally:
            if self.writer:
                self.writer.close(self.ending)

    def _report(self) -> None:
        self.progress.show_activity("writing the report")
        with failure_as_warning("the report could not be written", self.progress.warn):
            from sweeps.report.page import write_report  # slow to import

            write_report(self.ledger.folder, self.plan.data)
        self.progress.show_activity("closing")


@contextmanager
def open_log(folder: SweepFolder) -> Iterator[Path]:
    with environment(MLFLOW_ENVIRONMENT), appendable(folder.log) as log, logging_to(log):
        yield log


@contextmanager
def open_outputs(
    plan: Plan, folder: SweepFolder, store: Store | None, progress: Progress, log: Path
) -> Iterator[Outputs]:
    """Inside `open_log`. It goes on from the records that the folder has."""
    for library in ["optuna", *(["mlflow"] if store else [])]:
        importlib.import_module(library)  # with telemetry off, and before its logger is moved
    with logging_to(log):
        outputs = _new_outputs(plan, folder, store, progress)
        try:
            yield outputs
        except BaseException as error:
            outputs.ending = "interrupted" if isinstance(error, KeyboardInterrupt) else "error"
            raise
        finally:
            outputs.close()


def _new_outputs(
    plan: Plan, folder: SweepFolder, store: Store | None, progress: Progress
) -> Outputs:
    records, writer = folder.read_records(), None
    if store:
        from sweeps.tracking.writer import Writer

        writer = Writer(store, folder, records, progress)
    listeners: list[Listener] = [progress, writer] if writer else [progress]
    ledger = Ledger(folder, plan.objectives, listeners, progress.warn, records)
    return Outputs(plan, ledger, writer, progress)
