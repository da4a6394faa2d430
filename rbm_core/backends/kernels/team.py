"""Threads that run one kernel together, each on its own part of every stage.

A stage often takes less than a millisecond, too little to sleep between. So they wait by spinning.
"""

import time
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from threading import Event
from typing import Any, NamedTuple

import numpy as np
import torch
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from rbm_core.backends.kernels.compilation import Definition, entry_point, intrinsic, routine
from rbm_core.effort import WORK_PER_THREAD

ARRIVALS, DISBANDED = 0, 1
SLIGHT_LOSS = 0.3  # of a core
PATIENCE = 10  # after a crowded run, teams stay small for so many times its duration


class Member(NamedTuple):
    number: int
    size: int  # of the team
    shared: NDArray[np.int64]


class Crowding:
    """Shrinks teams while other programs use the cores.

    A thread that shares its core holds up all the rest whenever they wait for each other. So for a
    while, teams get only as many threads as the last crowded one really had cores.
    """

    def __init__(self) -> None:
        self._cores, self._until = 1, 0.0

    def allows(self, size: int) -> int:
        return min(size, self._cores) if time.monotonic() < self._until else size

    def note(self, size: int, cores: float, seconds: float) -> None:
        if (whole := max(1, int(cores + SLIGHT_LOSS))) < size:
            self._cores, self._until = whole, time.monotonic() + PATIENCE * seconds


crowding = Crowding()


def team_size(multiply_adds: int) -> int:
    """How many threads suit stages of so much work, up to the number that torch has been given."""
    return crowding.allows(max(1, min(torch.get_num_threads(), multiply_adds // WORK_PER_THREAD)))


def run_as_team(size: int, kernel: Any, *arguments: Any) -> None:
    """Each thread calls `kernel` with these arguments, and then its own `Member`."""
    shared = np.zeros(2, np.int64)
    if size == 1:
        kernel(*arguments, Member(0, 1, shared))
        return
    calls = [(*arguments, Member(number, size, shared)) for number in range(size)]
    entry_point(kernel, calls[0])  # compiles in this thread, where Ctrl-C can stop it
    # The pool won't wait for a thread whose start Ctrl-C cut short, so none may be at work yet.
    assembled = Event()

    def take_part(call: tuple[Any, ...]) -> float:
        assembled.wait()
        return 0.0 if shared[DISBANDED] else _share_of_a_core(kernel, call)

    started = time.monotonic()
    with ThreadPoolExecutor(size) as pool:
        try:
            members = [pool.submit(take_part, call) for call in calls]
            assembled.set()
            wait(members, return_when=FIRST_EXCEPTION)
        finally:
            shared[DISBANDED] = 1  # after a fault or Ctrl-C, none may wait for ever
            assembled.set()
    crowding.note(size, sum(member.result() for member in members), time.monotonic() - started)


def alone(kernel: Any, *arguments: Any) -> Callable[..., None]:
    """Bind a kernel's first arguments, for many short calls on one thread with the same types.

    numba would work out every argument's type in each call, which takes longer than a tiny step.
    """
    member, entry = Member(0, 1, np.zeros(2, np.int64)), None

    def call(*further: Any) -> None:
        nonlocal entry
        entry = entry or entry_point(kernel, (*arguments, *further, member))
        entry(*arguments, *further, member)

    return call


def _share_of_a_core(kernel: Any, arguments: tuple[Any, ...]) -> float:
    """Run `kernel`, and return the share of a core that this thread got meanwhile."""
    started, used = time.perf_counter(), time.thread_time()
    kernel(*arguments)
    return (time.thread_time() - used) / (time.perf_counter() - started)


@routine
def own_part(count: int, member: Member) -> tuple[int, int]:
    return count * member.number // member.size, count * (member.number + 1) // member.size


@routine
def meet(member: Member) -> bool:
    """A barrier: wait until all threads have come this far. False means that the team gave up."""
    if member.size == 1:
        return True
    everyone = (_add_atomically(member.shared, ARRIVALS, 1) // member.size + 1) * member.size
    while _add_atomically(member.shared, ARRIVALS, 0) < everyone:
        if _add_atomically(member.shared, DISBANDED, 0):
            return False
        _yield_the_core()
    return not _add_atomically(member.shared, DISBANDED, 0)


_yield_the_core = types.ExternalFunction("sched_yield", types.intc())


@intrinsic
def _add_atomically(_: Any, array: Any, place: Any, amount: Any) -> Definition:
    """Add `amount` to array[place], and return the value from before."""

    def code(context: Any, builder: Any, _: Any, given: Any) -> Any:
        data = context.make_array(array)(context, builder, given[0]).data
        return builder.atomic_rmw("add", cgutils.gep(builder, data, given[1]), given[2], "seq_cst")

    return types.int64(array, types.intp, types.int64), code
