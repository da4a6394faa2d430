"""Ray's autoscaler: which nodes it could add, and asking it for them."""

import time
from pathlib import Path
from typing import Any

import yaml
from ray.util import placement_group, placement_group_table, remove_placement_group

from sweeps.cluster.slots import Amounts, Request

LAUNCH_FILE = "ray_bootstrap_config.yaml"  # `ray up` leaves it in the head's home
REST_SECONDS = 10


def nodes_on_offer() -> list[Amounts]:
    """The kinds of node that can be added. Empty if that is none, or is not known here."""
    try:
        launch = yaml.safe_load((Path.home() / LAUNCH_FILE).read_bytes())
        kinds = launch["available_node_types"].values()
        offers = [kind["resources"] for kind in kinds if kind.get("max_workers", 1) > 0]
    except (OSError, yaml.YAMLError, KeyError, TypeError):
        return []
    return offers if all("CPU" in offer for offer in offers) else []


class Demand:
    """Slots that a sweep lacks, shown to the autoscaler as one waiting placement group.

    Unlike `request_resources`, this ends with the driver, so a killed sweep leaves no bill.
    """

    def __init__(self) -> None:
        self._group: Any = None
        self._bundles: list[dict[str, float]] = []
        self._rest_until = 0.0

    def set(self, request: Request, slots: int) -> None:
        if self._group and placement_group_table(self._group).get("state") == "CREATED":
            self.withdraw()  # it has taken slots that were free, and those are for trials
            self._rest_until = time.monotonic() + REST_SECONDS
        bundles = [request.amounts] * slots
        if bundles != self._bundles and time.monotonic() >= self._rest_until:
            self.withdraw()
            self._group, self._bundles = bundles and placement_group(bundles), bundles

    def withdraw(self) -> None:
        if self._group:
            remove_placement_group(self._group)
        self._group, self._bundles = None, []
