"""How many trials a sweep may run now, as its cluster grows, shrinks and is shared."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import ray

from rbm_core.errors import InputError
from sweeps.cluster.autoscaling import Demand, nodes_on_offer
from sweeps.cluster.nodes import Node, live_nodes
from sweeps.cluster.probe import Probe
from sweeps.cluster.sharing import Neighbours
from sweeps.cluster.slots import Amounts, fair_slots, request_on, unmet
from sweeps.folder.sweep_folder import SweepFolder
from sweeps.planning.plan import Plan
from sweeps.results.progress import Progress

logger = logging.getLogger(__name__)

LOOK_SECONDS = 1.0
REMIND_SECONDS = 300
JOIN_SECONDS, AUTOSCALER_SECONDS = 60, 1800  # what `resources.wait: auto` stands for
MIN_GROWTH, MAX_GROWTH = 16, 512  # slots asked for at a time. Between them, the cluster doubles


class Capacity:
    """That of a Ray which was started for this sweep alone, and so never changes."""

    probe: Probe | None = None
    retries = 2

    def __init__(self, plan: Plan, nodes: Sequence[Amounts]) -> None:
        self.request = request_on(plan.config.resources, nodes)
        # The trials or tasks that have not ended. The driver keeps it current.
        self.work = plan.trials_left(())
        self.unfit_nodes: frozenset[str] = frozenset()
        self._concurrency = plan.config.search.concurrency
        self._slots = sum(map(self.request.slots_on, nodes))

    @property
    def slots(self) -> int:
        """At least one, so that a trial is waiting when a node comes."""
        return max(1, min(self._slots, self._concurrency or self._slots))

    @property
    def node_selector(self) -> dict[str, str]:
        unfit = ",".join(sorted(self.unfit_nodes))
        return {"ray.io/node-id": f"!in({unfit})"} if unfit else {}


class ClusterCapacity(Capacity):
    probe: Probe
    retries = 5  # losing a spot node is no fault of a trial's

    def __init__(self, plan: Plan, folder: SweepFolder, progress: Progress) -> None:
        self._nodes, self._on_offer = live_nodes({}), nodes_on_offer()
        super().__init__(plan, [*(n.amounts for n in self._nodes.values()), *self._on_offer])
        self.probe = Probe.of(folder, needs_cuda=bool(self.request.gpus))
        self._progress, self._wait = progress, plan.config.resources.wait
        self._neighbours, self._demand = Neighbours(self.probe.sweep_id), Demand(self.request)
        self._usable: list[Node] = []
        self._others: list[Amounts] = []
        self._news, self._told_at = "", 0.0

    def wait_for_nodes(self) -> None:
        """Until a node fits, and all that fit have passed the probe."""
        can_grow = any(map(self.request.slots_on, self._on_offer))
        usual = AUTOSCALER_SECONDS if can_grow else 0 if self._on_offer else JOIN_SECONDS
        wait = usual if self._wait is None else self._wait
        deadline = time.monotonic() + wait
        while True:
            fitting = self._look()
            if faults := [node.fault for node in fitting if node.fault]:
                more = f" So it is with {len(faults) - 1} more." if faults[1:] else ""
                raise InputError(f"{faults[0]}{more}")
            if fitting and all(node.is_probed for node in fitting):
                self._tell(self._summary())
                return
            if not fitting and time.monotonic() >= deadline:
                known = [*(node.amounts for node in self._nodes.values()), *self._on_offer]
                raise InputError(
                    f"{unmet(self.request, known, 'in this cluster')} "
                    "If such a node is on its way, raise resources.wait."
                )
            if not fitting:
                self._tell(f"no node has {self.request} for a trial. Waiting up to {wait:g} s")
            time.sleep(LOOK_SECONDS / 5)

    def follow(self, is_over: threading.Event) -> None:
        while not is_over.wait(LOOK_SECONDS):
            try:
                for node in self._look():
                    if node.fault and node.id not in self.unfit_nodes:
                        self.unfit_nodes |= {node.id}
                        self._progress.warn(f"{node.fault} The sweep goes on without that node.")
                self._tell(self._summary())
            except Exception:  # the last count stands, and the next look may succeed
                logger.exception("The cluster could not be looked at")

    def close(self) -> None:
        self._demand.set(0)
        self._neighbours.leave()

    def _look(self) -> list[Node]:
        """Bring the count up to date. Returns the nodes that are large enough."""
        request, self._nodes = self.request, live_nodes(self._nodes)
        fitting = [node for node in self._nodes.values() if request.slots_on(node.amounts)]
        for node in fitting:
            if not node.is_probed:
                node.advance_probe(self.probe)
        self._usable = [node for node in fitting if node.is_probed and not node.fault]
        slots, total = sum(request.slots_on(node.amounts) for node in self._usable), Counter[str]()
        for node in self._usable:
            total.update(node.amounts)
        wanted = min(self.work, self._concurrency or self.work)
        wish = {name: each * min(wanted, slots) for name, each in request.amounts.items()}
        self._others = self._neighbours.exchange(wish)
        self._slots = min(slots, fair_slots(request, total, self._others))
        # A node that is being probed needs no successor, and one like a faulty node is no help.
        is_settled = len(self._usable) == len(fitting)
        growth = min(wanted - self._slots, max(MIN_GROWTH, slots), MAX_GROWTH)
        fits_now = request.slots_on(ray.available_resources()) >= growth
        self._demand.set(growth if is_settled and not fits_now else 0)
        return fitting

    def _summary(self) -> str:
        if not self._usable:
            return f"no node has {self.request} for a trial now. Waiting for one"
        nodes, others = len(self._usable), len(self._others)
        shared = f", beside {others} other sweep{'s' * (others > 1)}" if others else ""
        return (
            f"{nodes} node{'s' * (nodes > 1)}, and up to {self.slots} "
            f"trial{'s' * (self.slots > 1)} at once{shared}"
        )

    def _tell(self, news: str) -> None:
        is_due = not self._usable and time.monotonic() - self._told_at > REMIND_SECONDS
        if news != self._news or is_due:
            self._news, self._told_at = news, time.monotonic()
            self._progress.tell_of_cluster(f"{news}.")


@contextmanager
def cluster_capacity(plan: Plan, folder: SweepFolder, progress: Progress) -> Iterator[Capacity]:
    capacity, is_over = ClusterCapacity(plan, folder, progress), threading.Event()
    thread = threading.Thread(target=capacity.follow, args=[is_over], name="cluster", daemon=True)
    try:
        capacity.wait_for_nodes()
        thread.start()
        yield capacity
    finally:
        is_over.set()
        if thread.is_alive():
            thread.join()
        capacity.close()
