import pytest

from rbm_core.errors import InputError
from sweeps.planning.plan import plan_sweep


@pytest.mark.parametrize(
    ("start", "message"),
    [
        ("[{learning_rate: 0.9}]", r"start\[0\].learning_rate: 0.9 is outside.*0.02 to 0.5"),
        ("[{}, {k: 4}]", r"start\[1\].k: 4 is outside.*\[3, 5, 20\]"),
        ("[{hidden_units: 9}]", "trial.hidden_units is 64"),
        ("[{learning_rat: 0.1}]", "learning_rate"),
        ("[{k: [3, 5]}]", "give one value"),
        ("[{k: many}]", r"start\[0\].k"),
    ],
)
def test_a_point_outside_the_search_is_refused_by_name(start, message):
    with pytest.raises(InputError, match=message):
        plan_sweep("digits", [f"search.start={start}"])


def test_known_settings_are_moved_into_the_users_search():
    trial = "{learning_rate: {low: 1e-4, high: 1e-3}, hidden_units: [3, 7], sampler: [pt, rdm]}"
    start = plan_sweep("shifter", [f"trial={trial}", "search.start=auto"]).start
    assert start == [{"learning_rate": 1e-3, "hidden_units": 7}]
