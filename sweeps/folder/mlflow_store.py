"""Where MLflow's runs are kept. This imports no MLflow."""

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
    uri: str

    @property
    def file(self) -> Path | None:
        """The database, if it is SQLite."""
        return (
            Path(self.uri.removeprefix(SQLITE).partition("?")[0])
            if self.uri.startswith(SQLITE)
            else None
        )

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
    """None leaves it to a server."""
    return (
        None
        if store.is_server
        else artifacts_beside(store.file or DEFAULT_FILE.absolute()).as_uri()
    )


def artifacts_beside(database: Path) -> Path:
    """Left to itself, MLflow would put the artifacts of a bare database in ./mlruns."""
    return database.parent / "mlartifacts"


def choose_store(configured: str | None, key: str = "tracking.uri") -> Store | None:
    """The configured store, else MLFLOW_TRACKING_URI, else the default. `none` turns it off."""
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
