import inspect
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import BernoulliRBM
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from rbm_core import RBM
from tests.builders import clustered_rows
from tests.oracles import Enumerated


def oracle(rbm):
    return Enumerated(rbm.components_.T, rbm.intercept_visible_, rbm.intercept_hidden_)


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks([RBM(5, n_iter=20)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_it_takes_bernoulli_rbms_arguments_in_their_places():
    theirs, ours = (
        list(inspect.signature(kind).parameters.values()) for kind in (BernoulliRBM, RBM)
    )
    assert [(p.name, p.kind) for p in ours[: len(theirs)]] == [(p.name, p.kind) for p in theirs]
    x = clustered_rows(60)[0]
    rbm = RBM(4, learning_rate=0.05, batch_size=7, n_iter=3, verbose=0, random_state=0).fit(x)
    assert (rbm.n_iter_, rbm.gibbs(x).shape) == (3, x.shape)
    before = rbm.components_.copy()
    assert (rbm.partial_fit(x).components_ != before).any()


def test_it_stops_by_itself_and_keeps_the_weights_from_the_peak():
    x = clustered_rows(60)[0]
    rbm = RBM(
        12, sampler="cd", batch_size=5, validation_fraction=0.5, random_state=0, n_iter=50_000
    ).fit(x)
    assert rbm.stop_reason_ in ("xi_peak", "xi_plateau")
    assert (
        rbm.peak_epoch_ == rbm.curve_["epoch"][rbm.curve_["log_xi"].argmax()] < rbm.n_iter_ < 50_000
    )
    held_out = x[np.random.RandomState(0).permutation(60)[:30]]
    assert oracle(rbm).log_likelihood(held_out) == pytest.approx(rbm.curve_["log_likelihood"].max())


@pytest.mark.parametrize("weight", [0, 0.3])
def test_it_works_in_a_pipeline(weight):
    x, y = load_digits(return_X_y=True)
    rbm = RBM(64, n_iter=30, bhattacharyya_weight=weight, random_state=0)
    pipeline = make_pipeline(rbm, LogisticRegression(C=100, max_iter=500)).fit(x[::2] / 16, y[::2])
    assert pipeline.score(x[1::2] / 16, y[1::2]) > 0.9
    assert rbm.curve_["log_likelihood"].max() > rbm.curve_["log_likelihood"][0] + 1
    assert ("log_bhattacharyya" in rbm.curve_) == bool(weight)


def test_score_samples_is_the_pseudo_likelihood():
    x = clustered_rows(40, 8)[0]
    rbm = RBM(3, n_iter=20, random_state=0).fit(x)
    energy = oracle(rbm).free_energy
    flipped = (energy(np.abs(x - flip)) for flip in np.eye(8))
    expected = -sum(np.logaddexp(0, energy(x) - other) for other in flipped)
    assert rbm.score_samples(x) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("kind", [np.array, pd.DataFrame, scipy.sparse.csr_array])
@pytest.mark.parametrize("method", ["fit", "partial_fit", "transform", "score_samples", "gibbs"])
def test_every_method_clips_values_outside_0_to_1_and_says_so(method, kind):
    x = clustered_rows(200)[0]

    def result(rows):
        found = getattr(RBM(3, n_iter=40, random_state=0).fit(x), method)(kind(rows))
        return getattr(found, "components_", found)

    with warnings.catch_warnings(action="error"):
        expected = result(x)
    with pytest.warns(UserWarning, match="runs from -1 to 255, and is clipped"):
        assert np.array_equal(result(256 * x - 1), expected)


def test_partial_fit_names_the_arguments_that_it_ignores():
    with pytest.warns(UserWarning, match="ignores sampler, momentum. Use fit"):
        RBM(4, momentum=0.9, sampler="cd").partial_fit(clustered_rows(40)[0])


def test_it_warns_when_it_ends_no_better_than_it_began():
    x = (load_digits().data[:300] > 8) * 1.0
    for rate, advised in (30, "lower"), (1e-6, "higher"), (0.05, "higher"):
        with pytest.warns(ConvergenceWarning, match=f"no better than it began.*a {advised} learn"):
            RBM(8, learning_rate=rate, n_iter=10, random_state=0).fit(x)
    with warnings.catch_warnings(action="error"):
        RBM(8, learning_rate=0.05, n_iter=100, random_state=0).fit(x)


@pytest.mark.parametrize(
    "setting",
    [
        {"centered": True},
        {"averaging": 50},
        {"optimizer": "adam"},
        {"schedule": "inverse"},
        {"l1": 0.001},
    ],
    ids=str,
)
def test_each_training_setting_changes_a_model_that_still_learns(setting):
    x = clustered_rows(100)[0]
    rate = 0.005 if "optimizer" in setting else 0.05
    common = {"learning_rate": rate, "n_iter": 100, "xi": "none", "random_state": 0}
    plain, changed = (RBM(4, **common, **own).fit(x) for own in ({}, setting))
    assert not np.allclose(plain.components_, changed.components_, atol=1e-3)
    assert oracle(changed).log_likelihood(x) > changed.curve_["log_likelihood"][0] + 0.5


def test_what_it_says_of_bad_input():
    x = clustered_rows(40)[0]
    with pytest.raises(ValueError, match="Lower learning_rate"):
        RBM(3, learning_rate=1e6).fit(x)
    with pytest.raises(ValueError, match="needs a class for each row"):
        RBM(3, bhattacharyya_weight=1).fit(x)


def test_it_needs_no_ray():
    script = "import sys, rbm_core; rbm_core.RBM(2, n_iter=1).fit([[0, 1], [1, 0]])"
    script += "; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "torch" in modules
    assert not {"ray", "mlflow", "optuna", "sweeps"} & set(modules)
