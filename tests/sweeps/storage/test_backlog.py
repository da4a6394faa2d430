"""A real sweep whose storage fails for a while, and one that is interrupted on a caller's Ray."""

import pytest
import ray

import sweeps
from sweeps.folder.sweep_folder import SweepFolder
from sweeps.storage import backlog
from sweeps.tune.ray_connection import connected_to_ray
from tests.commands import eventually

SMALL = ["search.trials=4", "stop.max_epochs=200", "tracking.uri=none"]


@pytest.fixture(scope="module", autouse=True)
def two_slots():
    with connected_to_ray(None, {"CPU": 2}):
        yield


def failing_writes(monkeypatch, fault, times):
    """From the end of the first trial on."""
    write, left = SweepFolder.write_record, [fault] * times

    def write_record(folder, record):
        if left and (record.status == "finished" or len(left) < times):
            raise left.pop()
        write(folder, record)

    monkeypatch.setattr(SweepFolder, "write_record", write_record)
    monkeypatch.setattr(backlog, "RETRY_SECONDS", 0.1)


def test_a_passing_outage_costs_no_trial(workdir, monkeypatch, capsys):
    failing_writes(monkeypatch, OSError("no route"), 5)
    assert list(sweeps.run("bars_and_stripes", SMALL).trials.status) == ["finished"] * 4
    assert capsys.readouterr().err.count("can't be written to (no route)") == 1


def test_a_lasting_outage_ends_with_its_own_error(workdir, monkeypatch):
    failing_writes(monkeypatch, OSError("no route"), 10_000)
    monkeypatch.setattr(backlog, "PATIENCE_SECONDS", 0.2)
    with pytest.raises(OSError, match="no route"):
        sweeps.run("bars_and_stripes", SMALL)


def test_an_interrupted_sweep_frees_the_callers_slots(workdir, monkeypatch):
    failing_writes(monkeypatch, KeyboardInterrupt(), 1)
    with pytest.raises(KeyboardInterrupt):
        sweeps.run("bars_and_stripes", SMALL)
    eventually(lambda: ray.available_resources().get("CPU") == 2)
