import pytest

from rbm_core.backends.kernels import team, training


@pytest.fixture(autouse=True)
def no_earlier_crowding(monkeypatch):
    monkeypatch.setattr(team, "crowding", team.Crowding())


@pytest.fixture
def teams(monkeypatch):
    """Lets even small work be shared on few cores, and notes the size of each team."""
    sizes, member = set(), team.Member

    def noting(number, size, shared):
        sizes.add(size)
        return member(number, size, shared)

    monkeypatch.setattr(team, "WORK_PER_THREAD", 1)
    monkeypatch.setattr(training, "ROWS_PER_THREAD", 1)
    monkeypatch.setattr(team, "PATIENCE", 0)
    monkeypatch.setattr(team, "Member", noting)
    return sizes
