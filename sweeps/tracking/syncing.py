"""`rbm-sweep sync`: bringing MLflow up to date from a sweep folder alone."""

import errno
import os
from contextlib import ExitStack, suppress
from pathlib import Path

from rbm_core.errors import InputError
from sweeps.console.display import printable, say
from sweeps.console.progress_bar import ProgressMeter
from sweeps.folder.mlflow_store import MLFLOW_ENVIRONMENT, Store, choose_store
from sweeps.folder.sweep_folder import SweepFolder
from sweeps.planning.stored_config import store_of
from sweeps.storage.lease import held
from sweeps.storage.places import Named
from sweeps.system.credentials import without_credentials
from sweeps.system.process_state import environment, logging_to
from sweeps.tracking.content import SweepDescription, SweepStanding

LONGER_TIMEOUT = {"MLFLOW_HTTP_REQUEST_TIMEOUT": "120"}


def sync_folder(path: Named, asked: str | None) -> str:
    """Send MLflow whatever it lacks of a sweep, and return a sentence that says how that went.

    Args:
        path: The sweep folder.
        asked: The store's URI. By default it is the one that the folder records, or for a sweep
            that ran without tracking, the one that a new sweep would use.
    """
    folder = SweepFolder.open(path)
    store = store_of(folder, asked, "--store") or choose_store(asked, "--store")
    if store is None:
        raise InputError("--store: tracking is set to none. Name a store, such as runs/mlflow.db.")
    with ExitStack() as stack:
        try:
            stack.enter_context(held(folder.path, say))
        except OSError as error:  # a read-only folder needs no lease, as nothing can write to it
            if error.errno not in (errno.EROFS, errno.EACCES):
                raise
        stack.enter_context(environment(MLFLOW_ENVIRONMENT | LONGER_TIMEOUT))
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
    state = "is now" if has_changed else "was already"
    return printable(f"MLflow at {store.public_uri} {state} up to date.")


def _send(folder: SweepFolder, store: Store) -> bool:
    """Update the sweep's runs, and return whether anything in the store changed."""
    records = folder.read_records()
    sweep = SweepDescription.of(folder)
    standing = SweepStanding.of(folder, records, folder.read_ending())
    # MLflow is imported only now, with its telemetry off, and after any bad input was refused.
    from sweeps.tracking.runs import SweepRuns

    with logging_to(Path(os.devnull)), ProgressMeter() as progress:
        runs = SweepRuns(store, folder, sweep)
        for done, record in enumerate(records):
            progress.show("Syncing", done / len(records))
            runs.catch_up(record, record.trial_id in standing.front)
        runs.end_sweep(standing)
    with suppress(OSError):
        folder.update_manifest({"mlflow_uri": store.public_uri})
    runs.record_ids()
    if runs.artifact_error:
        raise runs.artifact_error
    return runs.writes > 0
