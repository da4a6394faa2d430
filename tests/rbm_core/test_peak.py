import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rbm_core.peak import PeakRule, Verdict, feature_curve, judge

T = np.arange(1000)


def replay(values, **rule):
    """(peak, last point, reason) for a curve that has a point at each epoch from 0."""
    for count in range(1, len(values) + 1):
        peak, reason = judge(PeakRule(**rule), range(count), values[:count])
        if reason:
            break
    return peak, count - 1, reason


def noise(seed, deviation):
    return np.random.default_rng(seed).normal(0, deviation, len(T))


def test_a_hump_stops_about_twice_as_late_as_its_peak():
    assert replay(T * np.exp(-T / 40), tolerance=0) == (40, 79, "xi_peak")


def test_an_early_peak_still_waits_for_the_patience():
    curve = np.r_[0, 5, 4.9 - 0.05 * T]
    assert replay(curve) == (1, 21, "xi_peak")
    assert replay(curve, patience=25) == (1, 26, "xi_peak")


def test_a_collapse_is_not_waited_for():
    assert replay(np.r_[np.arange(201.0), 50 - T]) == (200, 210, "xi_peak")


def test_a_curve_that_only_flattens_is_a_plateau():
    peak, last, reason = replay(5 * (1 - np.exp(-T / 10)))
    assert reason == "xi_plateau"
    assert peak == last
    assert 80 < last < 100  # the later half gains 1% once e^(−t/20) = 0.01


@pytest.mark.parametrize("deviation", [0.02, 0.1, 0.3])
def test_noise_on_a_plateau_is_seldom_taken_for_a_peak(deviation):
    level = 5 * (1 - np.exp(-T / 10))
    reasons = [replay(level + noise(seed, deviation))[2] for seed in range(50)]
    assert reasons.count("xi_plateau") >= 48


def test_a_noisy_hump_is_found():
    hump = 5 * T / 40 * np.exp(1 - T / 40)
    for seed in range(30):
        peak, _, reason = replay(hump + noise(seed, 0.05))
        assert reason == "xi_peak"
        assert hump[peak] > 4.85


def test_smoothing_passes_over_a_spike():
    curve = 5 * T / 40 * np.exp(1 - T / 40) + 2.0 * (T == 20)
    assert replay(curve)[0] == 20
    assert replay(curve, smoothing=9, tolerance=0) == (40, 83, "xi_peak")


def test_a_plateau_as_long_as_the_rise_before_it_is_survived():
    curve = np.interp(T, [0, 60, 115, 150, 400], [0, 10, 10, 16, 8]) + noise(0, 0.02)
    assert replay(curve)[::2] == (pytest.approx(150, abs=2), "xi_peak")


def test_epoch_zero_is_never_the_peak():
    assert judge(PeakRule(), [0], [1.0]) == Verdict(None, None)
    assert replay(-1.0 * T) == (1, 21, "xi_peak")


@pytest.mark.parametrize(
    ("points", "values"),
    [
        ([0, 5, 45], [0, -3, 0]),
        ([0, 40, 50], [0, -0.3, 0]),
        ([0, 8, 16, 27], [0, 1.1, 0.85, 1.1]),
    ],
    ids=["a deep dip", "a slow and shallow dip", "a sag after a first rise"],
)
def test_an_early_dip_is_survived(points, values):
    curve = np.interp(T, [*points, 70, 200], [*values, 3, -8])
    peak, _, reason = replay(curve)
    assert (peak, reason) == (70, "xi_peak")


def test_a_long_idle_start_is_survived():
    curve = np.interp(T, [0, 120, 200, 500], [0, 0, 4, 0]) + noise(0, 0.002)
    peak, _, reason = replay(curve)
    assert (peak, reason) == (200, "xi_peak")


def test_a_curve_that_never_moves_ends_as_a_plateau():
    assert replay(np.ones(1000)) == (1, 201, "xi_plateau")


def test_the_cap_keeps_the_best_point_so_far():
    assert replay(np.r_[np.arange(28.0), 26, 25, 24], max_epochs=30) == (27, 30, "max_epochs")


def test_without_patience_the_last_point_is_kept():
    assert replay(-1.0 * T, patience=None, max_epochs=50) == (50, 50, "max_epochs")


@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf])
def test_numbers_that_blow_up_leave_no_peak(bad):
    assert replay(np.array([0, 1, 2, bad, 3])) == (None, 3, "diverged")


@pytest.mark.parametrize(
    ("name", "value"),
    [("patience", 1), ("tolerance", -0.1), ("tolerance", 1), ("max_epochs", 0), ("smoothing", 2)],
)
def test_a_bad_setting_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        PeakRule(**{name: value})


@given(st.lists(st.floats(-1e6, 1e6), min_size=2, max_size=80), st.integers(2, 12))
def test_the_peak_is_the_best_trained_point_and_no_stop_comes_early(values, patience):
    peak, last, reason = replay(values, patience=patience)
    assert 1 <= peak <= last
    assert values[peak] == max(values[1 : last + 1])
    assert reason is None or last > min(patience, 10)


WALKS = st.lists(st.integers(-8, 8), min_size=3, max_size=90).map(
    lambda steps: np.cumsum(steps) / 4
)
RULES = st.builds(
    PeakRule,
    st.integers(2, 9),
    st.sampled_from([0, 0.125]),
    st.integers(1, 90),
    st.sampled_from([1, 5]),
)


def verdicts(rule, curve):
    return [judge(rule, np.arange(count), curve[:count]) for count in range(1, len(curve) + 1)]


@given(WALKS, RULES, st.integers(-1000, 1000))
def test_the_level_of_a_curve_does_not_matter_since_log_z0_is_arbitrary(curve, rule, shift):
    rule = replace(rule, smoothing=1)  # means of five would round differently
    assert verdicts(rule, curve) == verdicts(rule, curve + shift)


@given(WALKS, RULES)
def test_the_peak_moves_only_to_a_point_whose_weights_are_still_kept(curve, rule):
    earlier = None
    for latest, (peak, reason) in enumerate(verdicts(rule, curve)):
        assert peak == earlier or latest - rule.lag <= peak <= latest
        if reason:
            assert peak is not None
            break
        assert latest < rule.max_epochs
        earlier = peak


@given(st.floats(0.01, 10), st.integers(2, 9), st.sampled_from([1, 3]))
def test_a_curve_that_keeps_rising_is_not_stopped(slope, patience, smoothing):
    rule = PeakRule(patience, smoothing=smoothing)
    assert {reason for _, reason in verdicts(rule, slope * np.arange(60))} == {None}


@pytest.mark.parametrize(
    ("percents", "still_points", "kept"),
    [
        pytest.param([6, 4, 3, 2, 3, 4], 1, 3, id="a clear best"),
        pytest.param([6, 3, 2, 2.05, 2.08, 2.3], 1, 4, id="the last that is about as good"),
        pytest.param([2, 2, 8, 5, 3, 4], 1, 4, id="not the random features before the hump"),
        pytest.param([2, 1.5, 8, 5, 3, 4], 2, 4, id="not a lucky dip before anything is learned"),
        pytest.param([2, 3, 4, 5, 6, 7], 1, 5, id="the last, if training only harms"),
    ],
)
def test_the_point_that_is_kept_for_its_features(percents, still_points, kept):
    log_xi = [0] * still_points + [1] * (len(percents) - still_points)
    curve = feature_curve(np.array(percents) / 100, log_xi)
    assert judge(PeakRule(), range(len(curve)), curve).peak == kept


@pytest.mark.parametrize(("last", "kept"), [(12.1, 3), (12.3, 2)])
def test_at_a_high_error_a_later_point_may_cost_only_a_little(last, kept):
    curve = feature_curve(np.array([30, 20, 12, last]) / 100, [0, 1, 1, 1])
    assert judge(PeakRule(), range(4), curve).peak == kept


def test_features_that_blow_up_count_as_divergence():
    curve = feature_curve([0.5, np.nan], [0, np.nan])
    assert judge(PeakRule(), [0, 1], curve).reason == "diverged"
