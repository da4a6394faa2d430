import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.stats import chisquare

from rbm_core.backends.backend import KERNELS
from rbm_core.data.dataset import Dataset, Rows
from rbm_core.fitting.fit import Fit
from rbm_core.fitting.pair_schedule import PairSchedule, first_pairs
from rbm_core.fitting.pair_search import OtherClasses, hard_pairs
from rbm_core.peak import PeakRule
from rbm_core.settings import Training, Watching
from rbm_core.training.loop import TrainingRows
from rbm_core.training.pair_table import PairTable
from tests.builders import both_paths, clustered_dataset, random_model, random_rows, state_of, train
from tests.oracles import Enumerated, term_gradient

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
    known = Rows(np.zeros((9, 1), np.float32), np.array([2, 0, 0, 5, 0, 2, 0, 0, 5]))
    asked = Rows(np.zeros((4, 1), np.float32), np.array([0, 2, 5, 3]))  # no training row has 3
    for label, drawn in zip(asked.labels, OtherClasses(asked, known).draw(5000, 1), strict=True):
        counts = np.bincount(drawn, minlength=9)
        assert not counts[known.labels == label].any()
        assert chisquare(counts[known.labels != label]).pvalue > 0.001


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
    settings, model = replace(TRAINING, pairs="hard"), random_model(12, 5)
    first = first_pairs(DATA.train, settings, "cpu")
    schedule, expected = PairSchedule(DATA.train, first, settings), DATA.train.neighbours[:, :2]
    stretches = []
    for asked in range(2), range(2, 9), range(9, 12), range(12, 13):
        for epochs in schedule.stretches(asked, model):
            if epochs.start in (4, 8, 12):
                earlier, expected = expected, hard_pairs(model, DATA.train, DATA.train, 2)
                assert (earlier != expected).any()
            np.testing.assert_array_equal(schedule.pair_table.pool.view(90, 2), expected)
            model.weights.copy_(random_model(12, 5, seed=epochs.stop).weights)
            stretches.append(list(epochs))
    assert stretches == [[0, 1], [2, 3], [4, 5, 6, 7], [8], [9, 10, 11], [12]]
    # Replicas share it.
    np.testing.assert_array_equal(first.pool.view(90, 2), DATA.train.neighbours[:, :2])


def test_a_table_with_gaps_in_memory_gives_its_own_partners():
    partners = PairTable.of_table(torch.arange(12).view(3, 4)[:, :2])
    picked = partners.pick(torch.tensor([2, 2, 0, 1]), torch.tensor([0, 0.99, 0.5, 0.49]))
    assert picked.tolist() == [8, 9, 1, 4]


@both_paths
def test_an_update_with_all_pairs_averages_to_the_gradient_over_the_other_classes(backend):
    x, labels, copies = random_rows(6, 5), np.array([1, 0, 1, 2, 1, 0]), 20_000
    rows = Rows(x.repeat(copies, 1).numpy(), np.tile(labels, copies))
    settings = Training(3, 1.0, 6 * copies, lambda_=math.inf, pairs="all")
    model, partners = random_model(5, 3, 2), first_pairs(rows, settings, "cpu")
    data = TrainingRows(torch.from_numpy(rows.values), partners, False)
    state = state_of(model, data.values, settings)
    train(backend.trainer, state, data, settings, 0, range(1))

    others = [x[labels != label] for label in labels]
    each = [term_gradient(model, row.expand_as(o), o)[0] for row, o in zip(x, others, strict=True)]
    expected = -np.mean(each, axis=0)
    assert np.abs(expected).max() > 0.02
    np.testing.assert_allclose(state.model.weights - model.weights, expected, atol=1e-3)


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
    model, known, valid = last_model(fit), DATA.train, DATA.valid
    overlap = Enumerated(*model).log_bhattacharyya(
        valid.values.repeat(90, 0), np.tile(known.values, (30, 1))
    )
    others = np.sort(overlap.reshape(30, 90)[valid.labels[:, None] != known.labels].reshape(30, 60))
    expected = others.mean() if pairs == "all" else others[:, -2:].mean()
    assert fit.curve["log_bhattacharyya"][-1] == pytest.approx(expected, rel=0.03)
    assert others.mean() < 2 * others[:, -2:].mean()


def test_hard_pairs_survive_a_model_that_has_blown_up():
    fit = new_fit("hard", learning_rate=1e38)
    last_model(fit)
    assert fit.verdict.reason == "diverged"
