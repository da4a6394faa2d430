import numpy as np
import pytest
import torch
from scipy.special import expit
from sklearn.kernel_ridge import KernelRidge

from rbm_core.measures.feature_error import RIDGE, SOFTNESS, LabelledRows, feature_error
from tests.builders import clustered_rows, random_model

FITTED, JUDGED = clustered_rows(60, classes=4), clustered_rows(40, classes=4, seed=1)


def error_of(model):
    return feature_error(model, *(LabelledRows(*map(torch.tensor, r)) for r in (FITTED, JUDGED)))


def test_it_is_the_soft_error_of_scikit_learns_kernel_ridge():
    model = random_model(12, 9)
    weights, _, bias = (part.double().numpy() for part in model)
    known, new = (expit(x @ weights + bias) for x, _ in (FITTED, JUDGED))
    ridge = KernelRidge(alpha=RIDGE, kernel="rbf", gamma=1 / known.var(0).sum())
    targets, scores = np.eye(4)[FITTED[1]] - 0.25, []
    for row in new:
        near = np.linalg.norm(known - row, axis=1).argsort()[:32]
        scores.append(ridge.fit(known[near], targets[near]).predict([row])[0])
    margins = [row[y] - np.delete(row, y).max() for row, y in zip(scores, JUDGED[1], strict=True)]
    expected = (expit(-np.array(margins) / SOFTNESS).sum() + 0.5) / 41
    assert error_of(model) == pytest.approx(expected, rel=2e-3)


def test_dead_features_have_a_finite_and_high_error():
    assert 0.45 < error_of(random_model(12, 5, scale=0)) < 1
