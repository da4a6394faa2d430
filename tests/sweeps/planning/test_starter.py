import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from rbm_core.errors import InputError
from sweeps.planning.plan import plan_sweep
from sweeps.planning.starter_file import write_config
from tests.builders import clustered_rows, labelled_frame
from tests.commands import rbm_sweep


def test_inspect_then_init_gives_the_sweep_that_run_would_make(workdir):
    name = "my: rows #1.dump"
    labelled_frame(90).rename(columns={"label": "kind"}).to_csv(name, index=False)
    assert "data.label='kind'" in rbm_sweep("init", name, status=2).stderr
    found = json.loads(rbm_sweep("inspect", name, "data.label=kind", "--json").stdout)
    assert (found["rows"], found["columns"], found["classes"]) == (90, 12, 3)
    assert found["mean"] == pytest.approx(labelled_frame(90).iloc[:, :12].mean(axis=None))
    assert "Classes:   3: =1+1 (30), cat (30)" in rbm_sweep("inspect", name, "data.label=-1").stdout

    shown = rbm_sweep("init", name, "data.label=kind").stdout
    [config] = workdir.glob("*.yaml")
    assert config.read_text() == shown
    assert "# 90 rows of 12 units, in 3 classes." in shown
    bare = plan_sweep(name, ["data.label=kind"])
    assert plan_sweep(config).config.model_dump() == bare.config.model_dump()
    with pytest.raises(InputError, match="exists, and is left as it is"):
        write_config(name, ["data.label=kind", "seed=1"], None)
    assert config.read_text() == shown

    Path("elsewhere").mkdir()
    moved = [shutil.move(path, "elsewhere") for path in (config, name)]
    assert plan_sweep(moved[0]).fingerprint == bare.fingerprint


def test_an_override_reaches_into_the_starters_own_range(workdir):
    labelled_frame(90).to_csv("d.csv", index=False)
    found = plan_sweep("d.csv", ["trial.lambda.high=10"]).config.trial.lambda_
    assert (found.low, found.high, found.log) == (0.01, 10, True)


def test_a_file_with_its_own_test_rows_keeps_them(workdir):
    (x, y), (x_test, y_test) = clustered_rows(90, 200), clustered_rows(21, 200, seed=1)
    np.savez("d.npz", x_train=x, y_train=y, x_test=x_test, y_test=y_test)
    for plan in plan_sweep("d.npz"), plan_sweep(write_config("d.npz", [], "in/c.yaml")[0]):
        assert plan.data.test.values.tolist() == x_test.tolist()
        assert (len(plan.data.dataset.train.values), plan.config.trial.hidden_units) == (72, 128)
    assert len(plan_sweep("d.npz", ["data.split.test=9"]).data.test.values) == 9


@pytest.mark.parametrize("source", ["digits", "shifter"])
def test_init_takes_a_built_in_source(workdir, source):
    assert plan_sweep(write_config(source, [], None)[0]).name == source


@pytest.mark.parametrize(
    ("trial", "message"),
    [
        ("{hidden_units: [8, 100000], replicas: 1000}", "weights, and the limit is 500,000,000"),
        (
            "{hidden_units: 5000, sampler: pt, chains: 1000000}",
            "trial.chains: an update would hold",
        ),
    ],
)
def test_a_model_past_the_limits_is_refused(trial, message):
    with pytest.raises(InputError, match=message):
        plan_sweep("shifter", [f"trial={trial}"])
