"""From the user's folder to the arguments of `run` on the head, with no cluster between."""

import shutil
from pathlib import Path

import pytest

from rbm_core.errors import InputError
from sweeps.api import train
from sweeps.planning.plan import plan_sweep
from sweeps.submission.entry import run_arguments
from sweeps.submission.upload import pack
from tests.builders import labelled_frame
from tests.public_data import PUBLIC_DATA, needs_mnist


@pytest.fixture
def travel(tmp_path, monkeypatch):
    laptop, upload, head = (tmp_path / name for name in ("laptop", "upload", "head"))
    for folder in laptop, upload, head:
        folder.mkdir()
    monkeypatch.chdir(laptop)
    labelled_frame(60).to_csv("rows #1: $x.csv", index=False)

    def travel(config, *overrides, out=None):
        """Return the plan on the laptop, the plan on the head, and the head's sweep folder."""
        here = plan_sweep(config, overrides)
        pack(config, overrides, out, upload)
        monkeypatch.chdir(upload)
        monkeypatch.setenv("HOME", str(head))
        shutil.rmtree(laptop)  # so that the head can't read the original files
        config, overrides, out, _ = run_arguments(upload)
        shutil.rmtree(upload / "inputs", ignore_errors=True)
        there = plan_sweep(config, overrides)
        assert there.data.dataset.fingerprint() == here.data.dataset.fingerprint()
        assert there.config.trial == here.config.trial
        return here, there, out.replace(str(head), "~")

    return travel


def test_a_data_file_keeps_its_starter_search(travel):
    _, there, out = travel("rows #1: $x.csv", "tags.a=$b 'c'", "tracking.uri=own.db")
    assert "lambda" in there.searched
    assert there.config.tags == {"a": "$b 'c'"}
    assert out.startswith("~/rbm-sweep/runs/rows_1_x-20")
    assert there.config.tracking.uri == f"sqlite:///{Path.home()}/rbm-sweep/own.db"


def test_a_config_takes_its_files_and_the_layer_below_along(travel, monkeypatch):
    train(
        "rows #1: $x.csv", ["stop.max_epochs=2", "trial.hidden_units=4", "tracking.uri=none"], "one"
    )
    Path("sub/data").mkdir(parents=True)
    labelled_frame(30, seed=1).to_csv("sub/data/held.csv", index=False)
    shutil.copy("rows #1: $x.csv", "sub/data/rows.csv")
    Path("sub/a.yaml").write_text(
        "data: {root: data, source: rows.csv, test: held.csv}\ntrial: {lambda: [1, inf]}"
    )
    monkeypatch.setenv("RBM_SWEEP_RUNS", "s3://lab/runs?region=eu")
    here, there, out = travel("sub/a.yaml", "data.through=one", out="mine")
    assert (there.data.test.values == here.data.test.values).all()
    assert out == "s3://lab/runs/mine?region=eu"


@needs_mnist
def test_of_a_root_only_the_published_files_travel(tmp_path):
    pack("mnist", [f"data.root={PUBLIC_DATA}"], None, tmp_path)
    copied = [path for path in (tmp_path / "inputs").rglob("*") if path.is_file()]
    assert sorted(path.name[:11] for path in copied) == [
        *("t10k-images", "t10k-labels", "train-image", "train-label")
    ]


def test_a_missing_file_is_refused_and_one_on_the_cluster_is_left_there(tmp_path):
    with pytest.raises(InputError, match=r"data.source: /mnt/x.csv is not a file.* file:///"):
        pack("/mnt/x.csv", [], None, tmp_path)
    assert pack("file:///mnt/x.csv", [], None, tmp_path).inputs == {"source": "file:///mnt/x.csv"}
