import itertools
import math

import numpy as np
import pytest
import torch
from ray import tune

from sweeps import XiPeakStopper
from sweeps.tune.ray_connection import connected_to_ray


def hump(epoch):
    return epoch * math.exp(-epoch / 15)


def feed(stopper, epochs, trial="a", curve=hump):
    """Report the curve at these epochs. Returns the result that stops the trial, if any does."""
    for epoch in epochs:
        result = {"epoch": epoch, "log_xi": curve(epoch)}
        if stopper(trial, result):
            return result
    return None


def outcome(result):
    return result["epoch"], result["peak_epoch"], result["stop_reason"]


EXPECTED = (33, 15, "xi_peak")


def test_it_stops_after_the_peak_and_says_where_that_was():
    stopper = XiPeakStopper()
    result = feed(stopper, range(99))
    assert outcome(result) == EXPECTED
    assert result["peak_value"] == hump(15)
    assert not stopper.stop_all()


def test_results_that_come_twice_or_are_replayed_change_nothing():
    assert outcome(feed(XiPeakStopper(), np.repeat(range(99), 2))) == EXPECTED
    assert outcome(feed(XiPeakStopper(), [*range(24), *range(9, 99)])) == EXPECTED


def test_a_restart_forgets_the_earlier_attempt():
    stopper = XiPeakStopper()
    assert feed(stopper, range(8), curve=lambda epoch: 100 * epoch) is None
    assert outcome(feed(stopper, range(99))) == EXPECTED


def test_trials_are_kept_apart():
    stopper = XiPeakStopper()
    assert feed(stopper, range(20)) is None
    assert feed(stopper, range(99), "rising", float) is None
    assert outcome(feed(stopper, range(20, 99))) == EXPECTED


def test_a_value_may_be_a_tensor():
    assert (
        outcome(feed(XiPeakStopper(), range(99), curve=lambda e: torch.tensor(hump(e)))) == EXPECTED
    )


def test_a_metric_that_never_comes_is_warned_about():
    with pytest.warns(UserWarning, match="no 'log_xi'"):
        assert not XiPeakStopper()("a", {"xi": 1.0})


def test_in_somebody_elses_tuner(tmp_path):
    def train(config):
        curves = {
            "hump": lambda step: step * math.exp(-step / 15),
            "flat": lambda step: min(step, 5),
            "rising": lambda step: step,
            "blows up": lambda step: step if step < 4 else math.nan,
        }
        for step in itertools.count(1):
            tune.report({"mine": curves[config["shape"]](step)})

    with connected_to_ray(None, {"CPU": 1}):
        results = tune.Tuner(
            train,
            param_space={"shape": tune.grid_search(["hump", "flat", "rising", "blows up"])},
            tune_config=tune.TuneConfig(reuse_actors=True, max_concurrent_trials=1),
            run_config=tune.RunConfig(
                stop=XiPeakStopper("mine", max_epochs=40), storage_path=str(tmp_path), verbose=0
            ),
        ).fit()
    keys = ("training_iteration", "peak_epoch", "stop_reason")
    assert {r.config["shape"]: tuple(r.metrics[key] for key in keys) for r in results} == {
        "hump": (34, 15, "xi_peak"),
        "flat": (25, 5, "xi_plateau"),
        "rising": (40, 40, "max_epochs"),
        "blows up": (4, None, "diverged"),
    }
