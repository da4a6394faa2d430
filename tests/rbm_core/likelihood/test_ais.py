import numpy as np
import pytest
import torch

from rbm_core.backends.backend import KERNELS
from rbm_core.data.published.built_in import bars_and_stripes, shifter
from rbm_core.effort import Effort
from rbm_core.likelihood.ais import AisEstimator, smoothed_means
from rbm_core.settings import Training
from rbm_core.training.state import initial_state
from tests.builders import both_paths, random_model, train, unpaired
from tests.oracles import Enumerated

PROBLEMS = {
    "bars": (bars_and_stripes, Training(8, 0.05, 30, momentum=0.8, gibbs_steps=10), 3000),
    "shifter": (shifter, Training(14, 0.1, 96, momentum=0.5, gibbs_steps=10, averaging=1000), 1500),
}


@pytest.fixture(scope="module", params=PROBLEMS)
def trained(request):
    source, settings, epochs = PROBLEMS[request.param]
    x = torch.tensor(source().values)
    state = initial_state(x, settings, 0)
    train(KERNELS.trainer, state, unpaired(x), settings, 0, range(epochs))
    return state.kept, x, Enumerated(*state.kept).log_z_over_hidden()


def test_short_walks_bracket_the_exact_value_of_a_trained_model(trained):
    model, x, exact = trained
    estimator, short = AisEstimator(smoothed_means(x), KERNELS), Effort(16, 5)
    forward = [estimator.ais(model, short, seed).log_z for seed in range(900)]
    reverse = [estimator.reverse_ais(model, x, short, seed).log_z for seed in range(900)]
    assert np.mean(forward) + 3 * np.std(forward) / 30 < exact
    assert np.mean(reverse) - 3 * np.std(reverse) / 30 > exact


def test_long_walks_close_the_bracket(trained):
    model, x, exact = trained
    estimator, long = AisEstimator(smoothed_means(x), KERNELS), Effort(256, 10_000)
    for estimate in estimator.ais(model, long, 0), estimator.reverse_ais(model, x, long, 0):
        assert estimate.log_z == pytest.approx(exact, abs=min(0.1, 4 * estimate.stderr))


@both_paths
@pytest.mark.parametrize("steps", [1, 3])
def test_reverse_ais_is_unbiased_for_1_over_z_on_the_models_own_samples(backend, steps):
    model = random_model(4, 3, 0.7)
    oracle = Enumerated(*model)
    x = torch.tensor(oracle.x[np.random.default_rng(0).choice(16, 100_000, p=oracle.chances())])
    base_bias = torch.tensor([0.3, -0.5, 0.1, 0.0])
    betas = [1.0, *np.linspace(1, 0, steps + 1).tolist()]
    log_weights = backend.walk_chains(model, base_bias, x.float(), betas, 0)[1]
    log_z0 = np.logaddexp(0, base_bias.numpy()).sum() + 3 * np.log(2)
    assert log_z0 - np.log(log_weights.exp().mean().item()) == pytest.approx(
        oracle.log_z(), abs=0.02
    )


def test_the_standard_error_of_reverse_ais_is_the_spread_between_seeds(trained):
    model, x, _ = trained
    estimator, x = AisEstimator(smoothed_means(x), KERNELS), x.repeat(20, 1)
    runs = [estimator.reverse_ais(model, x, Effort(256, 50), seed) for seed in range(100)]
    spread = np.std([run.log_z for run in runs])
    assert np.mean([run.stderr for run in runs]) == pytest.approx(spread, rel=0.25)


def test_the_result_follows_the_seed_and_not_the_threads():
    model, rates, effort, heard = random_model(8, 6), torch.full([8], 0.5), Effort(300, 600), []
    one = AisEstimator(rates, KERNELS)
    three = AisEstimator(rates, KERNELS, 3, lambda *progress: heard.append(progress))
    assert one.ais(model, effort, 1) == three.ais(model, effort, 1) != one.ais(model, effort, 2)
    assert heard == [("ais", share) for share in (0, 1 / 3, 2 / 3, 1)]
