import shutil

import pytest
from mlflow import MlflowClient
from mlflow.store.db import utils

from sweeps.tracking import new_database
from sweeps.tracking.new_database import ensure_database


def test_an_interrupted_set_up_leaves_no_store(tmp_path, monkeypatch):
    def interrupted(engine):
        raise KeyboardInterrupt

    monkeypatch.setattr(utils, "_upgrade_db", interrupted)
    with pytest.raises(KeyboardInterrupt):
        ensure_database(tmp_path / "mlflow.db")
    assert list(tmp_path.iterdir()) == []


def test_a_store_that_another_sweep_made_meanwhile_is_kept(tmp_path, monkeypatch, empty_database):
    file, open_store = tmp_path / "mlflow.db", new_database.SqlAlchemyStore

    def overtaken(uri, artifacts):
        shutil.copy(empty_database, file)
        MlflowClient(f"sqlite:///{file}").create_experiment("theirs")
        shutil.copy(empty_database, uri.removeprefix("sqlite:///"))  # quicker than building it
        return open_store(uri, artifacts)

    monkeypatch.setattr(new_database, "SqlAlchemyStore", overtaken)
    ensure_database(file)
    assert b"theirs" in file.read_bytes()
    assert list(tmp_path.iterdir()) == [file]
