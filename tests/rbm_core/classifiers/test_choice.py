import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline

from rbm_core.classifiers import nystroem, svm
from rbm_core.classifiers.choice import tune
from rbm_core.classifiers.hyperparameters import Grid
from rbm_core.data.dataset import Rows
from tests.oracles import scaled_like, tuned_svm


def noisy_digits(classes=10):
    values, labels = load_digits(n_class=classes, return_X_y=True)
    values = (values / 16 + np.random.default_rng(0).normal(0, 0.6, values.shape)).astype("f4")
    labels = 2 * labels + 1  # class numbers may have gaps
    return [Rows(values[start::3], labels[start::3]) for start in range(3)]


@pytest.mark.parametrize("classes", [2, 3, 10])
def test_the_svm_chooses_and_predicts_as_a_plain_grid_search_does(classes):
    train, valid, test = noisy_digits(classes)
    tuned = tune(Grid(), train, valid)
    error, c, gamma, predict = tuned_svm(train.values, train.labels, valid.values, valid.labels)
    assert (tuned.validation_error, tuned.chosen.c, tuned.chosen.gamma) == (error, c, gamma)
    assert (predict(test.values) != test.labels).any()
    many = np.tile(test.values, (3, 1))  # more than one block
    np.testing.assert_array_equal(tuned.classifier.predict(many), predict(many))


def test_one_distance_matrix_serves_the_whole_grid(monkeypatch):
    train, valid, _ = noisy_digits()
    shapes, real = [], svm.squared_distances
    monkeypatch.setattr(svm, "squared_distances", lambda *rows: shapes.append(1) or real(*rows))
    tune(Grid(), train, valid)
    assert len(shapes) == 2  # among the training rows, and from the validation rows


def test_the_stand_in_is_ridge_regression_on_nystroem_features(monkeypatch):
    monkeypatch.setattr(nystroem, "LANDMARKS", 150)
    monkeypatch.setattr(nystroem, "ROWS_PER_PRODUCT", 250)
    train, valid, test = noisy_digits()
    tuned = tune(Grid("nystroem", c=(0.01, 3), gamma=(0.5, 30)), train, valid)
    assert (tuned.chosen.c, tuned.chosen.gamma) == (3, 0.5)
    scaled, classes = scaled_like(train.values), np.unique(train.labels)
    landmarks = scaled(train.values)[np.random.default_rng(0).permutation(len(train.values))[:150]]
    mapped = Nystroem(gamma=0.5, n_components=150).fit(landmarks).transform
    ridge = Ridge(alpha=1 / 3, fit_intercept=False)
    ridge.fit(mapped(scaled(train.values)), train.labels[:, None] == classes)
    expected = classes[ridge.predict(mapped(scaled(test.values))).argmax(1)]
    assert np.mean(tuned.classifier.predict(test.values) == expected) > 0.995
    assert tuned.validation_error == np.mean(tuned.classifier.predict(valid.values) != valid.labels)


def test_logistic_regression():
    train, valid, test = noisy_digits()
    tuned, scaled = tune(Grid("logistic", c=(1e-4, 10)), train, valid), scaled_like(train.values)
    assert (tuned.chosen.c, tuned.chosen.gamma) == (10, None)
    exact = make_pipeline(LogisticRegression(C=10, solver="newton-cholesky", tol=1e-10))
    expected = exact.fit(scaled(train.values), train.labels).predict(scaled(test.values))
    assert np.mean(tuned.classifier.predict(test.values) == expected) > 0.995


@pytest.mark.parametrize("method", ["svm", "nystroem", "logistic"])
def test_features_that_say_nothing_give_the_commonest_class(method):
    rows = Rows(np.ones((30, 4), np.float32), np.array([0] * 10 + [1] * 20))
    assert tune(Grid(method), rows, rows).validation_error == pytest.approx(1 / 3)
