"""The work after the search, as Ray tasks of a trial's size."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import ray

from sweeps.cluster.capacity import LOOK_SECONDS, Capacity
from sweeps.cluster.probe import Probe
from sweeps.selection.workers import Item, Result


def _on_a_sound_node(probe: Probe | None, task: Callable[..., Result], *arguments: Any) -> Result:
    if probe:
        probe.insist()
    return task(*arguments)


@dataclass(frozen=True)
class RayWorkers:
    shared_job: Any
    capacity: Capacity

    def map(self, task: Callable[..., Result], items: list[Item], *common: Any) -> Iterator[Result]:
        capacity, shared = self.capacity, list(map(ray.put, common))
        waiting = [(item, capacity.retries) for item in items]
        running: dict[Any, tuple[Item, int]] = {}
        try:
            while waiting or running:
                capacity.work = len(waiting) + len(running)
                while waiting and len(running) < capacity.slots:
                    item, retries = waiting.pop(0)
                    running[self._start(task, item, shared)] = item, retries
                for done in ray.wait(list(running), timeout=LOOK_SECONDS)[0]:
                    item, retries = running.pop(done)
                    try:
                        yield ray.get(done)
                    except OSError:  # by now the driver may know which node to avoid
                        if not retries:
                            raise
                        waiting.append((item, retries - 1))
        finally:
            capacity.work = 0
            for abandoned in running:
                ray.cancel(abandoned, force=True)

    def _start(self, task: Callable[..., Result], item: Item, shared: list[Any]) -> Any:
        capacity, remote = self.capacity, ray.remote(_on_a_sound_node)
        placed: Any = remote.options(
            num_cpus=capacity.request.cpus,
            num_gpus=capacity.request.gpus,
            label_selector=capacity.node_selector,
            max_retries=capacity.retries,
        )
        return placed.remote(capacity.probe, task, self.shared_job, item, *shared)
