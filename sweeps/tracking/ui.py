"""`rbm-sweep ui`: serving the MLflow UI for a store."""

import os
import socket
import sys
from typing import NoReturn

from rbm_core.errors import InputError
from sweeps.console.display import command_line
from sweeps.folder.mlflow_store import NO_TELEMETRY, Store, artifacts_beside, choose_store
from sweeps.tracking.view import newest_link

HOST = "127.0.0.1"


def how_to_open(store: Store) -> str:
    """Return the address of the store's UI, or the command that starts one."""
    if store.is_server:
        return store.public_uri
    is_implied = store.is_default and not os.environ.get("MLFLOW_TRACKING_URI")
    return command_line("ui", *(() if is_implied else ("--store", store.public_uri)))


def open_ui(asked: str | None, port: int) -> None:
    """Serve the UI until Ctrl-C, or if the store is a server, print its address.

    Args:
        asked: The store's URI. By default it is the one that a new sweep would use.
        port: The port on this machine.
    """
    store = choose_store(asked, "--store")
    if store is None:
        raise InputError("--store: tracking is set to none. Name a store, such as runs/mlflow.db.")
    if store.is_server:
        print(f"This store is a server with a UI of its own: {store.public_uri}")
        return
    _check_can_serve(store, port)
    print("Starting the MLflow UI. Ctrl-C ends it. In a few seconds, the newest sweep will be at")
    print(f"http://{HOST}:{port}{newest_link(store)}", flush=True)
    _serve(store, port)


def _check_can_serve(store: Store, port: int) -> None:
    if store.file and not store.file.is_file():
        raise InputError(
            f"--store: {store.file} does not exist. Run a sweep first, change to the folder "
            "that it was run from, or name its store with --store."
        )
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise InputError(
            f"--port: {port} can't be used ({os.strerror(error.errno or 0)}). Choose another."
        ) from None


def _serve(store: Store, port: int) -> NoReturn:
    """Replace this process with the MLflow server, so that signals reach it directly."""
    # With one worker and no job runner, it starts in a third of the time and a sixth of the memory.
    variables = NO_TELEMETRY | {
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_ENABLE_AI_GATEWAY": "false",
        "MLFLOW_BACKEND_STORE_URI": store.uri,  # not an argument, where `ps` would show a password
    }
    command = [sys.executable, "-m", "mlflow", "server", "--workers", "1"]
    command += ["--host", HOST, "--port", str(port)]
    if store.file:
        command += ["--artifacts-destination", str(artifacts_beside(store.file))]
    os.execve(sys.executable, command, os.environ | variables)
