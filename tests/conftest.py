"""Settings and fixtures for all tests, and the order in which their files run."""

import os
import shutil
import signal

import pytest
from hypothesis import settings

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
for name in ("MLFLOW_TRACKING_URI", "RAY_ADDRESS"):
    os.environ.pop(name, None)

# Under nohup, SIGHUP is ignored, and the commands that tests start would inherit that. They don't
# inherit a handler, so one that does nothing keeps pytest safe and lets them be hung up on.
if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
    signal.signal(signal.SIGHUP, lambda *_: None)

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")

# The slowest files start first, so that no worker is left alone with one at the end.
SLOW_FILES = [
    # make test-slow
    "tests/cluster/test_s3.py",
    "tests/long/test_local_sweep.py",
    "tests/long/test_killing.py",
    "tests/cluster/test_ssh.py",
    "tests/cluster/test_compose.py",
    "tests/long/test_docs.py",
    "tests/long/test_early_ends.py",
    "tests/long/test_following_advice.py",
    "tests/cluster/test_autoscaling.py",
    "tests/long/test_in_a_browser.py",
    # make test. While one worker compiles the kernels, the other has files that need none.
    "tests/rbm_core/backends/kernels/test_training.py",
    "tests/sweeps/system/test_credentials.py",
    "tests/sweeps/tune/test_start_up.py",
    "tests/sweeps/tune/test_ray_connection.py",
    "tests/sweeps/selection/test_assessment.py",
    "tests/sweeps/cli/test_commands.py",
    "tests/sweeps/test_end_to_end.py",
    "tests/sweeps/tracking/test_outages.py",
    "tests/sweeps/selection/test_likelihood_recheck.py",
    "tests/sweeps/driver/test_resuming.py",
    "tests/sweeps/test_stopper.py",
]


def pytest_collection_modifyitems(items):
    places = {file: place for place, file in enumerate(SLOW_FILES)}
    items.sort(key=lambda item: places.get(item.nodeid.partition("::")[0], len(places)))


@pytest.fixture
def workdir(tmp_path, monkeypatch):
    """An empty working folder, so that nothing lands in the checkout."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(autouse=True)
def ordinary_ctrl_c():
    """Restore Python's SIGINT handler, which a stock Tuner replaces and a background job lacks."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    """The file of an empty MLflow store, for tests to copy."""
    from mlflow import MlflowClient  # not at the top, where its telemetry is still on

    path = tmp_path_factory.mktemp("mlflow") / "empty.db"
    MlflowClient(f"sqlite:///{path}").search_experiments()
    return path


@pytest.fixture
def store_uri(empty_database, tmp_path):
    """A real, empty MLflow store. Copying one takes less time than setting one up."""
    return f"sqlite:///{shutil.copy(empty_database, tmp_path / 'store.db')}"
