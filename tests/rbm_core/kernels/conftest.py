import pytest

from rbm_core.kernels import team


@pytest.fixture
def teams(monkeypatch):
    """Lets even small work be shared, and notes the size of each team."""
    sizes, member = set(), team.Member

    def noting(number, size, shared):
        sizes.add(size)
        return member(number, size, shared)

    monkeypatch.setattr(team, "WORK_PER_THREAD", 1)
    monkeypatch.setattr(team, "Member", noting)
    return sizes
