import os
import signal
import threading
import time

import numba
import numpy as np
import pytest
import torch

from rbm_core.backends.backend import KERNELS
from rbm_core.backends.kernels import team
from rbm_core.backends.kernels.team import Crowding, meet, run_as_team, team_size
from rbm_core.model.random_numbers import repeating_uniform
from rbm_core.system.threads import threads
from tests.builders import chains_at, random_ladder, random_model, random_rows


@numba.njit(nogil=True)
def relay(values, rounds, member):
    """Each takes its neighbour's value, plus one. Any that ran ahead would take a stale one."""
    if member.number >= len(values):
        raise MemoryError("no room")
    for _ in range(rounds):
        value = values[(member.number + 1) % len(values)]
        if not meet(member):
            return
        values[member.number] = value + 1
        if not meet(member):
            return


def test_none_runs_ahead():
    values = np.array([0, 10**6, 2 * 10**6])
    run_as_team(3, relay, values, 90)
    assert values.tolist() == [90, 10**6 + 90, 2 * 10**6 + 90]


def test_a_fault_in_one_thread_releases_the_others():
    with pytest.raises(MemoryError, match="no room"):
        run_as_team(3, relay, np.zeros(2, np.int64), 10**15)


def test_ctrl_c_ends_every_thread():
    values, before = np.zeros(3, np.int64), set(threading.enumerate())

    def interrupt():
        while not values.any():
            pass
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    (interrupter := threading.Thread(target=interrupt, daemon=True)).start()
    with pytest.raises(KeyboardInterrupt):
        run_as_team(3, relay, values, 10**15)
    interrupter.join()
    assert set(threading.enumerate()) <= before


def test_ctrl_c_while_the_threads_start_leaves_none_at_work(monkeypatch):
    values, start, started = np.zeros(3, np.int64), threading.Thread.start, []

    def start_and_interrupt_the_last(thread):
        start(thread)
        started.append(thread)
        if len(started) == len(values):
            time.sleep(0.2)  # for a team that would not wait
            raise KeyboardInterrupt

    monkeypatch.setattr(threading.Thread, "start", start_and_interrupt_the_last)
    with pytest.raises(KeyboardInterrupt):
        run_as_team(3, relay, values, 10**15)
    for thread in started:
        thread.join()
    assert not values.any()


def test_small_work_gets_one_thread_and_large_work_all():
    with threads(3):
        assert [team_size(30 * 16 * 8), team_size(100 * 784 * 500)] == [1, 3]


@pytest.mark.parametrize(("cores", "allowed"), [(7.9, 8), (7.1, 7), (3.8, 4), (0.4, 1)])
def test_teams_keep_to_the_cores_that_the_last_one_had(cores, allowed):
    (crowding := Crowding()).note(8, cores, seconds=1000)
    assert [crowding.allows(8), crowding.allows(1)] == [allowed, 1]
    crowding.note(8, cores, seconds=0)
    assert crowding.allows(8) == 8


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_a_team_that_had_one_core_is_followed_by_one_thread(monkeypatch):
    monkeypatch.setattr(team, "PATIENCE", 10**6)
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})  # of this thread, and those that it starts
    try:
        run_as_team(3, relay, np.zeros(3, np.int64), 300)
    finally:
        os.sched_setaffinity(0, cores)
    with threads(3):
        assert team_size(10**9) == 1


@pytest.mark.parametrize("chains", [2, 13])
def test_threads_change_no_bit_of_ais_or_a_point(teams, chains):
    model, ladder, x = random_model(70, 65, 0.2), random_ladder(70, 65), random_rows(700, 70)

    def results(count):
        with threads(count):
            return (
                KERNELS.walk_chains(model, ladder, chains_at(x[:chains], 65), [0, 0.1, 0.9, 1], 3),
                KERNELS.row_means(model, x, ["complement"], repeating_uniform(3, x.device)),
            )

    alone = results(1)
    teams.clear()
    torch.testing.assert_close(results(3), alone, rtol=0, atol=0)
    assert teams == {3}
