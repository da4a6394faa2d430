import json

import numpy as np
import pytest
from matplotlib.image import imread
from safetensors.numpy import load_file

import sweeps
from rbm_core.data.published.built_in import bars_and_stripes
from tests.commands import COMMAND, eventually, in_background, rbm_sweep, rbm_sweep_here, started_by
from tests.oracles import Enumerated


def test_a_short_reproduction(tmp_path):
    output = rbm_sweep("reproduce", "xi", "--seeds", 2, "--epochs", 3000, "--out", tmp_path).stdout
    for number in range(1, 6):
        assert imread(tmp_path / f"figure-{number}.png").std() > 0.05
    findings = json.loads((tmp_path / "findings.json").read_text())
    curves = sweeps.load(tmp_path / "figure-1").curves
    means = curves.pivot_table("log_xi_complement", "epoch", "replica").mean(axis=1)
    at_peak = findings["figure-1"]["log_xi_complement"]
    assert at_peak["peak_epoch"] == means.idxmax() == findings["figure-5"]["epoch"] < 3000
    assert f"{at_peak['peak_epoch']} ({at_peak['log_likelihood']:.2f})" in output

    # The samples come from the very models that figure 1 had at that epoch.
    models = [Enumerated(**load_file(p)) for p in tmp_path.glob("figure-5/trials/0/model*")]
    data = bars_and_stripes().values
    assert np.mean([m.log_likelihood(data) for m in models]) == pytest.approx(
        at_peak["log_likelihood"]
    )
    mass = np.mean([np.exp(-m.free_energy(data) - m.log_z_over_hidden()).sum() for m in models])
    assert findings["figure-5"]["exact_matches"] == pytest.approx(mass, abs=0.03)
    assert "not empty" in rbm_sweep_here("reproduce", "xi", "--out", tmp_path, status=2).stderr


def test_an_interruption_leaves_no_worker(tmp_path):
    with in_background(COMMAND, "reproduce", "xi", "--out", "out", cwd=tmp_path) as command:
        eventually((tmp_path / "out" / "figure-4" / "sweep.json").exists)
        command.terminate()
        assert command.wait(60) == 130
        eventually(lambda: not started_by(command))
    assert "Traceback" not in (tmp_path / "output.txt").read_text()
