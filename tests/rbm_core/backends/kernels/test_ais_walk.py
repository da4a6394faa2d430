import pytest
import torch
from numpy.testing import assert_allclose

from rbm_core.backends.kernels import ais_walk as kernel
from rbm_core.measures import ais_walk
from tests.builders import chains_at, kernel_numbers, random_ladder, random_model, random_rows


@pytest.mark.parametrize("betas", [[0, 0.1, 0.5, 0.97, 1], [1, 1, 0.75, 0]], ids=["up", "down"])
@pytest.mark.parametrize(
    ("visible", "hidden", "scale", "feet"),
    [(9, 7, 1, 8), (1, 1, 1, 1), (3, 1100, 0.2, 3), (5, 4, 1000, 2), (130, 70, 0.3, 17)],
)
def test_the_kernel_makes_the_torch_paths_walk(monkeypatch, visible, hidden, scale, feet, betas):
    model, ladder = random_model(visible, hidden, scale), random_ladder(visible, hidden, feet)
    walk = model, ladder, chains_at(random_rows(13, visible), hidden), betas, 8
    ours = kernel.walk_chains(*walk)
    monkeypatch.setattr(ais_walk, "seeded_uniform", lambda seed, _: kernel_numbers(seed))
    theirs = ais_walk.walk_chains(*walk)
    assert torch.equal(ours.x, theirs.x)
    assert torch.equal(ours.h, theirs.h)
    assert_allclose(ours[2], theirs[2], rtol=1e-5, atol=1e-3 if hidden * scale > 9 else 2e-5)
