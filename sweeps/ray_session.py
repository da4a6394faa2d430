"""A connection to Ray that stays on this machine unless told otherwise, and leaves no process."""

import contextlib
import gc
import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import psutil
import ray
from ray._private import node, ray_constants

from rbm_core.errors import InputError
from sweeps.cluster.allocation import allocated_cpus
from sweeps.cluster.slots import Amounts
from sweeps.process_state import environment, signal_handlers_kept

EXIT_SECONDS = 5

QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "off",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # else, under uv, Ray uploads the working folder
}
LOCAL = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this means loopback only
    "RAY_worker_niceness": "0",  # at Ray's 15, any other busy program starves the trials
}


@contextmanager
def ray_session(address: str | None, machine: Amounts | None = None) -> Iterator[None]:
    """Without an address, Ray is started here, and offers `machine`.

    A connection that the caller already has is used as it is, and left open.
    """
    if ray.is_initialized():
        yield
        return
    with ExitStack() as stack:
        stack.enter_context(environment(QUIET))
        stack.enter_context(_replaced(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False))
        if address is None:
            stack.enter_context(environment(LOCAL))
            # Ray read the first of those when it was imported.
            stack.enter_context(_replaced(ray_constants, "ENABLE_RAY_CLUSTER", False))
            # The API server asks cloud metadata addresses where it is, even with the dashboard off.
            stack.enter_context(_replaced(node.Node, "start_api_server", lambda *_, **__: None))
        started: set[psutil.Process] = set()
        stack.callback(_shut_down, started)
        earlier = set(psutil.Process().children())
        try:
            # Ray's own SIGTERM handler would exit with the sweep's runs still open, and an
            # interrupt that arrives while Ray forks is lost.
            with signal_handlers_kept(defer=address is None):
                _connect(address, machine or {"CPU": allocated_cpus()})
        finally:
            started.update(set(psutil.Process().children()) - earlier)
        yield


def _connect(address: str | None, machine: Amounts) -> None:
    options: dict[str, Any] = {
        "log_to_driver": False,
        "configure_logging": False,
        "logging_level": logging.WARNING,
    }
    if address is None:
        cpus, gpus = int(machine["CPU"]), int(machine.get("GPU", 0))
        ray.init("local", num_cpus=cpus, num_gpus=gpus, include_dashboard=False, **options)
        return
    try:
        ray.init(address, **options)
    except (ConnectionError, ValueError, ray.exceptions.AuthenticationError) as error:
        raise InputError(
            f"--address: Ray at {address} can't be joined ({str(error).splitlines()[0]}). "
            "Check the address and the token, or leave --address out to run on this machine."
        ) from None


def _shut_down(started: set[psutil.Process]) -> None:
    """`ray.shutdown` returns before the workers have gone."""
    family = set(started)
    for process in started:
        with contextlib.suppress(psutil.NoSuchProcess):
            family.update(process.children(recursive=True))
    with _garbage_collection_paused():
        ray.shutdown()
    for process in family:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()  # psutil checks that the id has not been reused
    psutil.wait_procs(family, timeout=EXIT_SECONDS)


@contextmanager
def _garbage_collection_paused() -> Iterator[None]:
    """Ray ends the process if another thread frees one of its references while it shuts down."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def _replaced(owner: object, name: str, value: object) -> Iterator[None]:
    original = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)
