import itertools
import math
from dataclasses import replace

import optuna
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage

from sweeps.cluster.capacity import Capacity
from sweeps.folder.records import TrialRecord
from sweeps.planning.manifest import create_folder
from sweeps.planning.plan import plan_sweep
from sweeps.search.ledger import Ledger
from sweeps.tune.searcher import PeakSearcher


def search(path, overrides, score=lambda settings: -1.0, restart_after=None):
    """The settings proposed, one at a time. A score may be "pruned", or None for divergence."""
    plan = plan_sweep("bars_and_stripes", overrides)
    ledger = Ledger(create_folder(plan, path, None), plan.objectives, [])
    searcher = PeakSearcher(plan, ledger, Capacity(plan, [{"CPU": 1}]))
    for number in range(plan.trials):
        record = TrialRecord.from_json(searcher.suggest(str(number))["record"])
        value = score(record.settings)
        ledger.folder.model(number).touch()
        if value == "pruned":
            level = -record.settings["learning_rate"]
            ledger.report(replace(record, at_peak={"log_likelihood": level}), {}, "pruned")
        else:
            reason = "diverged" if value is None else "xi_peak"
            ledger.report(replace(record, log_likelihood=value), {}, reason)
        searcher.on_trial_complete(str(number))
        if number == restart_after:
            ledger = Ledger(
                ledger.folder, plan.objectives, [], earlier=ledger.folder.read_records()
            )
            searcher = PeakSearcher(plan, ledger, Capacity(plan, [{"CPU": 1}]))
    searcher.close()
    return [record.settings for record in ledger.records.values()]


def later_rates(path, score):
    """The last 30 of 50 rates from 1e-4 to 1e4, in each of three searches."""
    wide = ["trial.learning_rate={low: 1e-4, high: 1e4, log: true}", "search.trials=50"]
    searches = (search(path / str(seed), [*wide, f"seed={seed}"], score) for seed in range(3))
    return [settings["learning_rate"] for proposals in searches for settings in proposals[20:]]


def test_tpe_moves_towards_the_higher_likelihood(tmp_path):
    rates = later_rates(tmp_path, lambda s: -abs(math.log10(s["learning_rate"]) + 2))
    assert sum(1e-3 < rate < 1e-1 for rate in rates) >= 40  # 22 by chance


def test_tpe_learns_to_avoid_what_diverges(tmp_path):
    def score(settings):
        # The best rates lie at the cliff's edge, so only the failures keep the search from it.
        return None if settings["learning_rate"] > 1 else math.log(settings["learning_rate"])

    # When Optuna is told FAIL instead, about 80 of the 90 go there.
    assert sum(rate > 10 for rate in later_rates(tmp_path, score)) <= 28


@pytest.mark.parametrize("method", ["tpe", "random"])
def test_the_seed_decides_the_proposals(tmp_path, method):
    first, again, other = (
        search(tmp_path / name, [f"seed={seed}", f"search.method={method}", "search.trials=14"])
        for name, seed in (("a", 1), ("b", 1), ("c", 2))
    )
    assert first == again != other
    assert len({settings["learning_rate"] for settings in first}) == 14


@pytest.mark.parametrize(
    "overrides",
    [
        ["trial.sampler=[cd, pt]", "trial.temperatures={low: 2, high: 9}", "search.trials=16"],
        ["search.method=grid", "trial={batch_size: [1, 2, 3, 4], momentum: [0, 0.1, 0.2, 0.3]}"],
    ],
)
def test_a_search_that_is_rebuilt_from_the_folder_proposes_the_same(tmp_path, overrides):
    def score(settings):
        return None if settings["learning_rate"] > 0.2 else settings["learning_rate"]

    whole = search(tmp_path / "whole", overrides, score)
    assert len(whole) == 16  # so the search goes on after the restart
    assert search(tmp_path / "broken", overrides, score, restart_after=11) == whole


def test_a_range_of_integers_includes_both_ends(tmp_path):
    proposals = search(tmp_path, ["trial.gibbs_steps={low: 1, high: 3}", "search.method=random"])
    assert {repr(settings["gibbs_steps"]) for settings in proposals} == {"1", "2", "3"}


def test_a_grid_visits_each_point_once(tmp_path):
    lists = ["trial.learning_rate=[0.1, 0.2, 0.3]", "trial.weight_decay=[0, 1e-3]"]
    proposals = search(tmp_path, [*lists, "search.method=grid"])
    points = [(s["learning_rate"], s["weight_decay"]) for s in proposals]
    assert points == list(itertools.product([0.1, 0.2, 0.3], [0, 0.001]))


@pytest.mark.parametrize("method", ["tpe", "grid"])
def test_a_samplers_own_settings_are_searched_only_when_it_is_chosen(tmp_path, method):
    own = {"cd": set(), "rdm": {"chains"}, "pt": {"chains", "temperatures"}}
    own["fpcd"] = {"chains", "fast_rate", "fast_decay"}
    lists = (
        "{sampler: [cd, rdm, pt, fpcd], chains: [5, 9], temperatures: [2, 3], fast_rate: [1, 2]}"
    )
    proposals = search(tmp_path, [f"trial={lists}", f"search.method={method}"])
    assert len(proposals) == (1 + 2 + 4 + 4 if method == "grid" else 24)
    assert {settings["sampler"] for settings in proposals} == own.keys()
    journal = JournalStorage(JournalFileBackend(str(tmp_path / "optuna.journal")))
    told = optuna.load_study(study_name=None, storage=journal).trials
    for settings, trial in zip(proposals, told, strict=True):
        expected = own[settings["sampler"]]
        assert settings.keys() & set().union(*own.values()) == expected
        assert trial.params.keys() == {"sampler"} | expected - {"fast_decay"}


def test_the_search_opens_with_the_given_points_and_fills_in_the_rest(tmp_path):
    opening = "search.start=[{learning_rate: 0.1, weight_decay: 1e-4}, "
    opening += "{learning_rate: 0.2}, {learning_rate: 0.2}]"
    first, second, third, fourth = search(tmp_path, [opening, "search.trials=4"])
    assert (first["learning_rate"], first["weight_decay"]) == (0.1, 1e-4)
    assert second["learning_rate"] == third["learning_rate"] == 0.2 != fourth["learning_rate"]
    assert second["weight_decay"] != third["weight_decay"]


@pytest.mark.parametrize("method", ["tpe", "random"])
def test_no_point_of_a_finite_space_is_run_twice_while_another_is_untried(tmp_path, method):
    lists = "trial={sampler: [cd, pt], temperatures: [2, 3], batch_size: {low: 1, high: 6}}"
    overrides = [lists, f"search.method={method}", "search.trials=20"]
    proposals = search(tmp_path, overrides, lambda s: -s["batch_size"], restart_after=12)
    points = [(s["sampler"], s.get("temperatures"), s["batch_size"]) for s in proposals]
    assert (len(points), len(set(points[:18]))) == (20, 18)


def test_tpe_learns_to_avoid_what_is_pruned(tmp_path):
    def score(settings):
        return "pruned" if settings["learning_rate"] > 1 else math.log(settings["learning_rate"])

    assert sum(rate > 10 for rate in later_rates(tmp_path, score)) <= 28  # 34 by chance
