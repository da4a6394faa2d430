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
    clock.now = 35
    assert budget.is_spent()
    budget.refund_compiling(30)
    budget.refund_compiling(29)
    assert budget.seconds_left == 15
    budget.stop()
    assert Budget(folder, 20).seconds_left == 15


def test_scoring_after_the_time_is_up_is_not_charged_to_a_later_budget(workdir, clock):
    folder = facts_of([]).folder
    budget = Budget(folder, 20)
    budget.start()
    clock.now = 500
    budget.stop()
    assert budget.is_spent()
    assert Budget(folder, 60).seconds_left == 40
