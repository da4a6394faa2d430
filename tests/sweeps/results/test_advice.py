"""Which warnings a result gets. tests/long/test_following_advice.py runs what they advise."""

import json
import math
import shlex
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import sweeps
from sweeps.config.space import Range
from sweeps.planning.manifest import create_folder
from sweeps.planning.plan import plan_sweep
from sweeps.planning.starter_file import write_config
from sweeps.report.page import write_report
from sweeps.results.advice import warnings_of
from sweeps.results.facts import Facts
from sweeps.tracking.syncing import sync_folder
from tests.builders import labelled_frame
from tests.commands import rbm_sweep_here
from tests.sweeps.report.test_report import text_of
from tests.sweeps.results.made_up_sweeps import MIDDLE, facts_of
from tests.tracked import runs_in

pytestmark = pytest.mark.usefixtures("workdir")

INDEPENDENT = -16 * math.log(2) + 3 * (math.log(1 / 3) / 3 + 2 / 3 * math.log(2 / 3))  # of shifter


def codes(facts):
    return [warning.code for warning in warnings_of(facts)]


def advised_plan(warning):
    _, verb, source, *overrides = shlex.split(warning.command)
    if verb == "init":
        return plan_sweep(write_config(source, overrides, None)[0])
    assert verb == "run"
    return plan_sweep(source, overrides)


def sweep_won_by(settings, **more):
    chosen = lambda number: MIDDLE | (settings if number == 0 else {})  # noqa: E731
    return facts_of(["xi_peak"] * 6, chosen, **more)


def ends(setting):
    if isinstance(setting, Range):
        return setting.low, setting.high
    return min(setting), max(setting)


def test_a_sound_sweep_gets_no_warning():
    assert codes(facts_of(["xi_peak"] * 7 + ["max_epochs", "diverged", "pruned"])) == []


@pytest.mark.parametrize(
    ("name", "value", "wider", "first"),
    [
        ("learning_rate", 0.9, (0.01, 10), 2),
        ("learning_rate", 0.011, (0.001, 1), 0.005),
        ("gibbs_steps", 4, (1, 8), 8),
        ("momentum", 0.88, (0, 0.95), 0.95),
    ],
)
def test_a_winner_at_an_edge_gets_a_wider_search_that_opens_beyond_it(name, value, wider, first):
    [warning] = warnings_of(sweep_won_by({name: value}))
    assert warning.code == "winner_at_edge"
    plan = advised_plan(warning)
    assert ends(plan.config.trial.settings()[name]) == wider
    assert plan.start == [MIDDLE | {name: first}, MIDDLE | {name: value}]


@pytest.mark.parametrize("winner", [{"gibbs_steps": 1}, {"momentum": 0.01}])
def test_an_edge_with_nothing_valid_beyond_it_gets_no_warning(winner):
    assert codes(sweep_won_by(winner)) == []


def test_an_edge_that_gains_next_to_nothing_gets_no_warning():
    assert codes(sweep_won_by({"learning_rate": 0.9}, score=lambda n, _: -n / 100)) == []


def test_capped_and_diverged_trials_share_one_command():
    def chosen(number):
        return MIDDLE | {"learning_rate": 0.8 if number > 6 else 0.1}

    facts = facts_of(["xi_peak"] * 4 + ["max_epochs"] * 3 + ["diverged"] * 3, chosen)
    capped, diverged = warnings_of(facts)
    assert capped.text.startswith("3 of the 10 trials ran to the cap of 100 epochs")
    assert diverged.text.startswith("3 of the 10 trials diverged, from a learning rate of 0.8")
    assert capped.command == diverged.command
    config = advised_plan(capped).config
    assert (config.stop.max_epochs, config.trial.learning_rate.high) == (400, 0.4)


@pytest.mark.parametrize(
    ("gain", "stderr", "said"),
    [
        (-2, 0, "is below the"),
        (0.05, 0, "is not clearly above the"),
        (0.5, 0.2, "is not clearly above the"),
        (0.5, 0.1, None),
    ],
)
def test_a_winner_must_be_clearly_better_than_independent_units(gain, stderr, said):
    scores = [{"gain_stderr": stderr}]
    facts = facts_of(["xi_peak"], score=lambda *_: INDEPENDENT + gain, replica_scores=scores)
    found = [(each.code, f"{said} {INDEPENDENT:.2f}" in each.text) for each in warnings_of(facts)]
    assert found == ([("no_better_than_independent", True)] if said else [])


def test_a_ruined_model_gets_one_piece_of_advice():
    at_edge = MIDDLE | {"learning_rate": 0.99}
    facts = facts_of(["max_epochs"] * 6, lambda _: at_edge, lambda *_: -99)
    assert codes(facts) == ["no_better_than_independent"]


def test_a_failure_is_shown_in_all_five_places(store_uri):
    facts = facts_of(["xi_peak"], score=lambda *_: -99)
    [warning] = sweeps.load("out").warnings
    assert warning["code"] == "no_better_than_independent"
    [summary] = json.loads(rbm_sweep_here("results", "out", "--json").stdout)
    assert summary["warnings"] == [warning]
    printed = rbm_sweep_here("results", "out").stdout
    assert "which has FAILED" in printed.splitlines()[-1]
    write_report(facts.folder, None)
    page = text_of(facts.folder.report)
    assert page.index(warning["text"]) < page.index("is the best")
    sync_folder("out", store_uri)
    tags = runs_in(store_uri, "sweep")[0].data.tags
    assert tags["sweep_warning_codes"] == warning["code"]
    for text in printed, page, tags["sweep_warnings"]:
        assert warning["text"] in text
        assert warning["command"] in text

    facts.folder.write_record(replace(facts.best, log_likelihood=-7))
    sync_folder("out", store_uri)
    assert "sweep_warnings" not in runs_in(store_uri, "sweep")[0].data.tags


def labelled_sweep(overrides, **scores):
    labelled_frame(300).rename(columns={"label": "the kind"}).to_csv("my rows.csv", index=False)
    plan = plan_sweep("my rows.csv", ["data.label=the kind", "data.split.seed=4", *overrides])
    folder = create_folder(plan, "out", None)
    record = plan.new_record(0, plan.start[0]).stopped("xi_peak")
    folder.write_record(replace(record, log_likelihood_method="exact", **scores))
    folder.update_manifest({"ending": "complete"})
    return plan, Facts.of(folder)


def test_useless_features_lead_to_the_starter_on_the_same_rows():
    plan, facts = labelled_sweep(["trial.l1=9"], validation_error=0.6, log_likelihood=0)
    [warning] = warnings_of(facts)
    assert (warning.code, warning.is_failure) == ("no_better_than_guessing", True)
    advised = advised_plan(warning)
    assert (advised.fingerprint, advised.starter) == (plan.fingerprint, "whole")


def test_where_the_starter_itself_failed_the_data_is_in_doubt():
    _, facts = labelled_sweep([], validation_error=0.6, log_likelihood=0)
    [warning] = warnings_of(facts)
    assert "Classes:   3" in rbm_sweep_here(*shlex.split(warning.command)[1:]).stdout


def test_good_features_with_a_poor_likelihood_are_no_failure():
    _, facts = labelled_sweep([], validation_error=0.05, log_likelihood=-99)
    warning = warnings_of(facts)[0]
    assert (warning.code, warning.is_failure) == ("no_better_than_independent", False)
    advised = advised_plan(warning)
    assert (advised.objectives, advised.config.trial.lambda_) == (["log_likelihood"], 0)


def test_with_two_objectives_only_the_first_can_fail_the_sweep():
    both = ["search.objective=[validation_error, log_likelihood]"]
    _, facts = labelled_sweep(both, validation_error=0.05, log_likelihood=-99)
    assert not any(warning.is_failure for warning in warnings_of(facts))


def test_a_failure_for_lack_of_time_is_resumed():
    facts = facts_of(["max_time"], score=lambda *_: -99, overrides=["search.max_time=1m"])
    assert [shlex.split(warning.command)[1] for warning in warnings_of(facts)] == ["resume"]


def test_the_papers_criterion_is_doubted_with_more_than_one_gibbs_step():
    [warning] = warnings_of(facts_of(["xi_peak"], overrides=["stop.xi=complement"]))
    assert warning.code == "unreliable_criterion"
    assert advised_plan(warning).config.stop.xi == "tracked"


@pytest.mark.parametrize(
    ("epoch", "error", "found"),
    [(30, 0.2, ["control_stopped_earlier"]), (40, 0.2, []), (30, 0.05, []), (None, None, [])],
)
def test_a_control_that_trained_far_less_and_lost_is_named(epoch, error, found):
    figure = error and {"value": error}
    assessment = {
        "winner": {"epoch": 70, "test_error": {"value": 0.1}},
        "lambda_0": {"epoch": epoch, "test_error": figure, "validation_error": figure},
    }
    assert codes(replace(facts_of(["xi_peak"]), assessment=assessment)) == found


def test_a_damaged_curve_hides_no_warning():
    facts = facts_of(["xi_peak"], score=lambda *_: -99)
    facts.folder.curve(0).write_bytes(b"PAR1 cut off")
    assert codes(facts) == ["no_better_than_independent"]


def test_a_winner_that_ran_out_of_time_is_resumed_with_more():
    [warning] = warnings_of(facts_of(["max_time", "xi_peak"], overrides=["search.max_time=1m"]))
    assert warning.code == "winner_ran_out_of_time"
    assert shlex.split(warning.command)[1::2] == ["resume", "search.max_time=180s"]


def test_estimators_that_disagree_about_the_winner_are_named():
    estimates = {f"{name}_log_likelihood": -1.0 for name in ("search", "ais", "reverse")}
    [warning] = warnings_of(facts_of(["xi_peak"] * 3, estimators_disagree=True, **estimates))
    assert warning.text.startswith("Trial 0: THE ESTIMATORS DISAGREE")
    assert "trials/0/model.safetensors --split train --steps" in warning.command


TRIALS = st.tuples(
    st.sampled_from(["xi_peak", "max_epochs", "diverged", "pruned"]),
    st.sampled_from([0.01, 0.1, 0.95, 1.0]),
    st.sampled_from([1, 4]),
)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(TRIALS, min_size=5, max_size=9), st.sampled_from([5, 70]), st.sampled_from([0, 99]))
def test_advice_is_one_valid_sweep_that_sets_no_key_twice(tmp_path_factory, trials, peak, loss):
    def chosen(number):
        return MIDDLE | {"learning_rate": trials[number][1], "gibbs_steps": trials[number][2]}

    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("advice"))
        opening = ["search.start=[{learning_rate: 1}]"]
        facts = facts_of([t[0] for t in trials], chosen, lambda n, _: -n - loss, peak, opening)
        advised = [warning for warning in warnings_of(facts) if warning.command]
        assert len({warning.command for warning in advised}) <= 1
        for warning in advised[:1]:
            keys = [word.partition("=")[0] for word in shlex.split(warning.command)[3:]]
            assert len({tuple(key.split(".")[:2]) for key in keys}) == len(keys)
            assert advised_plan(warning).fingerprint == facts.manifest["data_fingerprint"]


@pytest.mark.parametrize(
    ("curve", "error", "said"), [(-7.1, 0.1, False), (-3.0, 0.1, True), (-7.0, 0.9, True)]
)
def test_a_curve_that_was_off_at_the_kept_epoch_is_owned_up_to(curve, error, said):
    at_peak = {"log_likelihood": curve, "log_likelihood_stderr": error}
    facts = facts_of(["xi_peak"], score=lambda *_: -7.0, curve_method="tracker", at_peak=at_peak)
    assert ("lost_track" in [warning.code for warning in warnings_of(facts)]) == said
