import math
from dataclasses import replace

import numpy as np
import pytest

from rbm_core.errors import InputError
from sweeps.folder.records import TrialRecord
from sweeps.planning.plan import plan_sweep
from sweeps.search.pruning import Bar, bar_of, is_hopeless

EPOCHS = np.arange(0, 1000, 10)
BAR = Bar(level=-10, epochs=300)


def pruned_at(levels):
    hopeless = (n for n in range(1, len(EPOCHS) + 1) if is_hopeless(EPOCHS[:n], levels[:n], BAR))
    return next((EPOCHS[n - 1] for n in hopeless), None)


def rising_to(level, time_scale):
    return level - (level + 20) * np.exp(-EPOCHS / time_scale)


def test_a_curve_that_levels_off_below_the_bar_is_pruned_early():
    assert pruned_at(rising_to(-13, 10)) <= 100


def test_a_curve_that_falls_from_the_start_is_pruned_early():
    assert pruned_at(-20 - EPOCHS / 10) == 60


@pytest.mark.parametrize("time_scale", [10, 100, 250])
def test_a_slow_learner_that_will_win_is_kept(time_scale):
    assert pruned_at(rising_to(-9.9, time_scale)) is None


def test_a_trial_may_idle_on_the_saddle_for_as_long_as_the_leader_trained():
    assert pruned_at(np.full(len(EPOCHS), -20.0)) == BAR.epochs


def finished(curve, score, reason="xi_peak"):
    record = TrialRecord(0, 0, {}, at_peak={"log_likelihood": curve}, peak_epoch=7)
    return replace(record, log_likelihood=score).stopped(reason)


def test_no_single_overestimate_sets_the_bar():
    records = [finished(5, 5), finished(0, -9), finished(-8, 0), finished(9, 9, "pruned")]
    assert bar_of(records, "log_likelihood") == Bar(-8, 7)
    assert bar_of(records[:1], "log_likelihood") is None


def test_with_labels_a_lower_error_is_a_higher_bar():
    records = [replace(finished(0, 0), at_peak={"feature_error": e}) for e in (0.1, 0.4, 0.2)]
    assert 0.2 < math.exp(-bar_of(records, "validation_error").level) < 0.24


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["search.objective=[validation_error, log_likelihood]"], "keep one objective"),
        (["search={method: table}", "trial.lambda=[0, 1]"], "a table needs a score"),
    ],
)
def test_a_search_that_pruning_would_spoil_is_refused(overrides, message):
    with pytest.raises(InputError, match=message):
        plan_sweep("digits", [*overrides, "search.prune=true"])


def test_a_trial_that_will_be_balanced_is_credited_with_what_its_sampler_has_gained():
    def balanced(sampler, curve, score):
        settings, at_peak = {"sampler": sampler, "balanced": True}, {"log_likelihood": curve}
        return TrialRecord(0, 0, settings, "finished", log_likelihood=score, at_peak=at_peak)

    records = [balanced("ptt", -10, -10), balanced("ptt", -11, -11)]
    assert bar_of(records, "log_likelihood", "cd") is None
    records.append(balanced("cd", -30, -12))
    assert [bar_of(records, "log_likelihood", kind).level for kind in ("ptt", "cd")] == [-11, -29]
