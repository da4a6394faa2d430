"""Deliberately bad configs: each is flagged, and the sweep that is advised does better."""

import contextlib
import shlex

import numpy as np
import pandas as pd
import pytest

import sweeps
from sweeps.tune.ray_connection import connected_to_ray
from tests.builders import clustered_rows

QUICK = ["search.ais_steps=300", "search.recheck=0", "search.assess=false", "tracking.uri=none"]
FIXED = {"hidden_units": 8, "learning_rate": 0.1}
FAILED = "no_better_than_independent"
BAD_CONFIGS = {
    "learns nothing": (FAILED, {"trial": FIXED | {"learning_rate": 1e-7}}),
    "ruined": (FAILED, {"trial": FIXED | {"learning_rate": 30, "sampler": "pcd"}}),
    "decays to nothing": (FAILED, {"trial": FIXED | {"weight_decay": 5}}),
    "diverges": ("no_model", {"trial": FIXED | {"learning_rate": 1e6}}),
    "too slow": (
        "winner_at_edge",
        {
            "trial": FIXED | {"learning_rate": {"low": 0.01, "high": 0.05, "log": True}},
            "stop": {"xi": "none", "max_epochs": 60},
            "search": {
                "trials": 6,
                "start": [{"learning_rate": rate / 1000} for rate in (10, 15, 20, 25, 35, 50)],
            },
        },
    ),
    "capped": ("winner_at_epoch_cap", {"trial": FIXED, "stop": {"max_epochs": 60, "every": 3}}),
    "too few hidden units": (
        "winner_at_edge",
        {"trial": FIXED | {"hidden_units": [1, 2, 3]}, "search": {"method": "grid"}},
    ),
}


@pytest.fixture(scope="module", autouse=True)
def home(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("advice")), connected_to_ray(None, {"CPU": 1}):
        values, labels = clustered_rows(600, 20, classes=8)
        np.save("rows.npy", values)
        pd.DataFrame(values).add_prefix("u").assign(label=labels).to_csv("rows.csv", index=False)
        yield


def followed(warning, out):
    _, verb, source, *overrides = shlex.split(warning["command"])
    assert verb == "run"
    count = [] if source.endswith("sweep.yaml") else ["search.trials=2"]
    return sweeps.run(source, [*overrides, *QUICK, *count], out=f"{out}, advised")


@pytest.mark.parametrize("name", BAD_CONFIGS)
def test_the_advised_sweep_has_a_better_likelihood(name):
    code, config = BAD_CONFIGS[name]
    bad = sweeps.run(
        {"data": {"source": "rows.npy"}, "search": {"trials": 1}} | config, QUICK, out=name
    )
    assert bad.warnings[0]["code"] == code
    better = followed(bad.warnings[0], name)
    before = bad.trials.log_likelihood.fillna(-np.inf).max()
    assert better.trials.log_likelihood.max() > before + 0.2
    assert FAILED not in [warning["code"] for warning in better.warnings]


def test_the_advised_sweep_has_better_features():
    config = {"data": {"source": "rows.csv"}, "trial": FIXED | {"hidden_units": 1}}
    bad = sweeps.run(config, [*QUICK, "search.trials=1"], out="one unit")
    assert bad.warnings[0]["code"] == "worse_than_raw_input"
    better = followed(bad.warnings[0], "one unit")
    assert better.trials.validation_error.min() < bad.trials.validation_error.min() / 2
    assert "worse_than_raw_input" not in [warning["code"] for warning in better.warnings]


def test_random_features_are_not_called_learned():
    config = {"data": {"source": "rows.csv"}, "trial": {"hidden_units": 64, "learning_rate": 1e-9}}
    bad = sweeps.run(config, [*QUICK, "search.trials=1"], out="random features")
    assert bad.warnings[0]["code"] == "learned_nothing"
    better = followed(bad.warnings[0], "random features")
    assert "learned_nothing" not in [warning["code"] for warning in better.warnings]


def test_noise_is_not_called_learned():
    np.save("noise.npy", np.random.default_rng(0).random((600, 20)) < 0.3)
    warning = sweeps.run("noise.npy", [*QUICK, "search.trials=2"], out="noise").warnings[0]
    assert warning["code"] == FAILED
    assert shlex.split(warning["command"])[1] == "inspect"
