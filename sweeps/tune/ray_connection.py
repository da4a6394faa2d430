"""A connection to Ray that stays on this machine unless told otherwise, and leaves no process."""

import contextlib
import functools
import logging
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import psutil
import ray
from ray._private import node, ray_constants, utils

from rbm_core.errors import InputError
from rbm_core.system.garbage_collection import garbage_collection_paused
from sweeps.cluster.slots import Amounts
from sweeps.system.cpu_allocation import allocated_cpus
from sweeps.system.process_state import (
    environment,
    replaced,
    signal_handlers_kept,
)

EXIT_SECONDS = 5
LOOK_SECONDS = 2

QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "off",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # else, under uv, Ray uploads the working folder
}
LOCAL = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this means loopback only
    "RAY_worker_niceness": "0",  # at Ray's 15, any other busy program starves the trials
    # Workers start as soon as they can, and the driver doesn't wait for them.
    "RAY_enable_worker_prestart": "1",
    "RAY_prestart_worker_first_driver": "0",
}
# Processes that one machine has no use for. Each would take half a second of CPU, or more.
UNWANTED = (
    "start_api_server",  # even with the dashboard off, it asks cloud metadata addresses where it is
    "start_monitor",  # the autoscaler
    "start_log_monitor",  # it forwards workers' logs, which the driver doesn't listen to
)
# None of our own, since a worker doesn't have the driver's `sys.path` yet, and might find others.
PRELOADED = ("ray.tune", "torch", "numba", "scipy.linalg")


@contextmanager
def connected_to_ray(
    address: str | None, machine: Amounts | None = None, *, preloads: bool = False
) -> Iterator[None]:
    """Without an address, Ray is started here, and offers `machine`. With `preloads`, each core's
    worker imports a trial's libraries at once. That suits a sweep with a trial for every core.

    A connection that the caller already has is used as it is, and left open.
    """
    if ray.is_initialized():
        yield
        return
    with ExitStack() as stack:
        stack.enter_context(environment(QUIET))
        stack.enter_context(replaced(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False))
        # Ray's own handler would exit at once, with the sweep's runs still open.
        stack.enter_context(replaced(utils, "set_sigterm_handler", lambda _: None))
        if address is None:
            stack.enter_context(_local_and_bare())
        started: set[psutil.Process] = set()
        stack.callback(_shut_down, started)
        earlier = set(psutil.Process().children())
        try:
            # An interrupt that arrives while Ray forks is lost.
            with signal_handlers_kept(defer=address is None):
                _connect(address, machine or {"CPU": allocated_cpus()}, preloads)
        finally:
            started.update(set(psutil.Process().children()) - earlier)
        if address is None:
            stack.enter_context(_following(started))
        yield


@contextmanager
def _local_and_bare() -> Iterator[None]:
    with ExitStack() as stack:
        stack.enter_context(environment(LOCAL))
        # Ray read the first of those when it was imported.
        stack.enter_context(replaced(ray_constants, "ENABLE_RAY_CLUSTER", False))
        for name in UNWANTED:
            stack.enter_context(replaced(node.Node, name, lambda *_, **__: None))
        # As without `ray[default]`, whose web server and exporters are slow to import.
        stack.enter_context(replaced(utils, "get_dashboard_dependency_error", ImportError))
        yield


def _connect(address: str | None, machine: Amounts, preloads: bool) -> None:
    options: dict[str, Any] = {
        "log_to_driver": False,
        "configure_logging": False,
        "logging_level": logging.WARNING,
    }
    if address is None:
        cpus, gpus = int(machine["CPU"]), int(machine.get("GPU", 0))
        with environment(_preloading(cpus) if preloads else {}):
            ray.init("local", num_cpus=cpus, num_gpus=gpus, include_dashboard=False, **options)
        return
    try:
        ray.init(address, **options)
    except (ConnectionError, ValueError, ray.exceptions.AuthenticationError) as error:
        raise InputError(
            f"--address: Ray at {address} can't be joined ({str(error).splitlines()[0]}). "
            "Check the address and the token, or leave --address out to run on this machine."
        ) from None


def _preloading(cpus: int) -> dict[str, str]:
    return {
        "RAY_preload_python_modules": ",".join(PRELOADED),
        "RAY_num_workers_soft_limit": str(cpus),  # else they are ended once Tune books their cores
        # Ray sets this for the first task, which is too late for libraries that are loaded by then.
        "OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS", "1"),
    }


@functools.cache
def preloading_fault() -> str | None:
    """A library that fails as it loads ends each new worker, and Ray doesn't say why."""
    command = [sys.executable, "-P", "-c", f"import {', '.join(PRELOADED)}"]
    attempt = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    cause = attempt.stderr.strip().rpartition("\n")[2] or f"status {attempt.returncode}"
    return f"a worker can't load its libraries ({cause})" if attempt.returncode else None


@contextmanager
def _following(started: set[psutil.Process]) -> Iterator[None]:
    """Add workers as they come. A signal can end their parent, after which they can't be found."""
    roots, has_ended = set(started), threading.Event()

    def follow() -> None:
        while not has_ended.wait(LOOK_SECONDS):
            started.update(_family(roots))

    (thread := threading.Thread(target=follow, name="ray-family", daemon=True)).start()
    try:
        yield
    finally:
        has_ended.set()
        thread.join()


def _family(roots: set[psutil.Process]) -> set[psutil.Process]:
    family = set(roots)
    for process in roots:
        with contextlib.suppress(psutil.NoSuchProcess):
            family.update(process.children(recursive=True))
    return family


def _shut_down(started: set[psutil.Process]) -> None:
    """`ray.shutdown` returns before the workers have gone."""
    family = _family(started)
    # Ray ends the process if another thread frees one of its references while it shuts down.
    with garbage_collection_paused():
        ray.shutdown()
    for process in family:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()  # psutil checks that the id has not been reused
    psutil.wait_procs(family, timeout=EXIT_SECONDS)
