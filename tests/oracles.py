"""The mathematics by brute force, from the energy alone. This shares no code with the product."""

from itertools import product

import numpy as np
from scipy.special import binom, expit, logsumexp
from sklearn.svm import SVC


def states(units):
    return np.array(list(product((0.0, 1.0), repeat=units)))


def state_numbers(rows):
    """Each binary row's index in `states`."""
    rows = np.asarray(rows)
    return (rows @ 2 ** np.arange(rows.shape[1])[::-1]).astype(int)


def log_z_of_equal_units(weights, visible_bias, hidden_bias):
    """Where all weights are equal, and so are each layer's biases, only the counts matter."""
    (visible, hidden), w = weights.shape, float(weights[0, 0])
    n, m = np.ogrid[: visible + 1, : hidden + 1]
    minus_energy = w * n * m + float(visible_bias[0]) * n + float(hidden_bias[0]) * m
    return logsumexp(minus_energy, b=binom(visible, n) * binom(hidden, m))


class Enumerated:
    """A small RBM, with every sum written out over all of its states."""

    def __init__(self, weights, visible_bias, hidden_bias):
        self.w, self.b, self.c = (
            np.asarray(array, dtype=np.float64) for array in (weights, visible_bias, hidden_bias)
        )
        self.h = states(len(self.c))

    @property
    def x(self):
        return states(len(self.b))

    def minus_energy(self, x):
        """rows × hidden states."""
        x = np.asarray(x, dtype=np.float64)
        return x @ self.w @ self.h.T + (x @ self.b)[:, None] + self.h @ self.c

    def free_energy(self, x):
        return -logsumexp(self.minus_energy(x), axis=1)

    def log_z(self):
        return logsumexp(self.minus_energy(self.x))

    def chances(self):
        return np.exp(-self.free_energy(self.x) - self.log_z())

    def log_z_over_hidden(self):
        """For a visible layer too large to list: its units are independent given h."""
        return logsumexp(self.h @ self.c + np.logaddexp(0, self.h @ self.w.T + self.b).sum(1))

    def log_likelihood(self, x):
        return -self.free_energy(x).mean() - self.log_z_over_hidden()

    def log_hidden_given(self, x):
        return self.minus_energy(x) + self.free_energy(x)[:, None]

    def mean_hidden(self, x):
        return np.exp(self.log_hidden_given(x)) @ self.h

    def mean_visible(self, h):
        return expit(np.asarray(h) @ self.w.T + self.b)

    def log_bhattacharyya(self, x, y):
        return logsumexp((self.log_hidden_given(x) + self.log_hidden_given(y)) / 2, axis=1)

    def visible_given_hidden(self):
        joint = self.minus_energy(self.x)
        return np.exp(joint - logsumexp(joint, axis=0)).T

    def expected_cd_gradient(self, x, steps):
        """From the transition matrices of the Gibbs chain."""
        chain = np.exp(self.log_hidden_given(x)).mean(0) @ self.visible_given_hidden()
        for _ in range(steps - 1):
            chain = chain @ np.exp(self.log_hidden_given(self.x)) @ self.visible_given_hidden()
        x = np.asarray(x, dtype=np.float64)
        data_h, model_h = self.mean_hidden(x), self.mean_hidden(self.x)
        return (
            x.T @ data_h / len(x) - self.x.T @ (chain[:, None] * model_h),
            x.mean(0) - chain @ self.x,
            data_h.mean(0) - chain @ model_h,
        )


def scaled_like(train):
    """Centres rows, and scales them so that the training rows' variances add up to 1."""
    train = np.asarray(train, dtype=np.float64)
    return lambda rows: (np.asarray(rows) - train.mean(0)) / np.sqrt(train.var(0).sum())


def tuned_svm(train, labels, valid, valid_labels, cs=(1, 10, 100), gammas=(0.25, 0.5, 1, 2)):
    """A plain grid search over scikit-learn's own RBF SVM: its error, C, γ and predictor."""
    scaled = scaled_like(train)
    svms = [SVC(C=c, gamma=g).fit(scaled(train), labels) for g in gammas for c in cs]
    errors = [np.mean(svm.predict(scaled(valid)) != valid_labels) for svm in svms]
    best = svms[np.argmin(errors)]
    return min(errors), best.C, best.gamma, lambda rows: best.predict(scaled(rows))


def term_gradient(model, x, partners, step=1e-5):
    """Of the mean log overlap, by central differences."""
    arrays = [tensor.double().numpy() for tensor in model]
    gradients = [np.zeros_like(array) for array in arrays]
    for array, gradient in zip(arrays, gradients, strict=True):
        for index in np.ndindex(array.shape):
            for sign in (1, -1):
                array[index] += sign * step
                overlap = Enumerated(*arrays).log_bhattacharyya(x, partners).mean()
                gradient[index] += sign * overlap / (2 * step)
                array[index] -= sign * step
    return gradients
