import numpy as np
import pytest

from rbm_core.classifiers.intervals import error_difference, error_rate


@pytest.mark.parametrize(
    ("wrong", "rows", "low", "high"),
    [(81, 263, 0.2553, 0.3662), (0, 20, 0, 0.1611), (1, 29, 0.0061, 0.1718)],
)
def test_wilsons_interval_as_newcombe_tables_it(wrong, rows, low, high):
    assert error_rate(np.arange(rows) < wrong) == pytest.approx((wrong / rows, low, high), abs=1e-4)


@pytest.mark.parametrize(
    ("rows", "chances"),
    [
        (300, [0.03, 0.02, 0.05, 0.9]),
        (2000, [0.004, 0.008, 0.02, 0.968]),
        (100, [0.3, 0.1, 0, 0.6]),
    ],
)
def test_the_interval_of_a_difference_covers_the_truth_about_95_times_in_100(rows, chances):
    """The chances are that only the first is wrong, only the second, both, and neither."""
    outcomes = np.random.default_rng(0).choice(4, (2000, rows), p=chances)
    found = [error_difference(np.isin(o, (0, 2)), np.isin(o, (1, 2))) for o in outcomes]
    truth = chances[0] - chances[1]
    assert 0.935 < np.mean([low <= truth <= high for _, low, high in found]) < 0.975
    assert np.mean([interval.value for interval in found]) == pytest.approx(truth, rel=0.1)


def test_equal_predictions_do_not_prove_equal_errors():
    is_wrong = np.arange(50) < 5
    value, low, high = error_difference(is_wrong, is_wrong)
    assert low < value == 0 < high
