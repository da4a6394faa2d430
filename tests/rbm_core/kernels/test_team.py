import numba
import numpy as np
import pytest

from rbm_core.kernels.team import meet, run_as_team


@numba.njit(nogil=True)
def relay(values, rounds, member):
    """Each takes its neighbour's value, plus one. Any that ran ahead would take a stale one."""
    for _ in range(rounds):
        value = values[(member.number + 1) % member.size]
        if not meet(member):
            return
        values[member.number] = value + 1
        if not meet(member):
            return


def test_none_runs_ahead():
    values = np.array([0, 10**6, 2 * 10**6])
    run_as_team(3, lambda member: relay(values, 90, member))
    assert values.tolist() == [90, 10**6 + 90, 2 * 10**6 + 90]


def test_a_fault_in_one_thread_releases_the_others():
    def work(member):
        if member.number == 2:
            raise MemoryError("no room")
        relay(np.zeros(3, np.int64), 10**15, member)

    with pytest.raises(MemoryError, match="no room"):
        run_as_team(3, work)
