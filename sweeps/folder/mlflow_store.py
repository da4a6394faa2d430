"""Choosing the MLflow store in which a sweep's runs are kept. This module imports no MLflow."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from rbm_core.errors import InputError
from sweeps.folder.new_folder import DEFAULT_PARENT
from sweeps.system.credentials import without_credentials
from sweeps.system.paths import typed_path

DEFAULT_FILE = DEFAULT_PARENT / "mlflow.db"
SQLITE = "sqlite:///"
SCHEMES = ("http", "https", "sqlite", "postgresql", "mysql", "mssql", "databricks")

NO_TELEMETRY = {"MLFLOW_DISABLE_TELEMETRY": "true"}
MLFLOW_ENVIRONMENT = NO_TELEMETRY | {
    # The writer retries by itself. MLflow's defaults would block one call for four minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}


@dataclass(frozen=True)
class Store:
    """An MLflow tracking server or database. Its `uri` may hold credentials."""

    uri: str

    @property
    def file(self) -> Path | None:
        """The database's file, or None unless the store is SQLite."""
        if not self.uri.startswith(SQLITE):
            return None
        return Path(self.uri.removeprefix(SQLITE).partition("?")[0])

    @property
    def is_server(self) -> bool:
        return self.uri.startswith(("http://", "https://", "databricks"))

    @property
    def is_default(self) -> bool:
        return self.file == DEFAULT_FILE.absolute()

    @property
    def public_uri(self) -> str:
        return without_credentials(self.uri)


def artifacts_of(store: Store) -> str | None:
    """The URI for a new experiment's artifacts, or None for a server, which chooses its own."""
    if store.is_server:
        return None
    return artifacts_beside(store.file or DEFAULT_FILE.absolute()).as_uri()


def artifacts_beside(database: Path) -> Path:
    """The folder for a database's artifacts. MLflow's default would be ./mlruns."""
    return database.parent / "mlartifacts"


def choose_store(configured: str | None, key: str = "tracking.uri") -> Store | None:
    """Return the configured store, else that of MLFLOW_TRACKING_URI, else the default.

    The URI `none` turns tracking off, and gives None. Errors name the flag or config key `key`.
    """
    uri = configured or os.environ.get("MLFLOW_TRACKING_URI") or f"{SQLITE}{DEFAULT_FILE}"
    if uri == "none":
        return None
    if uri.endswith(".db") and "://" not in uri:
        uri = SQLITE + uri
    is_known = re.split(r"[:+]", uri)[0] in SCHEMES and ("://" in uri or uri == "databricks")
    if not is_known or (uri.startswith("sqlite") and not uri.startswith(SQLITE)):
        raise InputError(
            f"{key if configured else 'MLFLOW_TRACKING_URI'}: {without_credentials(uri)} is not a "
            "server or a database. Use http://HOST:PORT, sqlite:///PATH, or none."
        )
    if uri.startswith(SQLITE):
        uri = f"{SQLITE}{typed_path(uri.removeprefix(SQLITE)).absolute()}"
    return Store(uri)
