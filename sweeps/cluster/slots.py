"""The arithmetic of slots: how many trials fit on a node, and a sweep's share of a cluster."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sweeps.config.schema import Resources

Amounts = Mapping[str, float]
"""Of Ray's resources, by their names."""

AUTOMATIC_GPU_SHARE = 0.25


class TrialResources(NamedTuple):
    """What one trial takes."""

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
    """`gpus: auto` is settled here, by whether any of these nodes has one."""
    if resources.gpus is not None:
        return TrialResources(resources.cpus, resources.gpus)
    with_gpu = TrialResources(resources.cpus, AUTOMATIC_GPU_SHARE)
    is_offered = resources.device != "cpu" and any(map(with_gpu.slots_on, nodes))
    return with_gpu if is_offered else TrialResources(resources.cpus, 0)


def describe(amounts: Amounts) -> str:
    counts = {
        name: amounts.get(name, 0) for name in ("CPU", "GPU") if name == "CPU" or amounts.get(name)
    }
    return " and ".join(f"{n:g} {name}{'s' * (n == 0 or n > 1)}" for name, n in counts.items())


def unmet(request: TrialResources, nodes: Sequence[Amounts], where: str) -> str:
    """Why no node fits, and the fix."""
    most_cpus = max((node.get("CPU", 0) for node in nodes), default=0)
    has_gpu = any(node.get("GPU") for node in nodes)
    if request.gpus and not has_gpu:
        return (
            f"resources.gpus: there is no GPU {where} that can be used. Set resources.gpus=0, "
            "or auto, which uses one where there is one."
        )
    if not most_cpus:
        return f"resources.cpus: no node {where} offers a CPU. Start a worker."
    largest = max(
        (n for n in nodes if n.get("GPU") or not request.gpus), key=lambda n: n.get("CPU", 0)
    )
    return (
        f"resources.cpus: a trial asks for {request}, and the most {where} is {describe(largest)}. "
        "Lower resources.cpus, or use a larger machine."
    )


def fair_slots(request: TrialResources, total: Amounts, others: Sequence[Amounts]) -> int:
    """The most that one sweep may take: an equal part, and what the others have no use for."""

    def share(name: str) -> float:
        left, wishes = total.get(name, 0), sorted(other.get(name, 0) for other in others)
        for position, wish in enumerate(wishes):
            left -= min(wish, left / (len(wishes) - position + 1))
        return left

    slots = share("CPU") / request.cpus
    if request.gpus:
        slots = min(slots, share("GPU") * request.per_gpu)
    return math.ceil(slots - 1e-9)  # upwards, so that no slot is left over between the sweeps
