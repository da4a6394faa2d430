"""Setting up a new SQLite store, whole or not at all."""

import os
import secrets
import shutil
import tempfile
from pathlib import Path

from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

from sweeps.folder.mlflow_store import SQLITE, artifacts_beside


def ensure_database(file: Path) -> None:
    """MLflow migrates in place, so an interruption or a second sweep would break it for good."""
    if file.exists():
        return
    file.parent.mkdir(parents=True, exist_ok=True)
    partial = file.with_name(f".{file.name}.{secrets.token_hex(4)}.partial")
    try:
        with tempfile.TemporaryDirectory(prefix="rbm-sweep-") as scratch:
            built = Path(scratch) / "new.db"
            store = SqlAlchemyStore(f"{SQLITE}{built}", str(artifacts_beside(file)))  # type: ignore[no-untyped-call]
            store.engine.dispose()
            shutil.copyfile(built, partial)
        try:
            os.link(partial, file)  # unlike a rename, it never replaces another sweep's store
        except OSError:
            if not file.exists():  # this file system has no links
                partial.rename(file)
    finally:
        partial.unlink(missing_ok=True)
