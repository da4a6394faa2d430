import itertools
import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from rbm_core.backends.backend import KERNELS, torch_backend
from rbm_core.fitting.fit import Fit
from rbm_core.fitting.tracker import Tracked, Tracker
from rbm_core.peak import PeakRule
from rbm_core.settings import Training, Watching
from rbm_core.system import blocks
from tests.builders import both_paths, clustered_dataset, needs_gpu
from tests.oracles import Enumerated

DATA = clustered_dataset()
TRAINING = Training(5, 0.1, 16, weight_decay=1e-4, momentum=0.5, lambda_=0.3, k=2)
WATCHING = Watching(every=4, rule=PeakRule(max_epochs=60))


def fitted(backend=KERNELS, training=TRAINING, data=DATA, **watching):
    fit = Fit(data, training, replace(WATCHING, **watching), 3, backend)
    while not fit.verdict.reason:
        fit.advance()
    return fit


def latest(fit):
    return fit.replicas[0].model


def same(first, second):
    return all(torch.equal(a, b) for a, b in zip(first, second, strict=True))


@both_paths
def test_measuring_never_changes_training(backend):
    rule = PeakRule(patience=None, max_epochs=30)
    often = fitted(backend, rule=rule, every=1, estimator="particles", xi="mean_complement")
    seldom = fitted(backend, rule=rule, every=13)
    assert list(seldom.curve["epoch"]) == [0, 13, 26, 30]
    assert list(seldom.curve["updates"]) == [0, 78, 156, 180]
    assert same(latest(often), latest(seldom))


def test_the_model_kept_is_the_one_at_the_peak_and_its_point_is_right():
    fit = fitted(rule=PeakRule(max_epochs=5000), includes_term=True)
    peak = fit.verdict.peak
    assert 0 < peak < fit.points - 1
    until_peak = fitted(rule=PeakRule(patience=None, max_epochs=int(fit.curve["epoch"][peak])))
    assert same(fit.peak_models[0], latest(until_peak))

    point = {name: values[peak] for name, values in fit.curve.items()}
    oracle, valid = Enumerated(*fit.peak_models[0]), DATA.valid
    assert point["log_likelihood"] == pytest.approx(oracle.log_likelihood(valid.values))
    partners = DATA.train.values[valid.neighbours[:, :2].ravel()]
    term = oracle.log_bhattacharyya(valid.values.repeat(2, 0), partners).mean()
    assert point["log_bhattacharyya"] == pytest.approx(term, abs=1e-5)
    assert point["log_xi"] == pytest.approx(point["log_xi_tracked"] - 0.3 * term, abs=1e-5)
    # The mean over all h, where the monitor has about 250 draws.
    energies = oracle.free_energy(oracle.mean_visible(1 - oracle.h))
    expected = np.exp(oracle.log_hidden_given(valid.values)) @ energies
    complement = expected.mean() - oracle.free_energy(valid.values).mean()
    assert point["log_xi_complement"] == pytest.approx(complement, abs=0.25)


@pytest.mark.parametrize("cap", [4, 12, 40, 5000])
def test_with_smoothing_the_model_kept_is_the_one_at_the_smoothed_peak(cap):
    fit = fitted(rule=PeakRule(max_epochs=cap, smoothing=7))
    smoothed = pd.Series(fit.watched)[1:].rolling(7, min_periods=1, center=True).mean()
    assert fit.verdict.peak == smoothed.idxmax()
    until_peak = fitted(rule=PeakRule(patience=None, max_epochs=4 * fit.verdict.peak))
    assert same(fit.peak_models[0], latest(until_peak))


def test_replicas_are_separate_seeds_that_stop_on_their_mean_curve():
    fit = fitted(training=replace(TRAINING, replicas=3), rule=PeakRule(max_epochs=5000))
    curves = np.array([replica.curve["log_xi"] for replica in fit.replicas])
    assert list(fit.watched) == pytest.approx(curves.mean(0))
    assert fit.verdict.peak == curves.mean(0).argmax() < fit.points - 1
    assert len(set(curves[:, -1])) == 3
    for replica, model in zip(fit.replicas, fit.peak_models, strict=True):
        exact = Enumerated(*model).log_likelihood(DATA.valid.values)
        assert replica.curve["log_likelihood"][fit.verdict.peak] == pytest.approx(exact)
    alone = fitted(rule=PeakRule(patience=None, max_epochs=fit.epoch))
    assert same(latest(fit), latest(alone))


@pytest.mark.parametrize("variant", ["tracked", "complement", "mean_complement", "random"])
def test_log_xi_is_the_chosen_variant_when_the_term_is_not_watched(variant):
    curve = fitted(xi=variant).curve
    assert curve["log_xi"] == curve[f"log_xi_{variant}"]
    assert {"log_xi_tracked", "log_xi_complement", "log_xi_random"} <= curve.keys()
    assert ("log_xi_mean_complement" in curve) == (variant == "mean_complement")


def test_infinite_lambda_watches_the_term_alone():
    curve = fitted(training=replace(TRAINING, lambda_=math.inf), includes_term=True).curve
    assert list(curve["log_xi"]) == [-value for value in curve["log_bhattacharyya"]]


def test_training_rows_can_be_the_measured_ones():
    fit = fitted(rows="train")
    expected = Enumerated(*latest(fit)).log_likelihood(DATA.train.values)
    assert fit.curve["log_likelihood"][-1] == pytest.approx(expected)


@both_paths
def test_the_particles_follow_the_exact_likelihood(backend):
    rule = PeakRule(patience=None, max_epochs=150)
    training = replace(TRAINING, lambda_=0)
    particles, exact = (
        fitted(backend, training, rule=rule, estimator=e) for e in ("particles", "auto")
    )
    assert particles.curve["log_likelihood"] == exact.curve["log_likelihood"]
    errors = np.subtract(particles.curve["log_xi_tracked"], exact.curve["log_xi_tracked"])
    assert np.ptp(exact.curve["log_xi_tracked"]) > 1
    assert 0 < np.abs(errors).max() < 0.3


def test_a_large_model_draws_its_curve_from_the_tracker():
    fit = fitted(training=replace(TRAINING, hidden_units=17), data=clustered_dataset(units=18))
    assert not fit.monitor.is_exact
    exact = Enumerated(*latest(fit)).log_likelihood(fit.monitor.binary_rows)
    assert fit.curve["log_likelihood"][-1] == pytest.approx(exact, abs=0.3)


def test_a_gain_within_the_error_is_no_peak(monkeypatch):
    points = iter([(0, 0), (-5, 0.1), (-5.5, 1.0), (-4, 0.1)])  # of log Z, and its error

    def follow(_tracker, _model, energy, _epoch):
        log_z, error = next(points)
        return Tracked(log_z - energy, error, False)

    monkeypatch.setattr(Tracker, "follow", follow)
    watching = Watching(1, PeakRule(max_epochs=3), estimator="particles")
    fit = Fit(clustered_dataset(), TRAINING, watching, 0, KERNELS)
    while not fit.verdict.reason:
        fit.advance()
    assert (np.argmax(fit.curve["log_xi"]), fit.verdict.peak) == (2, 1)


def test_a_state_of_the_first_release_goes_on_with_its_drift_as_its_error():
    watching = Watching(2, PeakRule(max_epochs=20), estimator="particles")
    whole, resumed = (Fit(clustered_dataset(), TRAINING, watching, 0, KERNELS) for _ in range(2))
    for _ in range(4):
        whole.advance()
    new = ("tracker", "stderr", "lost_track", "frozen", "reservoir")
    state = {key: value for key, value in whole.state().items() if not any(n in key for n in new)}
    for key in "curve.log_xi", "0/curve.log_xi", "0/curve.log_xi_tracked":
        state[key][1:] += 50
    resumed.restore(state)
    for fit in whole, resumed:
        while not fit.verdict.reason:
            fit.advance()
    assert list(resumed.curve["log_likelihood_stderr"][1:4]) == pytest.approx([50] * 3, abs=0.3)
    assert resumed.verdict.peak > 3
    assert torch.equal(resumed.replicas[0].model.weights, whole.replicas[0].model.weights)


@both_paths
@pytest.mark.parametrize(
    "change", [{"learning_rate": 1e6}, {"learning_rate": 1e300}, {"weight_decay": 1e3}]
)
def test_a_blow_up_is_divergence(backend, change):
    fit = fitted(backend, replace(TRAINING, **change))
    assert fit.verdict == (None, "diverged")
    assert fit.epoch == 4


@both_paths
@pytest.mark.parametrize("sampler", ["cd", "pcd", "fpcd", "pt", "ptt"])
def test_a_restored_fit_goes_on_as_if_never_stopped(backend, sampler):
    watching = replace(WATCHING, estimator="particles", rule=PeakRule(smoothing=5))
    training = replace(TRAINING, sampler=sampler, centered=True, averaging=20, replicas=2)
    first, second = (Fit(DATA, training, watching, 3, backend) for _ in range(2))
    for _ in range(5):
        first.advance()
    second.restore(first.state())
    for _ in range(5):
        first.advance()
        second.advance()
    assert same(latest(first), latest(second))
    assert same(first.peak_models[-1], second.peak_models[-1])
    assert first.curve | {"seconds": None} == second.curve | {"seconds": None}


@both_paths
@pytest.mark.parametrize("pairs", ["nearest", "all", "hard"])
def test_a_fit_can_be_cut_and_restored_at_any_update(backend, pairs):
    watching = replace(WATCHING, estimator="particles", rule=PeakRule(None, max_epochs=12))
    training = replace(TRAINING, sampler="pcd", averaging=20, pairs=pairs, pairs_every=3)
    whole, fit = (Fit(DATA, training, watching, 3, backend) for _ in range(2))
    for updates in itertools.cycle([1, 4, 15]):
        fit.advance(updates)
        state, fit = fit.state(), Fit(DATA, training, watching, 3, backend)
        fit.restore(state)
        if fit.verdict.reason:
            break
    while not whole.verdict.reason:
        whole.advance()
    assert same(latest(whole), latest(fit))
    assert whole.curve | {"seconds": None} == fit.curve | {"seconds": None}


@both_paths
def test_rows_held_as_bytes_and_measured_in_blocks_give_the_same_fit(backend, monkeypatch):
    expected = fitted(backend, xi="none", estimator="particles")
    monkeypatch.setattr(blocks, "CELLS_PER_BLOCK", 12 * 7)
    compact = {
        name: replace(DATA.measured(name), values=DATA.measured(name).values.astype(np.uint8))
        for name in ("train", "valid")
    }
    fit = fitted(backend, data=replace(DATA, **compact), xi="none", estimator="particles")
    assert same(latest(fit), latest(expected))
    for name in set(fit.monitor.metric_names) - {"log_xi_complement", "log_xi_random"}:
        assert list(fit.curve[name]) == pytest.approx(list(expected.curve[name]), abs=1e-4), name
    for name in ("log_xi_complement", "log_xi_random"):  # these take other draws
        assert list(fit.curve[name]) == pytest.approx(list(expected.curve[name]), abs=0.4), name


@pytest.mark.parametrize("sampler", ["cd", "fpcd", "pt", "ptt", "rdm"])
def test_the_torch_path_makes_every_tensor_on_its_own_device(sampler):
    training = replace(TRAINING, sampler=sampler, centered=True, averaging=20)
    # A tensor that ignored the backend's device would land on `meta`, and mixing them raises.
    expected = fitted(torch_backend("cpu"), training, estimator="particles", xi="none")
    with torch.device("meta"):
        fit = fitted(torch_backend("cpu"), training, estimator="particles", xi="none")
    assert fit.watched == expected.watched


@needs_gpu
def test_a_fit_on_the_gpu_learns_and_is_measured_right():
    fit = fitted(torch_backend("cuda"), estimator="particles")
    assert latest(fit).weights.is_cuda
    exact = Enumerated(*(tensor.cpu() for tensor in latest(fit))).log_likelihood(DATA.valid.values)
    assert fit.curve["log_likelihood"][-1] == pytest.approx(exact)
    assert exact == pytest.approx(fitted().curve["log_likelihood"][-1], abs=0.3)
