import pytest
import torch

from rbm_core.backends.backend import KERNELS
from rbm_core.measures.exact_sum import exact_log_z
from rbm_core.model.equations import Parameters
from tests.builders import both_paths, random_model
from tests.oracles import Enumerated


@both_paths
@pytest.mark.parametrize("shape", [(1, 1), (1, 6), (7, 4), (4, 7), (5, 5)])
@pytest.mark.parametrize("scale", [0.01, 1, 30, 100, 1000])
def test_log_z_is_the_sum_over_all_joint_states(backend, shape, scale):
    model = random_model(*shape, scale)
    assert backend.exact_log_z(model) == pytest.approx(Enumerated(*model).log_z(), rel=1e-12)


@both_paths
@pytest.mark.parametrize("scale", [0.1, 3, 40])
def test_a_wide_layer_does_not_overflow(backend, scale):
    model = random_model(1500, 11, scale)
    expected = Enumerated(*model).log_z_over_hidden()
    assert backend.exact_log_z(model) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("shape", [(200, 12), (14, 60)])
@pytest.mark.parametrize("scale", [0.1, 3, 20])
def test_the_kernel_agrees_with_torch_beyond_its_tables(shape, scale):
    model = random_model(*shape, scale)
    assert KERNELS.exact_log_z(model) == pytest.approx(exact_log_z(model), rel=1e-12)


@both_paths
@pytest.mark.parametrize("bias", [-1000, -699, 699, 1000])
def test_extreme_biases(backend, bias):
    model = Parameters(
        torch.zeros(3, 5), torch.full((3,), bias * 1.0), torch.full((5,), bias * 1.0)
    )
    assert backend.exact_log_z(model) == pytest.approx(8 * max(bias, 0), abs=1e-9)
