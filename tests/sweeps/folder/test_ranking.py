from hypothesis import given
from hypothesis import strategies as st

from sweeps.folder.ranking import best_of, front_and_winner, pareto_front, ranked
from sweeps.folder.records import TrialRecord

BOTH = ["validation_error", "log_likelihood"]


def finished(number, error, likelihood=0.0, **more):
    return TrialRecord(
        number, 0, {}, "finished", validation_error=error, log_likelihood=likelihood, **more
    )


@given(
    st.lists(st.tuples(st.integers(0, 4), st.integers(-4, 0)), max_size=12), st.permutations(BOTH)
)
def test_the_front_is_the_trials_that_no_other_beats_on_both(scores, objectives):
    records = [finished(number, *score) for number, score in enumerate(scores)]
    records.append(TrialRecord(99, 0, {}, "diverged"))
    expected = {
        number
        for number, own in enumerate(scores)
        if not any(other != own and other[0] <= own[0] and other[1] >= own[1] for other in scores)
    }
    front = pareto_front(records, objectives)
    assert {record.trial_id for record in front} == expected
    assert best_of(records, objectives) == next(iter(front), None)
    assert pareto_front(records, objectives[:1]) == []


def test_reruns_outrank_luck_and_a_seed_that_diverges_forfeits_them():
    records = [
        finished(0, 0.01, reruns_diverged=0, rerun_validation_error=0.05),
        finished(1, 0.02, reruns_diverged=0, rerun_validation_error=0.04),
        finished(2, 0.005, reruns_diverged=1),
        finished(3, 0.03),
    ]
    assert [record.trial_id for record in ranked(records, BOTH[:1])] == [1, 0, 2, 3]
    assert best_of(records, BOTH[:1], reruns=False).trial_id == 2


def test_a_winner_by_reruns_is_checked_with_the_front():
    def trial(number, error, likelihood, rerun_error):
        scores = {"validation_error": error, "log_likelihood": likelihood}
        reruns = {"rerun_validation_error": rerun_error, "rerun_log_likelihood": likelihood}
        return TrialRecord(number, 0, {}, "finished", **scores, **reruns)

    records = [trial(0, 0.02, -20, 0.04), trial(1, 0.03, -21, 0.025), trial(2, 0.05, -22, 0.05)]
    assert front_and_winner(records, ["validation_error", "log_likelihood"]) == records[:2]
