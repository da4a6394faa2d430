import errno
import fcntl
import os
import subprocess
import sys
import threading
from socket import gethostname

import pytest

from rbm_core.errors import InputError
from sweeps.driver.outputs import open_outputs
from sweeps.planning.manifest import create_folder
from sweeps.planning.plan import plan_sweep
from sweeps.results.progress import Progress
from sweeps.storage import lease
from sweeps.storage.places import write_atomically
from tests.commands import eventually

HOLD = """
import pathlib, sys
from sweeps.storage.lease import held

with held(pathlib.Path(sys.argv[1])):
    print("held", flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def no_locks(monkeypatch):
    refuse_locks(monkeypatch, errno.ENOLCK)


def refuse_locks(monkeypatch, code):
    def refuse(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", refuse)
    for name, seconds in ("RENEW", 0.05), ("LAPSE", 2), ("POLL", 0.01):
        monkeypatch.setattr(lease, f"{name}_SECONDS", seconds)


@pytest.mark.parametrize("refusal", [None, errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP])
def test_one_holder_at_a_time_and_nothing_is_left(tmp_path, monkeypatch, refusal):
    if refusal:
        refuse_locks(monkeypatch, refusal)
    for _ in range(2):
        with lease.held(tmp_path):
            with pytest.raises(InputError, match="is in use by process"), lease.held(tmp_path):
                pass
            assert (tmp_path / ".lock").exists() == (not refusal)
            assert (tmp_path / ".lease").exists() == bool(refusal)
        assert list(tmp_path.iterdir()) == []


def test_a_lease_that_is_not_renewed_lapses(tmp_path, no_locks):
    (tmp_path / lease.LEASE).write_text("process 1 on gone\nabc\n")
    said = []
    with lease.held(tmp_path, said.append):
        assert "gone" not in (tmp_path / lease.LEASE).read_text()
    assert "whether process 1 on gone still runs" in said[0]


def test_a_holder_that_has_lost_its_lease_stops_and_writes_no_more(workdir, no_locks, monkeypatch):
    plan = plan_sweep("shifter")
    folder = create_folder(plan, "sweep", None)
    said, at_takeover = [], {}
    is_running = threading.Event()

    def files():
        return {path.name: path.read_bytes() for path in folder.path.iterdir() if path.is_file()}

    def renew_and_be_overtaken(place, content):
        """The other process writes once, so a later renewal would leave its mark."""
        write_atomically(place, content)
        if is_running.is_set() and not at_takeover:
            write_atomically(place, b"process 2 on there\nabc\n")
            at_takeover.update(files())

    def drive():
        with (
            lease.held(folder.path, said.append),
            open_outputs(plan, folder, None, Progress(plan, folder, None, None), workdir / "log"),
        ):
            is_running.set()
            eventually(lambda: False)  # only the interruption ends this in time

    monkeypatch.setattr(lease, "write_atomically", renew_and_be_overtaken)
    with pytest.raises(KeyboardInterrupt):
        drive()
    assert said == ["Warning: process 2 on there has taken the folder over, so this one stops."]
    assert files() == at_takeover


def test_a_lock_ends_with_its_process_though_its_file_stays(tmp_path):
    command = [sys.executable, "-c", HOLD, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"held\n"
        with pytest.raises(InputError, match=f"by process {holder.pid} "), lease.held(tmp_path):
            pass
        holder.kill()
    assert (tmp_path / lease.LOCK).exists()
    with lease.held(tmp_path):
        assert (tmp_path / lease.LOCK).read_text() == f"process {os.getpid()} on {gethostname()}"


def test_a_lock_on_a_file_that_was_removed_meanwhile_does_not_count(tmp_path, monkeypatch):
    def rename_and_lock(*arguments, flock=fcntl.flock):
        """NFS renames a file that is removed while it is open."""
        monkeypatch.undo()
        (tmp_path / lease.LOCK).rename(tmp_path / ".nfs0001")
        flock(*arguments)

    monkeypatch.setattr(fcntl, "flock", rename_and_lock)
    with pytest.raises(InputError, match="is in use"), lease.held(tmp_path):
        pass
