import pytest
import torch
from numpy.testing import assert_allclose

from rbm_core.backends.kernels import smc as kernel
from rbm_core.measures import smc
from tests.builders import kernel_numbers, random_model, random_rows


@pytest.mark.parametrize("spread", [0, 3])
@pytest.mark.parametrize(
    ("visible", "hidden", "scale"),
    [(9, 7, 1), (1, 1, 1), (3, 1100, 0.2), (5, 4, 1000), (130, 70, 0.02)],
)
def test_the_kernel_makes_the_torch_paths_walk(monkeypatch, visible, hidden, scale, spread):
    start, target = (random_model(visible, hidden, scale, seed) for seed in (0, 1))
    log_weights = torch.linspace(-spread, spread, 13, dtype=torch.float64)
    particles = smc.Particles(start, random_rows(13, visible), log_weights)
    ours = kernel.move_particles(particles, target, 5, 8)

    monkeypatch.setattr(smc, "seeded_uniform", lambda seed, _: kernel_numbers(seed))
    theirs = smc.move_particles(particles, target, 5, 8)
    assert torch.equal(ours.states, theirs.states)
    assert_allclose(
        ours.log_weights, theirs.log_weights, rtol=1e-5, atol=1e-3 if hidden > 99 else 2e-5
    )
    assert all(torch.equal(a, b) for a, b in zip(ours.model, theirs.model, strict=True))
