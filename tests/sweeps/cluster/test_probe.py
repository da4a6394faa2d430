import errno
import os
import pickle
from dataclasses import replace

import pytest
import torch

from sweeps.cluster.probe import Probe
from sweeps.planning.manifest import create_folder
from sweeps.planning.plan import plan_sweep
from sweeps.storage.full_disk import is_full_disk


@pytest.fixture
def probe(tmp_path):
    return Probe.of(create_folder(plan_sweep("shifter"), tmp_path / "out", None), needs_cuda=False)


def test_a_fit_node_passes_and_is_left_as_it_was(probe):
    before = set(probe.folder.path.iterdir())
    assert probe.fault() is None
    assert set(probe.folder.path.iterdir()) == before


def test_other_code_and_another_sweeps_folder_at_the_same_path_are_faults(probe):
    assert "another version of rbm-sweep" in replace(probe, code="other").fault()
    assert "can't see" in replace(probe, sweep_id="other").fault()


@pytest.mark.parametrize(("code", "is_full"), [(errno.ENOSPC, True), (errno.EIO, False)])
def test_the_driver_can_tell_a_full_disk_from_a_nodes_other_faults(
    probe, monkeypatch, code, is_full
):
    def fail(_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="its node can't use") as raised:
        probe.require_fit_node()
    assert is_full_disk(pickle.loads(pickle.dumps(raised.value))) == is_full


def test_a_cpu_build_of_torch_is_a_fault_only_where_a_gpu_is_asked_for(probe, monkeypatch):
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: False)
    assert probe.fault() is None
    assert "torch without CUDA" in replace(probe, needs_cuda=True).fault()
