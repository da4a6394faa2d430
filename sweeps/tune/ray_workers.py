"""The work after the search, as Ray tasks of a trial's size."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import ray

from sweeps.cluster.capacity import POLL_SECONDS, Capacity
from sweeps.cluster.probe import Probe
from sweeps.selection.workers import Item, Result


def _probe_and_run(probe: Probe | None, task: Callable[..., Result], *arguments: Any) -> Result:
    if probe:
        probe.require_fit_node()
    return task(*arguments)


@dataclass(frozen=True)
class RayWorkers:
    """`Workers` that run each item as a Ray task, within the sweep's slots.

    Attributes:
        shared_job: The reference of the `Job` in Ray's object store.
        capacity: How many tasks may run at once, and on which nodes.
    """

    shared_job: Any
    capacity: Capacity

    def map(self, task: Callable[..., Result], items: list[Item], *common: Any) -> Iterator[Result]:
        """Yield `task(job, item, *common)` for each item, in the order in which they end."""
        capacity, shared = self.capacity, list(map(ray.put, common))
        waiting = [(item, capacity.retries) for item in items]
        running: dict[Any, tuple[Item, int]] = {}
        try:
            while waiting or running:
                capacity.work = len(waiting) + len(running)
                while waiting and len(running) < capacity.slots:
                    item, retries = waiting.pop(0)
                    running[self._start(task, item, shared)] = item, retries
                ended, _ = ray.wait(list(running), timeout=POLL_SECONDS)
                for done in ended:
                    item, retries = running.pop(done)
                    try:
                        yield ray.get(done)
                    except OSError:  # if its node is unfit, the retry may know to avoid it
                        if not retries:
                            raise
                        waiting.append((item, retries - 1))
        finally:
            capacity.work = 0
            for abandoned in running:
                ray.cancel(abandoned, force=True)

    def _start(self, task: Callable[..., Result], item: Item, shared: list[Any]) -> Any:
        capacity, remote = self.capacity, ray.remote(_probe_and_run)
        placed: Any = remote.options(
            num_cpus=capacity.request.cpus,
            num_gpus=capacity.request.gpus,
            label_selector=capacity.node_selector,
            max_retries=capacity.retries,
        )
        return placed.remote(capacity.probe, task, self.shared_job, item, *shared)
