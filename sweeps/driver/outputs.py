"""Opening and closing, in the right order, what a driver writes to: log, ledger and MLflow."""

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
    """Where a running sweep's results go: the folder by its ledger, MLflow, and the terminal."""

    plan: Plan
    ledger: Ledger
    writer: "Writer | None"  # MLflow's, or None without tracking
    progress: Progress
    ending: Ending = "complete"

    def job(self, request: TrialResources) -> Job:
        """What each trial needs in order to run, given the resources that it asks for."""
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
            "fidelity" in plan.objectives,
        )

    def wait_for_tracking(self) -> None:
        if self.writer:
            self.writer.wait_for_store()

    def close(self) -> None:
        """Write the tables, the ending and the report, and then end the runs in MLflow."""
        folder, baseline = self.ledger.folder, "raw_input_validation_error"
        if lease.is_lost(folder.path):  # another process has the folder, and newer results
            if self.writer:
                self.writer.abandon()
            return
        try:
            self.ledger.close()
            raw = assessment_text.metrics(folder.read_assessment()).get(baseline)
            folder.update_manifest({"ending": self.ending, baseline: raw})
            if self.ending != "interrupted":  # a job scheduler may kill the process within seconds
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
            from sweeps.report.page import write_report  # Jinja and Pillow would slow the start

            write_report(self.ledger.folder, self.plan.data)
        self.progress.show_activity("closing")


@contextmanager
def open_log(folder: SweepFolder) -> Iterator[Path]:
    """Send the libraries' messages to the folder's log, and yield the local file they go to."""
    with environment(MLFLOW_ENVIRONMENT), appendable(folder.log) as log, logging_to(log):
        yield log


@contextmanager
def open_outputs(
    plan: Plan, folder: SweepFolder, store: Store | None, progress: Progress, log: Path
) -> Iterator[Outputs]:
    """Open the outputs on the folder's records, and close them however the block ends.

    Call this inside `open_log`, whose file is `log`.
    """
    # Import these now: `open_log` has turned MLflow's telemetry off, and a later import would
    # reset the loggers that `logging_to` redirects.
    importlib.import_module("optuna")
    if store:
        importlib.import_module("mlflow")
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
        from sweeps.tracking.writer import Writer  # it imports MLflow, which is slow

        writer = Writer(store, folder, records, progress)
    listeners: list[Listener] = [progress, writer] if writer else [progress]
    ledger = Ledger(folder, plan.objectives, listeners, progress.warn, records)
    return Outputs(plan, ledger, writer, progress)
