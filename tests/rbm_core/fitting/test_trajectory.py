import numpy as np
import pytest
import torch

from rbm_core.backends.backend import KERNELS
from rbm_core.data.coding.encoding import Coding
from rbm_core.data.dataset import Dataset, Rows
from rbm_core.fitting.fit import Fit
from rbm_core.peak import PeakRule
from rbm_core.settings import Training, Watching
from rbm_core.training import samplers
from tests.builders import both_paths, random_model, random_rows, state_of
from tests.oracles import Enumerated, state_numbers


def far_clusters():
    """70% of the rows are noisy copies of one pattern, and 30% of its opposite."""
    flips = np.random.default_rng(0).random((500, 40)) < 0.05
    rows = Rows(((np.arange(500) < 150)[:, None] ^ flips).astype(np.float32))
    return Dataset(rows, rows, Coding(40, (0, 1), "none"))


def fit_of(sampler, epochs, backend=KERNELS):
    training = Training(12, 0.1, 50, 1e-3, sampler=sampler, centered=True, averaging=1000)
    watching = Watching(epochs, PeakRule(None, max_epochs=epochs))
    return Fit(far_clusters(), training, watching, 0, backend)


def weight_of_the_smaller_cluster(sampler):
    fit = fit_of(sampler, 400)
    while not fit.verdict.reason:
        fit.advance()
    oracle = Enumerated(*fit.peak_models[0])
    log_p = oracle.h @ oracle.c + np.logaddexp(0, oracle.h @ oracle.w.T + oracle.b).sum(1)
    is_smaller = oracle.mean_visible(oracle.h).mean(1) > 0.5
    return np.exp(log_p - oracle.log_z_over_hidden())[is_smaller].sum()


def test_ptt_gives_far_clusters_their_weights_where_pcd_does_not():
    # The chains are right on average. Averaging the weights, and not the shares, takes off 0.03.
    assert weight_of_the_smaller_cluster("ptt") == pytest.approx(0.3, abs=0.05)
    assert weight_of_the_smaller_cluster("pcd") != pytest.approx(0.3, abs=0.15)


def test_trades_alone_bring_the_chains_to_the_model_from_a_weighted_reservoir():
    model, frozen = random_model(5, 3), random_model(5, 3, seed=1)
    state = state_of(model, random_rows(9, 5), Training(3, 0.1, 9, sampler="ptt", chains=4000))
    generator, reservoir = torch.manual_seed(0), state.reservoir

    def over_hidden(given):
        return Enumerated(given.weights.T, given.hidden_bias, given.visible_bias)

    for own, given in zip(state.frozen, frozen, strict=True):
        own.copy_(given)
    # The samples are coin flips, so each one's weight is its chance under the frozen model.
    reservoir.states.copy_(random_rows(len(reservoir.states), 3))
    reservoir.energies.copy_(torch.tensor(over_hidden(frozen).free_energy(reservoir.states)))
    reservoir.log_weights.copy_(-reservoir.energies)
    reservoir.carried.copy_(-torch.tensor(over_hidden(frozen).free_energy(state.chains)))
    for _ in range(60):
        samplers.trade(state, lambda shape: torch.rand(shape, generator=generator))
    shares = np.bincount(state_numbers(state.chains), minlength=8) / 4000
    assert shares == pytest.approx(over_hidden(model).chances(), abs=0.03)


@both_paths
def test_slices_and_a_restored_state_change_no_bit(backend):
    whole, cut, restored = (fit_of("ptt", 9, backend) for _ in range(3))
    for fit in whole, whole, cut:
        fit.advance()
    cut.advance(37)
    restored.restore(cut.state())
    while not restored.verdict.reason:
        restored.advance(13)
    torch.testing.assert_close(restored.peak_models, whole.peak_models, rtol=0, atol=0)
