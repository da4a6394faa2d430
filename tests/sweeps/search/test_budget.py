from types import SimpleNamespace

import pytest

from sweeps.search import budget as budget_module
from sweeps.search.budget import Budget
from tests.sweeps.results.made_up_sweeps import facts_of


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(budget_module, "time", clock)
    return clock


def test_compiling_side_by_side_is_refunded_once_and_for_good(workdir, clock):
    folder = facts_of([]).folder
    budget = Budget(folder, 20)
    budget.start()
    budget.hear_report(0)
    clock.now = 35
    assert budget.is_spent()
    budget.hear_report(30)
    budget.hear_report(29)
    assert budget.seconds_left == 15
    budget.stop()
    assert Budget(folder, 20).seconds_left == 15


def test_the_wait_for_the_first_worker_is_free_unless_none_ever_comes(workdir, clock):
    folder = facts_of([]).folder
    served, starved = Budget(folder, 20), Budget(folder, 20)
    served.start()
    starved.start()
    clock.now = 50
    assert served.seconds_left == starved.seconds_left == 20
    served.hear_report(0)
    clock.now = 55
    served.hear_report(0)
    assert served.seconds_left == 15
    clock.now = budget_module.FREE_START_SECONDS + 20
    assert starved.is_spent()


def test_scoring_after_the_time_is_up_is_not_charged_to_a_later_budget(workdir, clock):
    folder = facts_of([]).folder
    budget = Budget(folder, 20)
    budget.start()
    clock.now = 500
    budget.stop()
    assert budget.is_spent()
    assert Budget(folder, 60).seconds_left == 40
