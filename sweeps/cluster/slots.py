"""How many trials fit on a node, and a sweep's share of a cluster. A slot is room for one trial."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sweeps.config.schema import Resources

Amounts = Mapping[str, float]
"""Amounts of Ray's resources by their names, such as {"CPU": 8, "GPU": 1}."""

AUTOMATIC_GPU_SHARE = 0.25


class TrialResources(NamedTuple):
    """The cores and the share of a GPU that one trial takes."""

    cpus: int
    gpus: float

    @property
    def amounts(self) -> dict[str, float]:
        return {"CPU": self.cpus} | ({"GPU": self.gpus} if self.gpus else {})

    @property
    def per_gpu(self) -> int:
        """The trials that one GPU holds. A share can't straddle two."""
        return int(1 / self.gpus + 1e-9)

    def slots_on(self, node: Amounts) -> int:
        slots = int(node.get("CPU", 0) // self.cpus)
        if self.gpus:
            return min(slots, int(node.get("GPU", 0)) * self.per_gpu)
        return slots

    def __str__(self) -> str:
        return describe(self.amounts)


def request_on(resources: Resources, nodes: Sequence[Amounts]) -> TrialResources:
    """What each trial asks for. With `gpus: auto`, it takes a GPU share if a node has room."""
    if resources.gpus is not None:
        return TrialResources(resources.cpus, resources.gpus)
    with_gpu = TrialResources(resources.cpus, AUTOMATIC_GPU_SHARE)
    is_offered = resources.device != "cpu" and any(map(with_gpu.slots_on, nodes))
    return with_gpu if is_offered else TrialResources(resources.cpus, 0)


def describe(amounts: Amounts) -> str:
    """As in "8 CPUs" or "1 CPU and 0.25 GPU"."""
    cpus = counted(amounts.get("CPU", 0), "CPU")
    return f"{cpus} and {counted(amounts['GPU'], 'GPU')}" if amounts.get("GPU") else cpus


def counted(number: float, noun: str) -> str:
    return f"{number:g} {noun}" if 0 < number <= 1 else f"{number:g} {noun}s"


def why_no_node_fits(request: TrialResources, nodes: Sequence[Amounts], where: str) -> str:
    """Name the setting that can't be met, and the fix. `where` is as in "on this machine"."""
    most_cpus = max((node.get("CPU", 0) for node in nodes), default=0)
    has_gpu = any(node.get("GPU") for node in nodes)
    if request.gpus and not has_gpu:
        return (
            f"resources.gpus: there is no GPU {where} that can be used. Set resources.gpus=0, "
            "or auto, which uses one where there is one."
        )
    if not most_cpus:
        return f"resources.cpus: no node {where} offers a CPU. Start a worker."
    candidates = [node for node in nodes if node.get("GPU") or not request.gpus]
    largest = max(candidates, key=lambda node: node.get("CPU", 0))
    return (
        f"resources.cpus: a trial asks for {request}, and the most {where} is {describe(largest)}. "
        "Lower resources.cpus, or use a larger machine."
    )


def fair_slots(request: TrialResources, total: Amounts, others: Sequence[Amounts]) -> int:
    """The most slots that a sweep may take, by max-min fairness.

    It gets an equal part of the cluster, and its part of whatever other sweeps don't want.

    Args:
        request: What each of this sweep's trials takes.
        total: The resources of all usable nodes.
        others: The resources that each other sweep wants.
    """

    def share(name: str) -> float:
        left = total.get(name, 0)
        for served, wanted in enumerate(sorted(other.get(name, 0) for other in others)):
            unserved = len(others) - served + 1  # this sweep is served last
            left -= min(wanted, left / unserved)
        return left

    slots = share("CPU") / request.cpus
    if request.gpus:
        slots = min(slots, share("GPU") * request.per_gpu)
    return math.ceil(slots - 1e-9)  # upwards, so that no slot is left over between the sweeps
