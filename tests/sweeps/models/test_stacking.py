import json

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.numpy import load_file
from scipy.special import expit

import sweeps
from rbm_core.data.coding.encoding import fixed_binarisation
from sweeps import api
from sweeps.models.evaluation import evaluate
from sweeps.planning.plan import plan_single_trial
from tests.builders import labelled_frame
from tests.oracles import Enumerated, tuned_svm


def config(home, hidden, **data):
    return {
        "data": {"source": str(home / "d.csv")} | data,
        "trial": {"hidden_units": hidden, "learning_rate": 0.3, "lambda": 0.5},
        "stop": {"every": 20, "max_epochs": 100},
        "search": {"assess": True},
        "tracking": {"uri": "none"},
    }


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Three layers, in folders named 1, 2 and 3. The lowest sees thresholded rows."""
    folder = tmp_path_factory.mktemp("stack")
    labelled_frame(300).to_csv(folder / "d.csv", index=False)
    api.train(config(folder, 10, binarize="threshold"), (), str(folder / "1"))
    api.train(config(folder, 8, through=str(folder / "1")), (), str(folder / "2"))
    api.train(config(folder, 6, through=folder / "2/best/model.safetensors"), (), str(folder / "3"))
    return folder


def top_of(home, layer):
    model = load_file(home / str(layer) / "best/model.safetensors")
    return model["weights"], model["visible_bias"], model["hidden_bias"]


def by_hand(home, layers, split):
    """Features and labels, from each layer's own file."""
    frame = labelled_frame(300)[pd.read_parquet(home / "1/split.parquet").split == split]
    x = frame.drop(columns="label").to_numpy() >= 0.5
    for weights, _, bias in (top_of(home, layer + 1) for layer in range(layers)):
        x = expit(x @ weights + bias)
    return x.astype(np.float32), frame.label.to_numpy()


def test_a_layer_trains_on_the_features_of_those_below(home):
    data = plan_single_trial(home / "3/sweep.yaml").data.dataset
    np.testing.assert_allclose(data.train.values, by_hand(home, 2, "train")[0], atol=1e-6)
    assert data.binarize == "sample"
    assert json.loads((home / "3/sweep.json").read_text())["caveats"] == []


@pytest.mark.parametrize(("role", "layers"), [("winner", 3), ("layer_below", 2), ("raw_input", 0)])
def test_a_stack_is_set_beside_the_layer_below_and_the_raw_input(home, role, layers):
    (x, y), (x_valid, y_valid), (x_test, _) = (
        by_hand(home, layers, s) for s in ("train", "valid", "test")
    )
    numbers, names = pd.factorize(pd.Series(y))
    error, *_, predict = tuned_svm(x, numbers, x_valid, names.get_indexer(y_valid))
    assert sweeps.load(home / "3").assessment[role]["validation_error"]["value"] == error
    saved = pd.read_parquet(home / "3/test_predictions.parquet")
    assert list(saved[role]) == list(names[predict(x_test)])


def test_one_file_exports_the_whole_stack(home, tmp_path):
    (tmp_path / "m.safetensors").write_bytes((home / "3/best/model.safetensors").read_bytes())
    before = torch.get_rng_state()
    network = sweeps.to_sequential(tmp_path / "m.safetensors")
    assert torch.equal(before, torch.get_rng_state())
    assert [type(module) for module in network] == [torch.nn.Linear, torch.nn.Sigmoid] * 3
    output = network(torch.tensor(by_hand(home, 0, "test")[0]))
    np.testing.assert_allclose(output.detach(), by_hand(home, 3, "test")[0], atol=1e-6)
    output.sum().backward()
    assert all(parameter.grad.abs().sum() > 0 for parameter in network.parameters())


def test_evaluate_takes_raw_rows_to_the_top_layer(home, tmp_path):
    frame = labelled_frame(300)[pd.read_parquet(home / "1/split.parquet").split == "valid"]
    frame[frame.columns[::-1]].to_csv(tmp_path / "valid.csv", index=False)
    found = evaluate(str(home / "3"), str(tmp_path / "valid.csv"))["log_likelihood"]
    rows = fixed_binarisation(by_hand(home, 2, "valid")[0])
    assert found == pytest.approx(Enumerated(*top_of(home, 3)).log_likelihood(rows))
    assert found == pytest.approx(sweeps.load(home / "3").trials.log_likelihood[0])


def test_a_layer_below_that_saw_another_split_is_pointed_out_in_every_layer_above(home, tmp_path):
    other = {"split": {"seed": 1}}
    api.train(config(home, 4, through=str(home / "1"), **other), (), str(tmp_path / "2"))
    above = plan_single_trial(config(home, 4, through=str(tmp_path / "2"), **other))
    assert "not trained on this split" in above.data.caveats[0]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"through": "gone"}, "data.through: .*gone does not exist"),
        ({"through": "."}, "data.through: .* is not a sweep folder"),
        ({"through": "1", "source": "digits"}, "digits has 64 units"),
        ({"through": "bare.npz"}, "data.through: .* takes 5 units, and data.source has 12"),
        ({"through": "1", "binarize": "threshold"}, "data.binarize to sample or none"),
    ],
)
def test_a_layer_below_that_cannot_serve(home, monkeypatch, data, message):
    monkeypatch.chdir(home)
    np.savez("bare.npz", weights=np.ones((5, 2)), visible_bias=np.ones(5), hidden_bias=np.ones(2))
    with pytest.raises(sweeps.InputError, match=message):
        plan_single_trial(config(home, 4, **data))
