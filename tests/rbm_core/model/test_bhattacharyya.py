import pytest
import torch
from numpy.testing import assert_allclose

from rbm_core.model.bhattacharyya import bhattacharyya_gradient, log_bhattacharyya
from tests.builders import both_paths, random_model, random_rows
from tests.oracles import Enumerated, states


@pytest.mark.parametrize("scale", [0.1, 2, 1000])
def test_the_term_is_the_sum_over_hidden_states_of_every_pair(scale):
    model = random_model(6, 5, scale, dtype=torch.float64)
    x, others = random_rows(4, 6, 1, grey=True).double(), random_rows(7, 6, 2).double()
    neighbours = torch.tensor([[0, 6], [1, 2], [6, 5], [3, 3]])
    expected = Enumerated(*model).log_bhattacharyya(
        x.repeat_interleave(2, 0), others[neighbours.ravel()]
    )
    assert log_bhattacharyya(model, x, others, neighbours) == pytest.approx(expected.mean(), 1e-9)
    assert expected.mean() < 0


@both_paths
@pytest.mark.parametrize("scale", [0.1, 2, 1000])
def test_each_path_measures_many_pairs_right(backend, scale):
    model, x, others = random_model(6, 5, scale), random_rows(700, 6), random_rows(9, 6, 1)
    neighbours = torch.arange(2100).view(700, 3) % 9
    pairs = x.repeat_interleave(3, 0), others[neighbours.ravel()]
    ours = log_bhattacharyya(model, x, others, neighbours, backend.log_overlap)
    expected = Enumerated(*model).log_bhattacharyya(*pairs).mean()
    assert ours == pytest.approx(expected, rel=1e-5, abs=2e-6)


@pytest.mark.parametrize("scale", [0.1, 2, 1000])
def test_the_gradient_matches_autograd_through_the_enumerated_sum(scale):
    model = random_model(6, 4, scale, dtype=torch.float64)
    x, y = random_rows(9, 6, 1, grey=True).double(), random_rows(9, 6, 2).double()
    w, b, c = (tensor.clone().requires_grad_() for tensor in model)
    h = torch.tensor(states(4))

    def log_hidden_given(rows):
        return torch.log_softmax(rows @ w @ h.T + (rows @ b)[:, None] + h @ c, dim=1)

    torch.logsumexp((log_hidden_given(x) + log_hidden_given(y)) / 2, 1).mean().backward()
    for ours, leaf in zip(bhattacharyya_gradient(model, x, y), (w, b, c), strict=True):
        assert_allclose(ours, leaf.grad, atol=1e-11)
