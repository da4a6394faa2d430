import shutil

import pytest
from mlflow import MlflowClient


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    path = tmp_path_factory.mktemp("mlflow") / "empty.db"
    MlflowClient(f"sqlite:///{path}").search_experiments()
    return path


@pytest.fixture
def store_uri(empty_database, tmp_path):
    """A real, empty store. Copying one takes less time than setting one up."""
    return f"sqlite:///{shutil.copy(empty_database, tmp_path / 'store.db')}"
