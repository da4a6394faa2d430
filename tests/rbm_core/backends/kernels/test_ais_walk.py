import pytest
import torch
from numpy.testing import assert_allclose

from rbm_core.backends.kernels import ais_walk as kernel
from rbm_core.measures import ais_walk
from tests.builders import kernel_numbers, random_model, random_rows


@pytest.mark.parametrize("betas", [[0, 0.1, 0.5, 1], [1, 1, 0.75, 0]], ids=["up", "down"])
@pytest.mark.parametrize(
    ("visible", "hidden", "scale"),
    [(9, 7, 1), (1, 1, 1), (3, 1100, 0.2), (5, 4, 1000), (130, 70, 0.3)],
)
def test_the_kernel_makes_the_torch_paths_walk(monkeypatch, visible, hidden, scale, betas):
    base_bias = random_model(visible, 1, seed=1).visible_bias
    walk = random_model(visible, hidden, scale), base_bias, random_rows(13, visible), betas, 8
    ours = kernel.walk_chains(*walk)
    monkeypatch.setattr(ais_walk, "seeded_uniform", lambda seed, _: kernel_numbers(seed))
    theirs = ais_walk.walk_chains(*walk)
    assert torch.equal(ours[0], theirs[0])
    assert_allclose(ours[1], theirs[1], rtol=1e-5, atol=1e-3 if hidden > 99 else 2e-5)
