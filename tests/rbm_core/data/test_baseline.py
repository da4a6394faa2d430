import numpy as np
import pytest
from scipy.stats import bernoulli, sem

from rbm_core.data.baseline import gain_stderr, guessing_error
from tests.builders import clustered_dataset, random_model
from tests.oracles import Enumerated


def test_the_gains_standard_error_is_that_of_the_rows_own_differences():
    data, model = clustered_dataset(6), random_model(6, 3)
    x, oracle = data.valid.values, Enumerated(*model)
    independent = bernoulli.logpmf(x, (data.train.values.sum(0) + 1) / 92).sum(1)
    gains = np.array([oracle.log_likelihood(row[None]) for row in x]) - independent
    found = gain_stderr(data, "valid", tuple(part.numpy() for part in model))
    assert found == pytest.approx(sem(gains, ddof=0), rel=1e-5)


def test_guessing_one_of_three_even_classes_is_mostly_wrong():
    assert guessing_error(clustered_dataset()) == pytest.approx(2 / 3)
