"""Ray's autoscaler: which nodes it could add, and asking it for them."""

import time
from pathlib import Path
from typing import Any

import ray
import yaml

from sweeps.cluster.nodes import beside_the_driver
from sweeps.cluster.slots import Amounts, TrialResources

LAUNCH_FILE = "ray_bootstrap_config.yaml"  # `ray up` leaves it in the head's home
PAUSE_SECONDS = 10


def nodes_on_offer() -> list[Amounts]:
    """The resources of each kind of node that the autoscaler can add. Empty if none are known."""
    try:
        launch = yaml.safe_load((Path.home() / LAUNCH_FILE).read_bytes())
        kinds = launch["available_node_types"].values()
        offers = [kind["resources"] for kind in kinds if kind.get("max_workers", 1) > 0]
    except (OSError, yaml.YAMLError, KeyError, TypeError):
        return []
    return offers if all("CPU" in offer for offer in offers) else []


def _nothing() -> None:
    pass


class Demand:
    """Asks the autoscaler for the slots that a sweep lacks, with waiting tasks that do nothing.

    Unlike `request_resources`, the tasks end with the driver, so a killed sweep keeps no paid node
    alive. Unlike a placement group, they can be met in part, and at once free the slots they get.
    """

    def __init__(self, request: TrialResources) -> None:
        self._request = request
        self._holder: Any = None

    def set(self, slots: int) -> None:
        """Ask for this many slots, in place of the earlier number."""
        if self._holder is None and slots > 0:
            options = beside_the_driver() | {"max_restarts": -1}
            self._holder = ray.remote(WaitingTasks).options(**options).remote(self._request)
        if self._holder is not None:
            self._holder.set.remote(slots)

    def close(self) -> None:
        if self._holder is not None:
            ray.kill(self._holder)


class WaitingTasks:
    """The actor that owns the tasks of a `Demand`.

    Cancelling a task just as it ends can abort its owner, through a race in Ray ("Tried to complete
    task that was not pending"). An actor is then started again, where a driver would be lost.
    """

    def __init__(self, request: TrialResources) -> None:
        size = {"num_cpus": request.cpus, "num_gpus": request.gpus}
        self._task: Any = ray.remote(_nothing).options(max_retries=0, **size)
        self._waiting: list[Any] = []
        self._paused_until = 0.0

    def set(self, slots: int) -> None:
        if self._waiting and ray.wait(self._waiting, timeout=0, fetch_local=False)[0]:
            # One of the tasks has run, so a slot is free. Stop competing with the trials for it.
            self._paused_until = time.monotonic() + PAUSE_SECONDS
        if time.monotonic() < self._paused_until:
            slots = 0
        while len(self._waiting) > slots:
            ray.cancel(self._waiting.pop())
        self._waiting += [self._task.remote() for _ in range(slots - len(self._waiting))]
