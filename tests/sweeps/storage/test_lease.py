import errno
import fcntl
import time

import pytest

from rbm_core.errors import InputError
from sweeps.storage import lease


@pytest.fixture
def no_locks(monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", refuse)
    for name, seconds in ("RENEW", 0.05), ("LAPSE", 2), ("LOOK", 0.01):
        monkeypatch.setattr(lease, f"{name}_SECONDS", seconds)


@pytest.mark.parametrize("has_locks", [True, False])
def test_one_holder_at_a_time_and_nothing_is_left(tmp_path, request, has_locks):
    if not has_locks:
        request.getfixturevalue("no_locks")
    for _ in range(2):
        with lease.held(tmp_path):
            with pytest.raises(InputError, match="is in use by process"), lease.held(tmp_path):
                pass
            assert len(list(tmp_path.glob(".l*"))) == 1
        assert list(tmp_path.iterdir()) == []


def test_a_lease_that_is_not_renewed_lapses(tmp_path, no_locks):
    (tmp_path / lease.LEASE).write_text("process 1 on gone\nabc\n")
    said = []
    with lease.held(tmp_path, said.append):
        assert "gone" not in (tmp_path / lease.LEASE).read_text()
    assert "whether process 1 on gone still runs" in said[0]


def test_a_holder_that_has_lost_its_lease_stops(tmp_path, no_locks):
    def lose():
        with lease.held(tmp_path, said.append):
            for _ in range(6000):
                lease.write_atomically(tmp_path / lease.LEASE, b"process 2 on there\nabc\n")
                time.sleep(0.01)

    said = []
    with pytest.raises(KeyboardInterrupt):
        lose()
    assert "process 2 on there has taken the folder over" in said[0]
    assert "there" in (tmp_path / lease.LEASE).read_text()
