"""Joining a Ray cluster, or starting a Ray that stays on this machine and leaves no process.

This takes some of Ray's private names, which tests/test_private_names.py lists.
"""

import contextlib
import functools
import logging
import os
import socket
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
from sweeps.cluster.start_ray import raylet_command_changed
from sweeps.system.cpu_allocation import allocated_cpus
from sweeps.system.process_state import environment, replaced, signal_handlers_kept

EXIT_SECONDS = 5
POLL_SECONDS = 2

# For any connection: Ray sends nothing that the user did not ask for.
QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "off",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # else, under uv, Ray uploads the working folder
}
# For a Ray that is started here.
LOCAL = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this means loopback only
    "RAY_worker_niceness": "0",  # at Ray's 15, any other busy program starves the trials
    # Workers start as soon as they can, and the driver doesn't wait for them.
    "RAY_enable_worker_prestart": "1",
    "RAY_prestart_worker_first_driver": "0",
}
# The methods that start processes which one machine has no use for. Each of those would take half
# a second of CPU, or more.
SKIPPED_STARTS = (
    "start_api_server",  # even with the dashboard off, it asks cloud metadata addresses where it is
    "start_monitor",  # the autoscaler
    "start_log_monitor",  # it forwards workers' logs, which the driver doesn't listen to
)
# What a worker imports before it gets a trial. Our own modules are left out: the worker doesn't
# have the driver's `sys.path` yet, and might find another copy of them.
PRELOADED = ("ray.tune", "torch", "numba", "scipy.linalg")


@contextmanager
def connected_to_ray(
    address: str | None, machine: Amounts | None = None, *, preloads: bool = False
) -> Iterator[None]:
    """Connect to Ray for the block. If the caller is connected already, nothing is changed.

    Args:
        address: The cluster to join. With None, Ray is started here, and ended afterwards.
        machine: The resources that a Ray started here offers. The default is all allocated cores.
        preloads: Whether a Ray started here has a worker on each core import a trial's libraries
            at once. That suits a sweep with a trial for every core.

    Raises:
        InputError: The cluster can't be joined.
    """
    if ray.is_initialized():
        yield
        return
    with ExitStack() as stack:
        stack.enter_context(environment(QUIET))
        stack.enter_context(replaced(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False))
        # Ray's own SIGTERM handler would exit at once, with the sweep's runs still open.
        stack.enter_context(replaced(utils, "set_sigterm_handler", lambda _: None))
        if address is None:
            stack.enter_context(_minimal_local_start())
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
            stack.enter_context(_tracking_descendants(started))
        yield


@contextmanager
def _minimal_local_start() -> Iterator[None]:
    """Make `ray.init` listen on loopback only, and start no more than trials need."""
    with ExitStack() as stack:
        stack.enter_context(environment(LOCAL))
        # Ray read RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER into this constant when it was imported.
        stack.enter_context(replaced(ray_constants, "ENABLE_RAY_CLUSTER", False))
        for name in SKIPPED_STARTS:
            stack.enter_context(replaced(node.Node, name, lambda *_, **__: None))
        # Ray is told that `ray[default]` is missing, as its web server and exporters load slowly.
        stack.enter_context(replaced(utils, "get_dashboard_dependency_error", ImportError))
        stack.enter_context(raylet_command_changed(_with_agent_ports))
        yield


def _with_agent_ports(command: list[str]) -> list[str]:
    """Tell the raylet its agents' ports, or it aborts on a busy machine (see `start_ray`)."""
    port, agents_option = _reserved_port(), "--runtime-env-agent-port"
    return [
        *(word.replace(f"{agents_option}=0", f"{agents_option}={port}") for word in command),
        f"--runtime_env_agent_port={port}",
        # Nothing here talks to the dashboard agent, and -1 is Ray's word for an unused port.
        "--dashboard_agent_listen_port=-1",
        "--metrics-agent-port=-1",
        "--metrics_export_port=-1",
    ]


def _reserved_port() -> int:
    """A free port on loopback, which the system won't hand to another program for a while.

    Closing a connection leaves the port in TIME_WAIT, where it can only be bound by its number.
    """
    with socket.create_server(("127.0.0.1", 0)) as server:
        with socket.create_connection(server.getsockname()):
            server.accept()[0].close()
        return int(server.getsockname()[1])


def _connect(address: str | None, machine: Amounts, preloads: bool) -> None:
    options: dict[str, Any] = {
        "log_to_driver": False,
        "configure_logging": False,
        "logging_level": logging.WARNING,
    }
    if address is None:
        cpus, gpus = int(machine["CPU"]), int(machine.get("GPU", 0))
        with environment(_preloading_variables(cpus) if preloads else {}):
            ray.init("local", num_cpus=cpus, num_gpus=gpus, include_dashboard=False, **options)
        return
    try:
        ray.init(address, **options)
    except (ConnectionError, ValueError, ray.exceptions.AuthenticationError) as error:
        raise InputError(
            f"--address: Ray at {address} can't be joined ({str(error).splitlines()[0]}). "
            "Check the address and the token, or leave --address out to run on this machine."
        ) from None


def _preloading_variables(cpus: int) -> dict[str, str]:
    return {
        "RAY_preload_python_modules": ",".join(PRELOADED),
        "RAY_num_workers_soft_limit": str(cpus),  # else Ray ends them when Tune books the cores
        # Ray sets this for the first task, which is too late for libraries that are loaded by then.
        "OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS", "1"),
    }


@functools.cache
def preloading_fault() -> str | None:
    """Say why the preloaded libraries can't be imported, or return None if they can.

    A library that fails as it loads ends each new worker, and Ray doesn't say why.
    """
    command = [sys.executable, "-P", "-c", f"import {', '.join(PRELOADED)}"]
    attempt = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    cause = attempt.stderr.strip().rpartition("\n")[2] or f"status {attempt.returncode}"
    return f"a worker can't load its libraries ({cause})" if attempt.returncode else None


@contextmanager
def _tracking_descendants(started: set[psutil.Process]) -> Iterator[None]:
    """Keep adding the descendants of `started` to it, so that all can be ended later.

    A signal can end the workers' parent, and after that they could not be found.
    """
    roots, has_ended = set(started), threading.Event()

    def track() -> None:
        while not has_ended.wait(POLL_SECONDS):
            started.update(_with_descendants(roots))

    thread = threading.Thread(target=track, name="ray-processes", daemon=True)
    thread.start()
    try:
        yield
    finally:
        has_ended.set()
        thread.join()


def _with_descendants(roots: set[psutil.Process]) -> set[psutil.Process]:
    family = set(roots)
    for process in roots:
        with contextlib.suppress(psutil.NoSuchProcess):
            family.update(process.children(recursive=True))
    return family


def _shut_down(started: set[psutil.Process]) -> None:
    """Disconnect, and end the processes, since `ray.shutdown` returns before they have gone."""
    family = _with_descendants(started)
    # Ray ends the process if another thread frees one of its references while it shuts down.
    with garbage_collection_paused():
        ray.shutdown()
    for process in family:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()  # psutil checks that the id has not been reused
    psutil.wait_procs(family, timeout=EXIT_SECONDS)
