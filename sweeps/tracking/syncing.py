"""`rbm-sweep sync`: MLflow's runs, from the sweep folder alone."""

import errno
import os
from contextlib import ExitStack, suppress
from pathlib import Path

from rbm_core.errors import InputError
from sweeps.console.display import say
from sweeps.console.progress_bar import ProgressMeter
from sweeps.folder.mlflow_store import MLFLOW_ENVIRONMENT, Store, choose_store
from sweeps.folder.sweep_folder import SweepFolder
from sweeps.planning.stored_config import store_of
from sweeps.storage.lease import held
from sweeps.storage.places import Named
from sweeps.system.credentials import without_credentials
from sweeps.system.process_state import environment, logging_to
from sweeps.tracking.content import SweepDescription, SweepStanding

PATIENT = {"MLFLOW_HTTP_REQUEST_TIMEOUT": "120"}


def sync_folder(path: Named, asked: str | None) -> str:
    """Returns what was done. A sweep that ran without tracking goes to the usual store."""
    folder = SweepFolder.open(path)
    store = store_of(folder, asked, "--store") or choose_store(asked, "--store")
    if store is None:
        raise InputError("--store: tracking is set to none. Name a store, such as runs/mlflow.db.")
    with ExitStack() as stack:
        try:
            stack.enter_context(held(folder.path, say))
        except OSError as error:  # nobody can be writing a folder that is read-only
            if error.errno not in (errno.EROFS, errno.EACCES):
                raise
        stack.enter_context(environment(MLFLOW_ENVIRONMENT | PATIENT))
        try:
            has_changed = _send(folder, store)
        except InputError:
            raise
        except Exception as error:  # whatever MLflow, its database or the network raises
            cause = without_credentials(f"{type(error).__name__}: {error}").splitlines()[0][:300]
            raise ConnectionError(
                f"MLflow at {store.public_uri} can't be written to ({cause}). "
                "Sync again once it is back, or name another store with --store."
            ) from None
    return f"MLflow at {store.public_uri} {'is now' if has_changed else 'was already'} up to date."


def _send(folder: SweepFolder, store: Store) -> bool:
    records = folder.read_records()
    sweep, outcome = (
        SweepDescription.of(folder),
        SweepStanding.of(folder, records, folder.read_ending()),
    )
    from sweeps.tracking.runs import SweepRuns  # only now, so that refusals are quick

    with logging_to(Path(os.devnull)), ProgressMeter() as meter:
        runs = SweepRuns(store, folder, sweep)
        for done, record in enumerate(records):
            meter.show("Syncing", done / len(records))
            runs.catch_up(record, record.trial_id in outcome.front)
        runs.end_sweep(outcome)
    with suppress(OSError):
        folder.update_manifest({"mlflow_uri": store.public_uri})
    runs.note_ids()
    if runs.artifact_fault:
        raise runs.artifact_fault
    return runs.writes > 0
