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
from sweeps.cluster.sharing import OtherSweeps
from sweeps.cluster.slots import Amounts, counted, fair_slots, request_on, why_no_node_fits
from sweeps.folder.sweep_folder import SweepFolder
from sweeps.planning.plan import Plan
from sweeps.results.progress import Progress

logger = logging.getLogger(__name__)

POLL_SECONDS = 1.0
REMIND_SECONDS = 300
# How long `resources.wait: auto` waits for a first node, without an autoscaler and with one.
JOIN_SECONDS, AUTOSCALER_SECONDS = 60, 1800
# The autoscaler is asked to double the cluster's slots, but for a number within these bounds.
MIN_GROWTH, MAX_GROWTH = 16, 512


class Capacity:
    """The slots of a Ray that was started for this sweep alone, and so never changes.

    Attributes:
        request: What one trial takes.
        work: How many trials or tasks have not ended. Whoever runs them keeps it current.
        probe: The check that a node must pass. None on a Ray that was started here.
        retries: How often a trial or task that fails is tried again.
        unfit_nodes: The ids of the nodes that failed the probe.
    """

    probe: Probe | None = None
    retries = 2

    def __init__(self, plan: Plan, nodes: Sequence[Amounts]) -> None:
        self.request = request_on(plan.config.resources, nodes)
        self.work = plan.trials_left(())
        self.unfit_nodes: frozenset[str] = frozenset()
        self._concurrency = plan.config.search.concurrency
        self._slots = sum(map(self.request.slots_on, nodes))

    @property
    def slots(self) -> int:
        """How many trials may run now. At least one, so that one is waiting when a node joins."""
        return max(1, min(self._slots, self._concurrency or self._slots))

    @property
    def node_selector(self) -> dict[str, str]:
        """Ray's label selector for all nodes but the unfit ones."""
        unfit = ",".join(sorted(self.unfit_nodes))
        return {"ray.io/node-id": f"!in({unfit})"} if unfit else {}


class ClusterCapacity(Capacity):
    """The slots of a cluster, whose nodes come and go, and which other sweeps may share."""

    probe: Probe
    retries = 5  # losing a spot node is no fault of a trial's

    def __init__(self, plan: Plan, folder: SweepFolder, progress: Progress) -> None:
        self._nodes, self._on_offer = live_nodes({}), nodes_on_offer()
        super().__init__(plan, [*(n.amounts for n in self._nodes.values()), *self._on_offer])
        self.probe = Probe.of(folder, needs_cuda=bool(self.request.gpus))
        self._progress, self._wait = progress, plan.config.resources.wait
        self._other_sweeps, self._demand = OtherSweeps(self.probe.sweep_id), Demand(self.request)
        self._usable: list[Node] = []
        self._others_want: list[Amounts] = []
        self._last_status, self._reported_at = "", 0.0

    def wait_for_nodes(self) -> None:
        """Wait until a node has room for a trial, and all such nodes have passed the probe.

        Raises:
            InputError: A node failed the probe, or none came within `resources.wait`.
        """
        wait = self._automatic_wait() if self._wait is None else self._wait
        deadline = time.monotonic() + wait
        while True:
            fitting = self._refresh()
            if faults := [node.fault for node in fitting if node.fault]:
                more = f" The check failed on {len(faults) - 1} more." if len(faults) > 1 else ""
                raise InputError(f"{faults[0]}{more}")
            if fitting and all(node.is_probed for node in fitting):
                self._report(self._status())
                return
            if not fitting and time.monotonic() >= deadline:
                known = [*(node.amounts for node in self._nodes.values()), *self._on_offer]
                raise InputError(
                    f"{why_no_node_fits(self.request, known, 'in this cluster')} "
                    "If such a node is on its way, raise resources.wait."
                )
            if not fitting:
                self._report(f"no node has {self.request} for a trial. Waiting up to {wait:g} s")
            time.sleep(POLL_SECONDS / 5)

    def follow(self, is_over: threading.Event) -> None:
        """Keep the slots and the unfit nodes current, until `is_over` is set."""
        while not is_over.wait(POLL_SECONDS):
            try:
                for node in self._refresh():
                    if node.fault and node.id not in self.unfit_nodes:
                        self.unfit_nodes |= {node.id}
                        self._progress.warn(f"{node.fault} The sweep goes on without that node.")
                self._report(self._status())
            except Exception:  # the last count stands, and the next attempt may succeed
                logger.exception("The state of the cluster could not be read")

    def close(self) -> None:
        self._demand.close()
        self._other_sweeps.leave()

    def _automatic_wait(self) -> float:
        if not self._on_offer:
            return JOIN_SECONDS
        can_add_a_fitting_node = any(map(self.request.slots_on, self._on_offer))
        return AUTOSCALER_SECONDS if can_add_a_fitting_node else 0

    def _refresh(self) -> list[Node]:
        """Count the slots again, and ask for more. Returns the nodes that are large enough."""
        request, self._nodes = self.request, live_nodes(self._nodes)
        fitting = [node for node in self._nodes.values() if request.slots_on(node.amounts)]
        for node in fitting:
            if not node.is_probed:
                node.advance_probe(self.probe)
        self._usable = [node for node in fitting if node.is_probed and not node.fault]
        slots = sum(request.slots_on(node.amounts) for node in self._usable)
        total = Counter[str]()
        for node in self._usable:
            total.update(node.amounts)
        wanted = min(self.work, self._concurrency or self.work)
        could_use = {name: each * min(wanted, slots) for name, each in request.amounts.items()}
        self._others_want = self._other_sweeps.exchange(could_use)
        self._slots = min(slots, fair_slots(request, total, self._others_want))
        # Ask for no more nodes while one is being probed, or has failed: the next would fail too.
        is_settled = len(self._usable) == len(fitting)
        growth = min(wanted - self._slots, max(MIN_GROWTH, slots), MAX_GROWTH)
        fits_now = request.slots_on(ray.available_resources()) >= growth
        self._demand.set(growth if is_settled and not fits_now else 0)
        return fitting

    def _status(self) -> str:
        if not self._usable:
            return f"no node has {self.request} for a trial now. Waiting for one"
        nodes, trials = counted(len(self._usable), "node"), counted(self.slots, "trial")
        status = f"{nodes}, and up to {trials} at once"
        if self._others_want:
            status += f", beside {counted(len(self._others_want), 'other sweep')}"
        return status

    def _report(self, status: str) -> None:
        """Show the status when it changes, and now and then while there is no node."""
        is_due = not self._usable and time.monotonic() - self._reported_at > REMIND_SECONDS
        if status != self._last_status or is_due:
            self._last_status, self._reported_at = status, time.monotonic()
            self._progress.tell_of_cluster(f"{status}.")


@contextmanager
def cluster_capacity(plan: Plan, folder: SweepFolder, progress: Progress) -> Iterator[Capacity]:
    """Wait for a usable node, and then keep the capacity current in a thread, for the block."""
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
