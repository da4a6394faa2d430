from pathlib import Path

import numpy as np
import pytest
import torch

from rbm_core.backend import KERNELS
from rbm_core.likelihood import ais_log_z, log_likelihood, smoothed_means
from rbm_core.model import Parameters
from tests.builders import both_paths, random_model, random_rows
from tests.oracles import Enumerated

REFERENCE = Path(__file__).parents[3] / "shared" / "data" / "reference"


@both_paths
def test_a_small_model_is_exact(backend):
    model, x = random_model(40, 6), random_rows(15, 40)
    result = log_likelihood(model, x, smoothed_means(x), 0, backend)
    assert (result.method, result.stderr) == ("exact", 0)
    assert result.log_likelihood == pytest.approx(Enumerated(*model).log_likelihood(x), rel=1e-12)


@both_paths
@pytest.mark.parametrize("rows", [1, 50])
def test_a_large_model_gets_ais_which_finds_the_exact_value(backend, rows):
    # Three separate machines side by side: too large to sum, yet Z is the product of theirs.
    parts = [random_model(8, 8, seed=seed) for seed in range(3)]
    x = random_rows(rows, 24)
    weights, visible_biases, hidden_biases = zip(*parts, strict=True)
    model = Parameters(
        torch.block_diag(*weights), torch.cat(visible_biases), torch.cat(hidden_biases)
    )
    result = log_likelihood(model, x, smoothed_means(x), 0, backend)
    assert result.method == "ais"
    assert 0 < result.stderr < 0.02
    exact = sum(Enumerated(*part).log_z() for part in parts)
    assert result.log_z == pytest.approx(exact, abs=4 * result.stderr)


def test_ais_follows_its_seed():
    model, x = random_model(8, 6), torch.full([8], 0.5)
    assert ais_log_z(model, x, 1, KERNELS) == ais_log_z(model, x, 1, KERNELS)
    assert ais_log_z(model, x, 1, KERNELS) != ais_log_z(model, x, 2, KERNELS)


@pytest.mark.skipif(not REFERENCE.is_dir(), reason="the reference MNIST model is not here")
def test_the_published_mnist_model():
    with np.load(REFERENCE / "mnist_cd25_500.npz") as arrays:
        model = Parameters(*(torch.tensor(arrays[name]) for name in Parameters._fields))
    with np.load(REFERENCE / "mnist_binarized.npz") as arrays:
        x = torch.tensor(arrays["test"], dtype=torch.float32)
    result = log_likelihood(model, x, smoothed_means(x), 0, KERNELS)
    assert result.log_likelihood + result.log_z == pytest.approx(364.926, abs=0.001)
    # Another CPU rounds differently and so draws other chains. Seeds spread by about 0.5.
    assert result.log_z == pytest.approx(451.28, abs=1.5)
