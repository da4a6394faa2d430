import numpy as np
import pytest

from rbm_core.fitting.replay import replay
from rbm_core.peak import PeakRule

EPOCHS = 10.0 * np.arange(201)
TRUTH = np.interp(EPOCHS, [0, 1000, 2000], [-10, -5, -7])
RULE = PeakRule(tolerance=0, max_epochs=2000)


def test_a_criterion_that_peaks_early():
    watched = np.interp(EPOCHS, [0, 400, 2000], [0, 4, 3])
    assert replay(RULE, EPOCHS, watched, TRUTH)[:2] == (400, 790)
    assert replay(RULE, EPOCHS, watched, TRUTH)[3:] == pytest.approx((3, 0.6, 0.395, 5))


def test_a_criterion_that_only_rises():
    assert replay(RULE, EPOCHS, EPOCHS, TRUTH) == (2000, 2000, "max_epochs", 2, 0.4, 1, 5)


def test_a_run_that_never_gained_has_no_share():
    outcome = replay(RULE, EPOCHS, -EPOCHS, -EPOCHS)
    assert (outcome.regret, outcome.regret_share) == (10, None)
