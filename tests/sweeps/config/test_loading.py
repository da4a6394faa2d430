import math
import re
from pathlib import Path

import pytest

from rbm_core.errors import InputError
from sweeps.config.loading import load_config, ready_sweeps
from sweeps.config.yaml_text import dump_yaml, parse_yaml

TYPED = """\
name: 2024
tags: {date: 2026-01-02, note: λ sweep}
data:
  source: digits
  label: no
trial:
  learning_rate: {low: 1e-3, high: 1E-1, log: yes}
  lambda: [0, .5, inf]
  batch_size: 010
stop:
  every: auto
  max_epochs: 1e4
search:
  # trials: 3
"""


def written(path, content):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize(
    "content", [TYPED, TYPED.replace("\n", "\r\n").encode("utf-8-sig"), TYPED.encode("utf-16")]
)
def test_a_config_as_people_type_it(tmp_path, content):
    config = load_config(written(tmp_path / "c.yaml", content))
    rate = config.trial.learning_rate
    assert (rate.low, rate.high, rate.log) == (0.001, 0.1, True)
    assert (config.trial.lambda_, config.trial.batch_size) == ([0, 0.5, math.inf], 10)
    assert (config.name, config.data.label, config.stop.max_epochs) == ("2024", "none", 10_000)
    assert config.tags == {"date": "2026-01-02", "note": "λ sweep"}


def test_text_that_looks_like_a_number_survives_being_written():
    document = {"texts": ["1e3", "089", "1.10", "no", "null"], "numbers": [1e-6, math.inf, 3]}
    assert parse_yaml(dump_yaml(document), "it") == document


def test_overrides_replace_a_setting_or_reach_into_it():
    overrides = ["trial.lambda=inf", "trial.learning_rate.high=1", "trial.k=[2, 4]", "name=1.10"]
    config = load_config("digits", [*overrides, "tags.a.b=x: [y=z"])
    assert (config.trial.lambda_, config.trial.k, config.name) == (math.inf, [2, 4], "1.10")
    assert (config.trial.learning_rate.low, config.trial.learning_rate.high) == (0.02, 1)
    assert config.tags == {"a.b": "x: [y=z"}


def test_an_override_leaves_a_shared_anchor_alone(tmp_path):
    text = "data: {source: digits}\ntrial: {lambda: &r {low: 1, high: 2}, learning_rate: *r}"
    trial = load_config(written(tmp_path / "c.yaml", text), ["trial.lambda.high=5"]).trial
    assert (trial.lambda_.high, trial.learning_rate.high) == (5, 2)


def test_paths_are_relative_to_where_they_were_written(workdir):
    path = written(workdir / "configs" / "c.yaml", "data: {source: x.csv, label: y.npy}")
    data = load_config(path, ["data.valid=v.csv"]).data
    assert Path(data.source) == workdir / "configs" / "x.csv"
    assert Path(data.label) == workdir / "configs" / "y.npy"
    assert Path(data.valid) == workdir / "v.csv"


def test_a_root_moves_every_relative_path(workdir):
    assert Path(load_config("nltcs").data.source) == workdir / "nltcs.train.data"
    data = load_config("nltcs", ["data.root=digits", "data.valid=v.csv", "data.test=/t.csv"]).data
    paths = [Path(name) for name in (data.source, data.valid, data.test)]
    assert paths == [workdir / "digits/nltcs.train.data", workdir / "digits/v.csv", Path("/t.csv")]


def test_the_ready_sweeps_and_their_criteria():
    criteria = {name: load_config(name).stop.xi for name in ready_sweeps()}
    papers = {name: xi for name, xi in criteria.items() if xi != "tracked"}
    assert papers == {"bars_and_stripes": "complement", "shifter": "complement"}
    assert len(criteria) == 12


def test_no_ready_sweep_has_a_count_of_epochs_in_disguise():
    capped = {name for name in ready_sweeps() if load_config(name).stop.max_epochs < 100_000}
    assert capped == {"bars_and_stripes", "shifter"}  # these reproduce a paper


@pytest.mark.parametrize("none", ["none", "off"])
def test_with_no_stopper_a_ready_sweep_still_ends(none):
    assert load_config("dna", [f"stop.xi={none}"]).stop.max_epochs == 2000


@pytest.mark.parametrize(
    ("override", "message"),
    [
        (
            "trial.learning_rat=1",
            "trial.learning_rat: no such key. Did you mean trial.learning_rate?",
        ),
        ("trail.k=1", "trail: no such key. Did you mean trial?"),
        ("trial.lr=1", "Did you mean trial.learning_rate?"),
        ("max_epochs=1", "Did you mean stop.max_epochs?"),
        ("stop.zzz=1", "The keys there are xi, term, features"),
        ("trial.lambda={min: 1, max: 2}", "trial.lambda.min: no such key. A range has low, high"),
        ("trial.lambda={low: 5, high: 1}", "trial.lambda: the range is reversed"),
        ("trial.lambda.low=0", "trial.lambda: a log range must stay above 0"),
        ("trial.lambda.high=inf", "trial.lambda: a range can't reach inf"),
        ("trial.lambda=-1", "trial.lambda: must be greater than or equal to 0, not -1"),
        ("trial.lambda=nan", "trial.lambda: must be"),
        ("trial.k=[3, 0]", "trial.k[1]: must be greater than or equal to 1"),
        ("trial.k=[]", "trial.k: can't be empty"),
        ("trial.k=[3, 3]", "trial.k: 3 is in the list twice"),
        ("trial.k={low: 1.5, high: 3}", "trial.k.low: must be a valid integer"),
        ("trial.momentum=1", "trial.momentum: must be less than 1"),
        ("trial.learning_rate=yes", "trial.learning_rate: must be a number, not true"),
        ("trial.learning_rate=0,1", "trial.learning_rate: must be a valid number, not '0,1'"),
        ("trial.learning_rate=inf", "trial.learning_rate: must be a finite number"),
        ("trial.sampler=gibbs", "trial.sampler: must be 'cd'"),
        ("trial.sampler=[cd, PCD]", "trial.sampler[1]: must be 'cd', 'pcd'"),
        ("trial.sampler={low: 1, high: 2}", "trial.sampler: must be 'cd', 'pcd'"),
        ("trial.centred=true", "Did you mean trial.centered?"),
        ("trial.chains=0", "trial.chains: must be greater than or equal to 1"),
        ("trial.temperatures=[1, 5]", "trial.temperatures[0]: must be greater than or equal to 2"),
        ("trial.replicas=[1, 5]", "trial.replicas: must be a valid integer"),
        ("stop.smoothing=4", "stop.smoothing: a centred window has an odd number of points. Use 5"),
        ("stop.xi=best", "stop.xi: must be 'tracked', 'complement'"),
        ("stop=5", "stop: must hold keys of its own"),
        ("data.label=1.5", "data.label: must be a column's name or index"),
        ("data.range=[5, 1]", "data.range: the first value must be below"),
        ("data.split={valid: 0.5, test: 0.5}", "data.split: valid and test leave no training rows"),
        ("data=null", "data.source: this key is required"),
        ("search.trials", "an override is KEY=VALUE"),
        ("trial.k=[3,", "trial.k, line 1"),
    ],
)
def test_a_bad_value_names_its_key_and_the_fix(override, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load_config("digits", [override])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no keys"),
        ("seed: 1\nname: a\nseed: 2", "line 3: the key seed is given twice"),
        ("data:\n\tsource: digits", "line 2.*indent with spaces"),
        ("name: !!python/object/apply:os.getcwd []", "line 1: could not determine a constructor"),
        ("name: caf\xe9 au lait".encode("cp1252"), "UTF-8"),
        ("1: 2\ndata: {source: digits}", r"\[1\]: Keys should be strings"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        load_config(written(tmp_path / "c.yaml", content))
