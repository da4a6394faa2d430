import json
import shutil

import pytest

from tests.release.program import FIXTURES


@pytest.fixture
def study(tmp_path, monkeypatch):
    """The working folder is a copy of the fixtures, far from where the release wrote them."""
    monkeypatch.chdir(copy := shutil.copytree(FIXTURES, tmp_path / "study"))
    monkeypatch.delenv("RBM_SWEEP_RUNS", raising=False)
    return copy


@pytest.fixture(scope="session")
def expected():
    return json.loads((FIXTURES / "expected.json").read_text())
