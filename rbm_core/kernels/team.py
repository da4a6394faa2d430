"""Threads that run one kernel together, each on its own part of every stage.

A stage often takes less than a millisecond, too little to sleep between. So they wait by spinning.
"""

from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import Any, NamedTuple

import numpy as np
import torch
from numba import typeof, types
from numba.core import cgutils
from numpy.typing import NDArray

from rbm_core.kernels.compilation import Definition, intrinsic, routine

ARRIVALS, DISBANDED = 0, 1
WORK_PER_THREAD = 1_000_000  # with less, threads would spend their time meeting


class Member(NamedTuple):
    number: int
    size: int  # of the team
    shared: NDArray[np.int64]


def team_size(multiply_adds: int) -> int:
    """For stages of so much dense work, within the threads that torch has been given."""
    return max(1, min(torch.get_num_threads(), multiply_adds // WORK_PER_THREAD))


def run_as_team(size: int, kernel: Any, *arguments: Any) -> None:
    """Each thread calls `kernel` with these arguments, and then its own `Member`."""
    shared = np.zeros(2, np.int64)
    if size == 1:
        kernel(*arguments, Member(0, 1, shared))
        return
    calls = [(*arguments, Member(number, size, shared)) for number in range(size)]
    kernel.compile(tuple(map(typeof, calls[0])))  # in this thread, where Ctrl-C can stop it
    with ThreadPoolExecutor(size) as pool:
        try:
            members = [pool.submit(kernel, *call) for call in calls]
            wait(members, return_when=FIRST_EXCEPTION)
        finally:
            shared[DISBANDED] = 1  # after a fault or Ctrl-C, none may wait for ever
    for member in members:
        member.result()


@routine
def own_part(count: int, member: Member) -> tuple[int, int]:
    return count * member.number // member.size, count * (member.number + 1) // member.size


@routine
def meet(member: Member) -> bool:
    """Wait until all have come this far, and see what they wrote. False means give up."""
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
    """Gives the value from before."""

    def code(context: Any, builder: Any, _: Any, given: Any) -> Any:
        data = context.make_array(array)(context, builder, given[0]).data
        return builder.atomic_rmw("add", cgutils.gep(builder, data, given[1]), given[2], "seq_cst")

    return types.int64(array, types.intp, types.int64), code
