from dataclasses import replace

import pytest
import torch

from sweeps.cluster.probe import Probe
from sweeps.planning.manifest import create_folder
from sweeps.planning.plan import plan_sweep


@pytest.fixture
def probe(tmp_path):
    return Probe.of(create_folder(plan_sweep("shifter"), tmp_path / "out", None), needs_cuda=False)


def test_a_sound_node_passes_and_is_left_as_it_was(probe):
    before = set(probe.folder.path.iterdir())
    assert probe.fault() is None
    assert set(probe.folder.path.iterdir()) == before


def test_other_code_and_another_sweeps_folder_at_the_same_path_are_faults(probe):
    assert "another version of rbm-sweep" in replace(probe, code="other").fault()
    assert "can't see" in replace(probe, sweep_id="other").fault()


@pytest.mark.skipif(torch.backends.cuda.is_built(), reason="this torch has CUDA")
def test_a_cpu_build_of_torch_is_a_fault_where_a_gpu_is_asked_for(probe):
    assert "torch without CUDA" in replace(probe, needs_cuda=True).fault()
