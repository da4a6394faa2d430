import json

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from rbm_core.fidelity import distances
from rbm_core.fidelity.comparison import compare
from rbm_core.fidelity.verdicts import is_off


def rows(count, seed, share=0.3, noise=0.15):
    """Two clusters, of which the second has `share` of the rows."""
    random, patterns = np.random.default_rng(seed), np.random.default_rng(9).random((2, 50)) < 0.5
    chosen = patterns[(random.random(count) < share).astype(int)]
    return (chosen ^ (random.random(chosen.shape) < noise)).astype(np.float32)


TRAIN, HELD_OUT = rows(600, 0), rows(600, 1)


def codes(result):
    return [warning["code"] for warning in result["warnings"]]


def test_the_distances_are_those_of_their_definitions():
    x, y = rows(40, 0)[:, :9], rows(40, 1)[:, :9]
    covariances = [np.cov(each.T, bias=True)[np.triu_indices(9, 1)] for each in (x, y)]
    assert distances.pair_covariances(x) == pytest.approx(covariances[0], abs=1e-6)
    expected = np.corrcoef(*covariances)[0, 1], np.polyfit(covariances[1], covariances[0], 1)[0]
    assert distances.regression(*covariances) == pytest.approx(expected)
    for part in x, x[:5]:
        singular = np.linalg.svd(part - part.mean(0))[1] / np.sqrt(len(part))
        assert distances.spectrum(part)[::-1] == pytest.approx(singular, abs=1e-5)
    own, other = np.sort(cdist(x, x, "cityblock"))[:, 1], cdist(x, y, "cityblock").min(1)
    assert (own == other).any()
    expected = np.mean(own < other) + np.mean(own == other) / 2
    assert distances.adversarial_accuracy(x, y) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(2, 8))
def test_rows_from_the_same_source_pass(seed):
    result = compare(rows(1000, seed), HELD_OUT, TRAIN, seed)
    assert codes(result) == []
    assert 0.6 < result["fidelity"] < 1.6


def test_wrong_weights_of_the_modes_show_in_the_clusters():
    result = compare(rows(1000, 2, share=0.6), HELD_OUT, TRAIN)
    assert codes(result) == ["samples_unlike_data"]
    assert result["scores"]["cluster_gap"]["samples"] == pytest.approx(0.3, abs=0.06)
    assert is_off(result["scores"], "cluster_gap")
    assert result["fidelity"] < 0.5


def test_independent_units_have_the_means_and_nothing_else():
    samples = np.random.default_rng(0).random((1000, 50)) < HELD_OUT.mean(0)
    scores = compare(samples, HELD_OUT)["scores"]
    assert not is_off(scores, "means_rmse")
    assert all(is_off(scores, name) for name in ("covariances_r", "spectrum_rmse", "aats_data"))


@pytest.mark.parametrize("flipped", [0, 1])
def test_copies_of_training_rows_are_caught_even_with_a_unit_changed(flipped):
    many = rows(30_000, 0)  # far more than one set of those that are compared
    copies = many[:500].copy()
    copies[:, :flipped] = 1 - copies[:, :flipped]
    result = compare(copies, HELD_OUT, many)
    assert "samples_copy_data" in codes(result)
    assert result["scores"]["exact_copies"]["samples"] == 1 - flipped
    assert "samples_copy_data" in codes(compare(copies, many))  # and with no held-out rows


def test_few_wide_sparse_rows_and_grey_rows_pass_for_what_they_are():
    samples, real = np.split(np.random.default_rng(0).random((300, 20_000)) < 0.01, [200])
    assert codes(compare(samples, real)) == []
    grey = np.full((300, 60), 0.5, np.float32)
    assert codes(compare(grey, grey, grey)) == []


def test_one_common_row_hides_no_copying():
    train, held_out = rows(4000, 0), rows(500, 1)
    train[::7], held_out[::7] = 0, 0
    assert "samples_copy_data" in codes(compare(train[:1000], held_out, train))


def test_rows_that_repeat_by_nature_are_no_copies():
    samples, real, train = (rows(600, seed, noise=0.002) for seed in range(3))
    result = compare(samples, real, train)
    assert result["scores"]["exact_copies"]["samples"] > 0.9
    assert codes(result) == []


def test_a_fair_model_of_a_complete_list_of_rows_meets_the_training_rows_by_chance():
    every = rows(2000, 0)
    result = compare(np.random.default_rng(0).choice(every, 1000), every[:500], every[500:1500])
    assert result["scores"]["exact_copies"]["samples"] > 0.4
    assert codes(result) == []


@pytest.mark.parametrize("units", [1, 2, 30])
def test_constant_rows_give_finite_scores(units):
    same = np.ones((20, units), np.uint8)
    result = json.loads(json.dumps(compare(same[:10], same, same), allow_nan=False))
    assert (result["fidelity"], result["warnings"]) == (1, [])
