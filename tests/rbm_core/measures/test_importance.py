import numpy as np
import pytest
import torch

from rbm_core.measures import smc
from rbm_core.model.equations import Parameters
from rbm_core.model.random_numbers import seeded_uniform
from tests.builders import both_paths, random_model
from tests.oracles import Enumerated


def without_weights(model):
    return Parameters(torch.zeros_like(model.weights), model.visible_bias, model.hidden_bias)


def test_the_log_z_of_independent_units():
    model = without_weights(random_model(5, 4))
    assert smc.independent_log_z(model) == pytest.approx(Enumerated(*model).log_z())


@both_paths
def test_even_a_short_walk_is_unbiased(backend):
    start, target = without_weights(random_model(6, 4, seed=1)), random_model(6, 4)
    particles = smc.start_particles(start, 200_000, seed=0)
    particles = backend.move_particles(particles, target, 4, 1)
    expected = Enumerated(*target).log_z() - Enumerated(*start).log_z()
    assert smc.log_mean_weight(particles.log_weights) == pytest.approx(expected, abs=0.03)


@both_paths
def test_the_standard_error_is_the_spread_between_seeds(backend):
    start, target = without_weights(random_model(8, 6)), random_model(8, 6)
    runs = [
        backend.walk_chains(
            target,
            start.visible_bias,
            smc.start_particles(start, 200, seed).states,
            np.linspace(0, 1, 31).tolist(),
            seed + 1000,
        )[1]
        for seed in range(100)
    ]
    spread = np.std([smc.log_mean_weight(run) for run in runs])
    assert np.mean([smc.standard_error(run) for run in runs]) == pytest.approx(spread, 0.2)


def test_resampling_keeps_each_particle_in_proportion():
    weights = torch.tensor([0.0, 2.5, 0.5, 0.0, 2.0], dtype=torch.float64)
    counts = np.array(
        [
            np.bincount(
                smc.systematic_resample(weights.log(), seeded_uniform(seed, weights.device)),
                minlength=5,
            )
            for seed in range(400)
        ]
    )
    assert np.abs(counts - weights.numpy()).max() < 1
    assert counts.mean(0) == pytest.approx(weights.numpy(), abs=0.08)
