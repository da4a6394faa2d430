"""What the report says. tests/long/test_in_a_browser.py has how it looks and works."""

import html
import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from sweeps.planning.manifest import create_folder
from sweeps.planning.plan import plan_sweep
from sweeps.report.page import report_on, write_report
from sweeps.report.search_figures import search_figures
from sweeps.results.advice import report_warnings
from sweeps.results.facts import Facts

FIXTURES = Path(__file__).parents[2] / "fixtures"
SEARCH = "{learning_rate: {low: 0.01, high: 1, log: true}, "
SEARCH += "gibbs_steps: [1, 2, 4], momentum: {low: 0, high: 0.9}}"
MIDDLE = {"learning_rate": 0.1, "gibbs_steps": 2, "momentum": 0.4}


def facts_of(
    endings, chosen=lambda number: MIDDLE, score=lambda number, settings: -number, peak=70
):
    plan = plan_sweep("shifter", [f"trial={SEARCH}", "stop={max_epochs: 100, every: 5}"])
    folder = create_folder(plan, "out", None)
    for number, reason in enumerate(endings):
        record = plan.new_record(number, chosen(number)).stopped(reason)
        own = {"log_likelihood": score(number, record.settings), "log_likelihood_method": "exact"}
        folder.write_record(replace(record, peak_epoch=peak, last_epoch=100, **own))
    return Facts.of(folder)


def advice(facts):
    return list(map(str, report_warnings(facts)))


def test_a_sound_sweep_gets_no_warning(workdir):
    assert advice(facts_of(["xi_peak"] * 8 + ["max_epochs", "diverged"])) == []


@pytest.mark.parametrize(
    ("winner", "fix"),
    [
        ({"learning_rate": 0.9}, "trial.learning_rate.high=10"),
        ({"learning_rate": 0.011}, "trial.learning_rate.low=0.001"),
        ({"gibbs_steps": 4}, "'trial.gibbs_steps=[1, 2, 4, 8]'"),
        ({"momentum": 0.88}, "trial.momentum.high=0.95"),
        ({"gibbs_steps": 1}, None),  # nothing lies beyond these
        ({"momentum": 0.01}, None),
    ],
)
def test_a_winner_at_an_edge_gets_a_wider_search_that_works(workdir, winner, fix):
    said = advice(
        facts_of(["xi_peak"] * 6, lambda number: MIDDLE | (winner if number == 0 else {}))
    )
    assert [line.endswith(f"with {fix}.") for line in said] == [True] * bool(fix)
    assert plan_sweep("out/sweep.yaml", shlex.split(fix or "")).trials


def test_many_capped_or_diverged_trials_are_warned_of(workdir):
    capped, diverged = advice(facts_of(["xi_peak"] * 4 + ["max_epochs"] * 3 + ["diverged"] * 3))
    assert re.match(r"3 of 7 finished trials ran to the cap.*stop\.max_epochs=400", capped)
    assert diverged.startswith("3 of 10 trials diverged, from a learning rate of 0.1")


def test_a_ruined_model_is_not_told_to_train_longer(workdir):
    never_rose, failed = advice(facts_of(["max_epochs"], score=lambda *_: -99, peak=5))
    assert "never rose after its first point" in never_rose
    assert "below that of independent units" in failed


def test_the_setting_that_decides_the_score_is_the_most_important(workdir):
    def chosen(number):
        draws = np.random.default_rng(number).random(2)
        return {
            "learning_rate": 0.01 * 100 ** draws[0],
            "momentum": 0.9 * draws[1],
            "gibbs_steps": 2 ** (number % 3),
        }

    facts = facts_of(["xi_peak"] * 60, chosen, lambda _, settings: -settings["momentum"])
    [table] = [figure.table for figure in search_figures(facts) if figure.id == "importance"]
    assert table["setting"][0] == "momentum"
    assert table["importance"][0] > 0.6


def text_of(report):
    return html.unescape(report.read_text().partition("<script")[0])


def test_a_sweep_that_has_only_begun_has_a_report(workdir):
    write_report(folder := facts_of([]).folder, None)
    assert "No trial has finished" in text_of(folder.report)
    assert "It is still running" in text_of(folder.report)


@pytest.mark.parametrize("stored", ["format-1", "stacked-1/sweep"])
def test_stored_folders_have_reports_even_without_their_data(workdir, capsys, stored):
    text = text_of(report_on(shutil.copytree(FIXTURES / stored, "old")))
    assert "is the best" in text
    assert ("of the lower layer's features" in text) == (stored != "format-1")
    assert ("standard error over rows is" in text) == (stored == "format-1")
    assert (
        ("Unit means" in text)
        == ("no samples" not in capsys.readouterr().err)
        == (stored == "format-1")
    )
