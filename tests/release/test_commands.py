"""Every command, flag and config key of the release is still taken."""

import importlib
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import rbm_core
import sweeps
from tests.release.program import command, inputs, printed_table

pytestmark = pytest.mark.usefixtures("study")

USAGES = [
    "run CONFIG a=1 --out DIR --address RAY --resume",
    "resume DIR a=1 --trials 3 --address RAY",
    "train CONFIG a=1 --out DIR",
    "results DIR DIR --json",
    "report DIR a=1",
    "sync DIR --store URI",
    "inspect DATA a=1 --json",
    "init DATA a=1 --out FILE",
    "evaluate MODEL DATA --split test --method ais --chains 16 --steps 1 --seed 1 --json",
    "sample MODEL --count 1 -n 1 --steps 1 --start data --data DATA --seed 1 --out FILE",
    "sample MODEL --probabilities",
    "features MODEL DATA a=1 --split train --out FILE",
    "stopping DIR a=1 --json",
    "reproduce xi --out DIR --seeds 1 --epochs 100",
    "reproduce bhattacharyya a=1 --out DIR --quick",
    "ui --store URI --port 5001",
    "list --json",
    "schema",
    "submit TARGET CONFIG a=1 --out DIR --detach --resume",
    "jobs list TARGET --json",
    "jobs follow TARGET ID",
    "jobs stop TARGET ID",
]

# As the release documented them. The values that they lead to are among the answers of program.py.
DEFAULTS = yaml.safe_load("""
seed: 0
trial_seed: null
tags: {}
data:
  {root: null, valid: null, test: null, label: auto, valid_label: null, test_label: null, id: null,
   counts: null, header: auto, array: null, transpose: auto, drop: [], range: auto, scale: [],
   threshold: null, one_hot: [], binarize: sample, through: null,
   split: {valid: 0.2, test: 0.2, train: null, seed: 0, group: null, group_pattern: null},
   backgrounds: {photos: null, seed: 0}}
trial:
  {lambda: 0, pairs: nearest, learning_rate: 0.1, weight_decay: 0, hidden_units: 64, sampler: cd,
   gibbs_steps: 1, batch_size: 32, momentum: 0, last_visible: sample, centered: false, averaging: 0,
   initial_weights: 0.01, initial_biases: data, replicas: 1, k: 5, pairs_every: 10, chains: auto,
   fast_rate: 1, fast_decay: 0.05, temperatures: 10}
stop:
  {xi: tracked, term: auto, estimator: auto, rows: valid, every: auto, max_epochs: 2000,
   patience: 20, smoothing: 1, tolerance: 0.01}
search:
  {objective: validation_error, method: tpe, trials: null, max_time: null, per_cell: null,
   ais_steps: 10000, recheck: 3, rerun: {top: 0, seeds: 3}, assess: false, concurrency: null}
classifier: {method: auto, c: [1, 10, 100], gamma: [0.25, 0.5, 1, 2]}
resources: {cpus: 1, gpus: 0, device: auto, wait: auto, kernels: true}
tracking: {uri: null}
""")


@pytest.mark.parametrize("usage", USAGES)
def test_the_command_takes_its_flags(usage):
    """An unknown flag is refused before the help is shown, and with the help nothing is run."""
    words = usage.split()
    assert f" {words[0]} " in command(*words, "-h").partition("\n")[0]
    command(*words, "--no-such-flag", "--help", status=2)


def test_the_version_is_printed():
    assert re.fullmatch(r"rbm-sweep \d+\.\d+\S*\n", command("--version"))


def test_bad_input_has_status_2():
    command("train", "finished.yaml", "trial.no_such_key=1", status=2)


def test_ui_prints_the_address_of_a_server():
    assert "http://127.0.0.1:9" in command("ui", "--store", "http://127.0.0.1:9", "--port", 5001)


def test_results_compares_sweeps():
    assert {"finished", "stack"} <= set(re.findall(r"\w+", command("results", "finished", "stack")))


def test_sample_has_the_defaults_of_the_method():
    printed = printed_table("sample", "finished")
    assert list(printed) == list(inputs())
    assert len(printed) == 100
    with_defaults = ["--count", 100, "--steps", 1000, "--start", "auto", "--seed", 0]
    assert printed.equals(printed_table("sample", "finished", *with_defaults))
    assert printed.to_dict("list") == sweeps.Model("finished").sample().to_dict("list")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_samples_start_from_given_rows():
    options = ["-n", 7, "--steps", 2, "--start", "data", "--data", "shapes.csv", "--seed", 3]
    command("sample", "finished", *options, "--out", "rows.parquet")
    drawn = sweeps.Model("finished").sample(7, steps=2, start="data", seed=3, data=inputs())
    assert pd.read_parquet("rows.parquet").to_dict("list") == drawn.to_dict("list")
    grey = printed_table("sample", "finished", *options, "--probabilities").pixel_a
    assert grey.between(0, 255, inclusive="neither").all()


def test_features_are_written_in_each_format():
    features = sweeps.Model("stack").transform(inputs())
    readers = {"csv": pd.read_csv, "parquet": pd.read_parquet, "npy": np.load}
    for suffix, read in readers.items():
        command("features", "stack", "shapes.csv", "--out", f"features.{suffix}")
        found = np.asarray(read(f"features.{suffix}"))[:, -4:].astype(float)
        np.testing.assert_allclose(found, features, atol=1e-5)


def test_each_key_may_be_given_and_its_default_changes_nothing(monkeypatch):
    monkeypatch.setenv("RBM_SWEEP_RUNS", "elsewhere")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "none")
    rows = pd.read_csv("shapes.csv").drop(columns=["case", "colour"])
    rows.rename(columns={"shape": "label"}).to_csv("plain.csv", index=False)
    stored = []
    for name, config in {"given": DEFAULTS, "omitted": {}}.items():
        Path("config.yaml").write_text(yaml.safe_dump(config))
        command("train", "config.yaml", "data.source=plain.csv", f"name={name}")
        (file,) = Path("elsewhere").glob(f"{name}-*/sweep.yaml")
        stored.append(yaml.safe_load(file.read_text()) | {"name": None})
    assert stored[0] == stored[1]


def test_each_word_that_a_key_took_is_still_taken(expected):
    """`inspect` checks a whole config, and trains nothing."""
    inputs().drop(columns="colour").to_csv("plain.csv", index=False)
    for key, words in expected["config_keys"].items():
        section, _, name = key.partition(".")
        for word in words:
            config = {"data": {"source": "plain.csv"}, "resources": {}}
            if word == "cuda":
                config["resources"]["gpus"] = 1
            if section != "data":
                config.setdefault(section, {})[name] = word
            Path("config.yaml").write_text(yaml.safe_dump(config))
            command("inspect", "config.yaml", *([f"{key}={word}"] if section == "data" else []))
    Path("config.yaml").write_text("{data: {source: plain.csv}, stop: {xi: no_such_word}}")
    command("inspect", "config.yaml", status=2)


def test_the_modules_that_others_name_are_where_they_were():
    """Pickles name these: an estimator's own, and a Tuner's, which holds its stopper."""
    assert importlib.import_module("rbm_core.estimator").RBM is rbm_core.RBM
    assert importlib.import_module("sweeps.stopper").XiPeakStopper is sweeps.XiPeakStopper
    assert importlib.import_module("rbm_core.peak").PeakRule().patience == 20
    assert callable(importlib.import_module("sweeps.cli").main)
