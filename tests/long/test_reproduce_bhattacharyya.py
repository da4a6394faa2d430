import json

import pandas as pd
import pytest
from PIL import Image

from rbm_core.classifiers.intervals import error_difference
from tests.commands import rbm_sweep, rbm_sweep_here
from tests.public_data import PUBLIC_DATA, needs_mnist

SMALLER_STILL = [
    "data.split={train: 300, valid: 100, test: 500}",
    "trial.lambda=[0, 1, inf]",
    "trial.k=[3, 5]",
    "trial.hidden_units=12",
    "trial.pairs_every=4",
    "stop.max_epochs=10",
    "search.concurrency=1",
    "tracking.uri=none",
]


@needs_mnist
def test_the_tables_and_the_claims_on_both_sets(workdir):
    command = ["reproduce", "bhattacharyya", "--quick", f"data.root={PUBLIC_DATA}", "--out", "out"]
    output = rbm_sweep_here(*command, *SMALLER_STILL, "data.backgrounds.seed=4").stdout
    plain, backgrounds = output.split("mnist_background, in quick mode")
    assert "rebuilt" not in plain
    assert "rebuilt from the photographs of scikit-learn, with seed 4" in backgrounds
    assert "rebuilt" in rbm_sweep_here("results", "out/mnist_background").stdout
    assert Image.open("out/errors.png").width > 500
    findings = json.loads((workdir / "out/findings.json").read_text())
    assert list(findings) == ["mnist", "mnist_background"]
    for source, found in findings.items():
        cells = [(cell["lambda"], cell.get("pairs"), cell.get("k")) for cell in found["cells"]]
        nearest = [(value, "nearest", k) for value in (1, "inf") for k in (3, 5)]
        assert cells == [(0, None, None), *nearest, (1, "hard", 5)]
        usual, hard = (
            pd.read_parquet(f"out/{source}{end}/test_predictions.parquet") for end in ("", "-hard")
        )
        assert (usual.trial_0 == hard.trial_0).all()  # the same seeds in both tables
        term = min(found["cells"][1:3], key=lambda cell: cell["validation_error"]["value"])
        assert found["claims"]["term"]["cell"] == term
        wrong = (hard.trial_1 != hard.label).to_numpy(), (usual.trial_2 != usual.label).to_numpy()
        assert found["claims"]["hard_pairs"]["difference"] == error_difference(*wrong)._asdict()


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("data.source=digits", "the protocol depends on this key"),
        ("data.root=.", "Put train-images"),
    ],
)
def test_bad_input_is_refused_before_anything_is_made(workdir, override, message):
    assert message in rbm_sweep("reproduce", "bhattacharyya", override, status=2).stderr
    assert not list(workdir.iterdir())
