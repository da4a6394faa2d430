import pytest

from rbm_core.errors import InputError
from sweeps.folder.mlflow_store import choose_store


def test_the_config_comes_before_the_environment_and_that_before_the_default(workdir, monkeypatch):
    assert choose_store(None).uri == f"sqlite:///{workdir}/runs/mlflow.db"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://127.0.0.1:5001")
    assert choose_store(None).uri == "http://127.0.0.1:5001"
    assert choose_store("mine.db").uri == f"sqlite:///{workdir}/mine.db"
    assert choose_store("none") is None


@pytest.mark.parametrize("uri", ["./mlruns", "file:///tmp/mlruns", "localhost:5000", "sqlite://x"])
def test_what_is_no_store_is_refused(monkeypatch, uri):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    with pytest.raises(InputError, match=r"MLFLOW_TRACKING_URI: .* Use http://HOST:PORT"):
        choose_store(None)
