"""`ray start`, changed so that a node also starts on a machine that is busy with other programs.

    python -m sweeps.cluster.start_ray start --head

It takes the options of `ray start`. Users' copies of the compose and cluster files run it, so it
keeps its path. The name ends in "ray" because `ray up` looks for "ray start" in such a file.

Ray's node manager, the raylet, starts two agents in Python, which have four ports between them.
Unless the raylet is told a port, it waits 15 s for the agent to report it, and then aborts. No
setting raises that limit, and on a busy machine the agents' imports take longer. So here the raylet
is told all four ports.
"""

import os
import re
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from sweeps.system.process_state import replaced

# The fourth port, on which the dashboard agent serves HTTP, is 52365 by Ray's own default.
AGENT_PORTS = (
    "--dashboard-agent-grpc-port=6391",
    "--runtime-env-agent-port=6392",
    "--metrics-export-port=6393",
)
DEFAULT_VARIABLES = {
    # Ray's other limits on starting its parts, which are 30 to 60 s by default.
    "RAY_agent_register_timeout_ms": "300000",
    "RAY_DASHBOARD_STARTUP_TIMEOUT_S": "300",
    "RAY_DASHBOARD_SUBPROCESS_MODULE_WAIT_READY_TIMEOUT": "300",
    "RAY_worker_niceness": "0",  # at Ray's default of 15, other programs can starve the trials
}


def raylet_command_changed(
    change: Callable[[list[str]], list[str]],
) -> AbstractContextManager[None]:
    """Pass the command line of each raylet that is started in the block through `change`."""
    from ray._private import services  # not before `main` has set the variables that Ray reads

    start_process = services.start_ray_process

    def start(command: list[str], process_type: str, *rest: Any, **options: Any) -> Any:
        command = change(command) if process_type == "raylet" else command
        return start_process(command, process_type, *rest, **options)

    return replaced(services, "start_ray_process", start)


def with_http_port(command: list[str]) -> list[str]:
    """Add the one port that Ray leaves out. The raylet's command line holds that of its agent."""
    [port] = re.findall(r" --listen-port=(\d+)", " ".join(command))
    return [*command, f"--dashboard_agent_listen_port={port}"]


def main() -> None:
    for name, value in DEFAULT_VARIABLES.items():
        os.environ.setdefault(name, value)
    from ray.scripts import scripts  # importing Ray reads those variables

    sys.argv[2:2] = AGENT_PORTS  # right after `start`, so that the caller's own options win
    with raylet_command_changed(with_http_port):
        scripts.main()  # type: ignore[no-untyped-call]


if __name__ == "__main__":
    main()
