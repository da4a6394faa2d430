import numpy as np
import pytest
import torch

from rbm_core.backends.backend import KERNELS
from rbm_core.data.published.built_in import bars_and_stripes, shifter
from rbm_core.effort import Effort
from rbm_core.likelihood.ais import AisEstimator, smoothed_means
from rbm_core.likelihood.modes import ladder_to_keep
from rbm_core.model.ladder import plain_ladder
from rbm_core.settings import Training
from rbm_core.training.state import initial_state
from tests.builders import both_paths, chains_at, random_ladder, random_model, train, unpaired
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


ESTIMATOR = AisEstimator(KERNELS)


def plain(model, x):
    return plain_ladder(smoothed_means(x), len(model.hidden_bias))


def test_short_walks_bracket_the_exact_value_of_a_trained_model(trained):
    model, x, exact = trained
    ladder, short = plain(model, x), Effort(16, 5)
    forward = [ESTIMATOR.ascend(model, ladder, short, seed).estimate.log_z for seed in range(900)]
    reverse = [ESTIMATOR.reverse_ais(model, ladder, x, short, seed).log_z for seed in range(900)]
    assert np.mean(forward) + 3 * np.std(forward) / 30 < exact
    assert np.mean(reverse) - 3 * np.std(reverse) / 30 > exact


def test_long_walks_close_the_bracket(trained):
    model, x, exact = trained
    ladder, long = ladder_to_keep(model, x, smoothed_means(x), ESTIMATOR, 0), Effort(256, 10_000)
    forward = ESTIMATOR.ascend(model, ladder, long, 0).estimate
    for estimate in forward, ESTIMATOR.reverse_ais(model, ladder.first_foot(), x, long, 0):
        assert estimate.log_z == pytest.approx(exact, abs=min(0.1, 4 * estimate.stderr))


@both_paths
def test_even_a_short_climb_from_any_feet_is_unbiased(backend):
    model = random_model(6, 4, 0.7)
    ascent = AisEstimator(backend).ascend(model, random_ladder(6, 4), Effort(100_000, 2), 0)
    assert ascent.estimate.log_z == pytest.approx(Enumerated(*model).log_z(), abs=0.03)


@both_paths
@pytest.mark.parametrize("steps", [1, 3])
def test_reverse_ais_is_unbiased_for_1_over_z_on_the_models_own_samples(backend, steps):
    model = random_model(4, 3, 0.5)
    oracle = Enumerated(*model)
    x = torch.tensor(oracle.x[np.random.default_rng(0).choice(16, 100_000, p=oracle.chances())])
    ladder = plain_ladder(torch.tensor([0.6, 0.4, 0.5, 0.5]), 3)
    betas = [1.0, *np.linspace(1, 0, 2 * steps).tolist()]
    log_weights = backend.walk_chains(model, ladder, chains_at(x.float(), 3), betas, 0).log_weights
    assert -np.log(log_weights.exp().mean().item()) == pytest.approx(oracle.log_z(), abs=0.02)


def test_the_standard_errors_are_the_spread_between_seeds(trained):
    model, x, _ = trained
    ladder, x = ladder_to_keep(model, x, smoothed_means(x), ESTIMATOR, 0), x.repeat(20, 1)
    forward = [ESTIMATOR.ascend(model, ladder, Effort(256, 100), n).estimate for n in range(100)]
    ladder = ladder.first_foot()
    reverse = [ESTIMATOR.reverse_ais(model, ladder, x, Effort(256, 50), n) for n in range(100)]
    for runs in forward, reverse:
        spread = np.std([run.log_z for run in runs])
        assert np.mean([run.stderr for run in runs]) == pytest.approx(spread, rel=0.25)


def test_the_result_follows_the_seed_and_not_the_threads():
    climb, heard = (random_model(8, 6), random_ladder(8, 6), Effort(300, 600)), []
    three = AisEstimator(KERNELS, 3, lambda *progress: heard.append(progress))
    first, other = (ESTIMATOR.ascend(*climb, seed).estimate for seed in (1, 2))
    assert three.ascend(*climb, 1).estimate == first != other
    assert heard == [("ais", share) for share in (0, 1 / 3, 2 / 3, 1)]
