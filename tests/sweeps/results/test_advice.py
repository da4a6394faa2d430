import re
import shlex
from dataclasses import replace

import pytest

from sweeps.config.space import Range
from sweeps.planning.plan import plan_sweep
from sweeps.results.advice import report_warnings, terminal_warnings
from sweeps.results.facts import Facts
from tests.sweeps.results.made_up_sweeps import MIDDLE, facts_of

pytestmark = pytest.mark.usefixtures("workdir")


def codes(warnings):
    return [warning.code for warning in warnings]


def sweep_won_by(settings):
    return facts_of(["xi_peak"] * 6, lambda number: MIDDLE | (settings if number == 0 else {}))


def ends(setting):
    if isinstance(setting, Range):
        return setting.low, setting.high
    return min(setting), max(setting)


def test_a_sound_sweep_gets_no_warning():
    facts = facts_of(["xi_peak"] * 8 + ["max_epochs", "diverged"])
    assert report_warnings(facts) == terminal_warnings(facts, facts.records) == []


@pytest.mark.parametrize(
    ("name", "value", "override", "wider"),
    [
        ("learning_rate", 0.9, "trial.learning_rate.high=10", (0.01, 10)),
        ("learning_rate", 0.011, "trial.learning_rate.low=0.001", (0.001, 1)),
        ("gibbs_steps", 4, "'trial.gibbs_steps=[1, 2, 4, 8]'", (1, 8)),
        ("momentum", 0.88, "trial.momentum.high=0.95", (0, 0.95)),
    ],
)
def test_a_winner_at_an_edge_gets_a_wider_search_that_works(name, value, override, wider):
    [warning] = report_warnings(sweep_won_by({name: value}))
    assert (warning.code, warning.remedy) == ("winner_at_edge", f"Run a new sweep with {override}.")
    plan = plan_sweep("out/sweep.yaml", shlex.split(override))
    assert plan.trials
    assert ends(plan.config.trial.settings()[name]) == wider


@pytest.mark.parametrize("winner", [{"gibbs_steps": 1}, {"momentum": 0.01}])
def test_an_edge_with_nothing_valid_beyond_it_gets_no_warning(winner):
    assert report_warnings(sweep_won_by(winner)) == []


def test_the_report_alone_warns_of_many_capped_or_diverged_trials():
    facts = facts_of(["xi_peak"] * 4 + ["max_epochs"] * 3 + ["diverged"] * 3)
    capped, diverged = map(str, report_warnings(facts))
    assert re.match(r"3 of 7 finished trials ran to the cap.*stop\.max_epochs=400", capped)
    assert diverged.startswith("3 of 10 trials diverged, from a learning rate of 0.1")
    assert terminal_warnings(facts, facts.records) == []


def test_a_winner_at_the_cap_gets_the_same_warning_in_both_places():
    facts = facts_of(["max_epochs"] + ["xi_peak"] * 9)
    assert codes(report_warnings(facts)) == ["winner_at_epoch_cap"]
    assert terminal_warnings(facts, facts.records) == report_warnings(facts)


def test_a_ruined_model_is_not_told_to_train_longer():
    facts = facts_of(["max_epochs"], score=lambda *_: -99, peak=5)
    never_rose, failed = report_warnings(facts)
    assert "never rose after its first point" in never_rose.text
    assert "below that of independent units" in failed.text
    assert terminal_warnings(facts, facts.records) == [never_rose]


def test_estimators_that_disagree_are_named_for_each_trial_shown_and_the_reports_winner():
    facts = facts_of(["xi_peak"] * 3)
    estimates = {f"{name}_log_likelihood": -1.0 for name in ("search", "ais", "reverse")}
    for record in facts.records:
        facts.folder.write_record(replace(record, estimators_disagree=True, **estimates))
    facts = Facts.of(facts.folder)
    shown = terminal_warnings(facts, facts.records[:2])
    assert [warning.text.partition(":")[0] for warning in shown] == ["Trial 0", "Trial 1"]
    assert report_warnings(facts) == shown[:1]
