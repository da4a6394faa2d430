"""The program of program.py gets the answers that the release gave it."""

import json

import pytest

from tests.release import program
from tests.release.comparing import differences

pytestmark = pytest.mark.usefixtures("study")

# They are listed from the stored answers, so that a probe can't be dropped unseen.
ANSWERED = json.loads((program.FIXTURES / "expected.json").read_text()).keys() - {"tracked_runs"}


def without_the_starters_values(answer):
    """What a bare file is searched with may improve. Its keys, and how it is read, must stay."""
    keys = {part: dict.fromkeys(answer["init"][part], "") for part in ("trial", "stop", "search")}
    return answer | {"init": answer["init"] | keys}


@pytest.mark.parametrize("name", sorted(ANSWERED))
def test_the_answer_is_the_releases(name, expected):
    then, now = expected[name], program.answer(name)
    if name == "inspect_and_init":
        then, now = map(without_the_starters_values, (then, now))
    assert not differences(then, now, program.PROBES[name].types_only)


def test_a_stored_sweep_gets_the_same_runs_in_mlflow(expected, store_uri):
    assert not differences(expected["tracked_runs"], program.tracked_runs(store_uri))


@pytest.mark.parametrize(
    ("now", "types_only", "is_kept"),
    [
        ({"a": [1.00001], "b": "x", "new": 0}, False, True),
        ({"a": [1.01], "b": "x"}, False, False),
        ({"a": [1.0], "b": "y"}, False, False),
        ({"a": [1.01], "b": "y"}, True, True),
        ({"a": [1.0]}, True, False),
        ({"a": [], "b": "x"}, True, False),
        ({"a": ["1.0"], "b": "x"}, True, False),
        ({"a": [1.0], "b": None}, True, False),
    ],
)
def test_the_comparison_allows_additions_and_nothing_else(now, types_only, is_kept):
    assert (not differences({"a": [1.0], "b": "x"}, now, types_only)) == is_kept
