"""A cluster's live nodes, and what the probe found on each."""

import time
from dataclasses import dataclass
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from sweeps.cluster.probe import INSTALL_FIX, Probe, find_fault
from sweeps.cluster.slots import Amounts

ANSWER_SECONDS = 180


@dataclass
class Node:
    """A live node. Once `is_probed`, `fault` says why it can't run trials, or is None if it can."""

    id: str
    host: str
    amounts: Amounts
    is_probed: bool = False
    fault: str | None = None
    _answer: Any = None
    _asked_at: float = 0

    def advance_probe(self, probe: Probe) -> None:
        """Send the probe to this node, or check for its answer. This never waits."""
        if self._answer is None:
            there = NodeAffinitySchedulingStrategy(self.id, soft=False)
            task: Any = ray.remote(find_fault).options(num_cpus=0, scheduling_strategy=there)
            self._answer, self._asked_at = task.remote(probe), time.monotonic()
        try:
            self._conclude(ray.get(self._answer, timeout=0))
        except ray.exceptions.GetTimeoutError:
            if time.monotonic() - self._asked_at > ANSWER_SECONDS:
                self._conclude(
                    f"has not answered in {ANSWER_SECONDS} s. Check that it can reach "
                    f"{probe.folder.path}, and the driver's ports."
                )
        except (ray.exceptions.RayTaskError, ray.exceptions.RaySystemError) as error:
            cause = str(error).strip().splitlines()[-1]
            self._conclude(f"can't run rbm-sweep ({cause}). {INSTALL_FIX}")
        except ray.exceptions.RayError:  # the node or the worker died, so the probe is sent again
            self._answer = None

    def _conclude(self, fault: str | None) -> None:
        self.fault = f"the node {self.host} {fault}" if fault else None
        self.is_probed = True


def beside_the_driver() -> dict[str, Any]:
    """The options of a helper actor, which takes no core and runs on the driver's node."""
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    return {"num_cpus": 0, "scheduling_strategy": here}


def live_nodes(known: dict[str, Node]) -> dict[str, Node]:
    """The live nodes by their ids. Those in `known` are reused, with their probes' results."""
    return {
        node["NodeID"]: known.get(node["NodeID"])
        or Node(node["NodeID"], node["NodeManagerHostname"], node["Resources"])
        for node in ray.nodes()  # type: ignore[no-untyped-call]
        if node["Alive"]
    }
