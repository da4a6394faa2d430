from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.stats import chisquare

from rbm_core.backend import KERNELS
from rbm_core.data.dataset import Dataset, Rows
from rbm_core.fit import Fit
from rbm_core.pairing import Pairing
from rbm_core.pairs import OtherClasses, hard_pairs
from rbm_core.peak import PeakRule
from rbm_core.settings import Training, Watching
from tests.builders import both_paths, clustered_dataset, random_model, random_rows
from tests.oracles import Enumerated

DATA = clustered_dataset()
TRAINING = Training(5, 0.1, 16, lambda_=0.5, k=2, pairs_every=4)
changing_pairs = pytest.mark.parametrize("pairs", ["all", "hard"])


def new_fit(pairs, every=5, backend=KERNELS, **training):
    watching = Watching(every, PeakRule(patience=None, max_epochs=15))
    return Fit(DATA, replace(TRAINING, pairs=pairs, **training), watching, 3, backend)


def last_model(fit):
    while not fit.verdict.reason:
        fit.advance()
    return fit.replicas[0].model


def test_all_pairs_are_drawn_evenly_from_the_other_classes():
    train = Rows(np.zeros((9, 1), np.float32), np.array([2, 0, 0, 5, 0, 2, 0, 0, 5]))
    asked = Rows(np.zeros((4, 1), np.float32), np.array([0, 2, 5, 3]))  # no training row has 3
    for label, drawn in zip(asked.labels, OtherClasses(asked, train).draw(5000, 1), strict=True):
        counts = np.bincount(drawn, minlength=9)
        assert not counts[train.labels == label].any()
        assert chisquare(counts[train.labels != label]).pvalue > 0.001


def test_hard_pairs_are_those_whose_hidden_units_overlap_most():
    model, x = random_model(12, 6, scale=0.4), random_rows(80, 12, grey=True).numpy()
    rows, oracle = Rows(x, np.arange(80) % 3), Enumerated(*model)
    overlap = oracle.log_bhattacharyya(x.repeat(80, 0), np.tile(x, (80, 1))).reshape(80, 80)
    overlap[rows.labels[:, None] == rows.labels] = -np.inf
    found = hard_pairs(model, rows, rows, 3)
    assert np.mean(found == np.argsort(-overlap, axis=1)[:, :3]) > 0.98
    in_input = Dataset(rows, None, DATA.coding).with_neighbours(3).train.neighbours
    assert np.mean(found == in_input) < 0.5


def test_hard_pairs_start_as_the_nearest_and_are_found_again_on_schedule():
    nearest, model = torch.tensor(DATA.train.neighbours[:, :2]), random_model(12, 5)
    pairing = Pairing(DATA.train, nearest, replace(TRAINING, pairs="hard"), 0)
    expected = nearest.numpy().copy()
    for (epoch,), table in pairing.stretches(range(10), model):
        if epoch in (4, 8):
            earlier, expected = expected, hard_pairs(model, DATA.train, DATA.train, 2)
            assert (earlier != expected).any()
        np.testing.assert_array_equal(table, expected)
        model.weights.copy_(random_model(12, 5, seed=epoch + 1).weights)
    np.testing.assert_array_equal(nearest, DATA.train.neighbours[:, :2])  # replicas share it


def test_each_epoch_draws_from_all_pairs_afresh():
    pairing = Pairing(DATA.train, torch.zeros(90, 0), replace(TRAINING, pairs="all"), 0)
    first, second = (table for _, table in pairing.stretches(range(2), random_model(12, 5)))
    assert (first != second).float().mean() > 0.9


@both_paths
@changing_pairs
def test_the_pairs_change_training_and_measuring_does_not(pairs, backend):
    often, seldom = (last_model(new_fit(pairs, every, backend)) for every in (1, 7))
    assert torch.equal(often.weights, seldom.weights)
    assert not torch.allclose(often.weights, last_model(new_fit("nearest", 7, backend)).weights)


@changing_pairs
def test_at_lambda_0_the_pairs_make_no_difference(pairs):
    own, usual = (last_model(new_fit(kind, lambda_=0)) for kind in (pairs, "nearest"))
    assert torch.equal(own.weights, usual.weights)


@changing_pairs
def test_a_fit_goes_on_from_its_state_between_two_searches(pairs):
    whole, resumed = new_fit(pairs, replicas=2), new_fit(pairs, replicas=2)
    whole.advance(), whole.advance()
    resumed.restore(whole.state())
    assert torch.equal(last_model(whole).weights, last_model(resumed).weights)
    assert whole.curve["log_bhattacharyya"] == resumed.curve["log_bhattacharyya"]


@changing_pairs
def test_the_logged_term_is_of_the_trials_own_kind_of_pairs(pairs):
    fit = new_fit(pairs)
    model, train, valid = last_model(fit), DATA.train, DATA.valid
    overlap = Enumerated(*model).log_bhattacharyya(
        valid.values.repeat(90, 0), np.tile(train.values, (30, 1))
    )
    others = np.sort(overlap.reshape(30, 90)[valid.labels[:, None] != train.labels].reshape(30, 60))
    expected = others.mean() if pairs == "all" else others[:, -2:].mean()
    assert fit.curve["log_bhattacharyya"][-1] == pytest.approx(expected, rel=0.03)
    assert others.mean() < 2 * others[:, -2:].mean()


def test_hard_pairs_survive_a_model_that_has_blown_up():
    fit = new_fit("hard", learning_rate=1e38)
    last_model(fit)
    assert fit.verdict.reason == "diverged"
