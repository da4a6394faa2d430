"""Creating an SQLite store for MLflow, atomically."""

import os
import secrets
import shutil
import tempfile
from pathlib import Path

from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

from sweeps.folder.mlflow_store import SQLITE, artifacts_beside


def ensure_database(file: Path) -> None:
    """Create the database if there is none.

    MLflow builds its tables in place, so an interruption, or a second sweep that starts at the
    same time, would leave the file broken for good. It is built elsewhere and then moved in.
    """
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
            if not file.exists():  # this file system has no hard links
                partial.rename(file)
    finally:
        partial.unlink(missing_ok=True)
