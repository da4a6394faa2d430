import numpy as np
import pytest
import torch

from rbm_core.measures.importance import effective_size, standard_error, systematic_resample
from rbm_core.model.random_numbers import seeded_uniform


def test_resampling_keeps_each_chain_in_proportion():
    weights = torch.tensor([0.0, 5.0, 0.5, 0.0, 2.5], dtype=torch.float64)
    uniforms = (seeded_uniform(seed, weights.device) for seed in range(400))
    picks = [systematic_resample(weights.log(), 8, uniform) for uniform in uniforms]
    counts = np.array([np.bincount(each, minlength=5) for each in picks])
    assert np.abs(counts - weights.numpy()).max() < 1
    assert counts.mean(0) == pytest.approx(weights.numpy(), abs=0.08)


def test_weights_that_differ_only_between_strata_cause_no_error():
    log_weights = torch.tensor([0.0] * 4 + [-50.0] * 6, dtype=torch.float64)
    assert effective_size(log_weights) == pytest.approx(4)
    assert standard_error(log_weights, [4, 6]) == 0 < standard_error(log_weights)
