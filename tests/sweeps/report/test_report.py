"""What the report says. tests/long/test_in_a_browser.py has how it looks and works."""

import html
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from sweeps import api
from sweeps.folder.repair import LOST
from sweeps.report.curve_figures import curve_figures
from sweeps.report.page import report_on, write_report
from sweeps.report.search_figures import search_figures
from sweeps.results.facts import Facts
from sweeps.results.sweep import folder_of
from tests.sweeps.results.made_up_sweeps import facts_of

FIXTURES = Path(__file__).parents[2] / "fixtures"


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


def test_a_warning_reaches_the_page_with_its_remedy(workdir):
    write_report(folder := facts_of(["max_epochs"]).folder, None)
    assert re.search(r"Raise the cap.\s*<code>.*stop.max_epochs=400<", text_of(folder.report))


@pytest.mark.parametrize(
    ("overrides", "drawn"),
    [
        (["stop.xi=tracked"], ["likelihood"]),
        (["stop.xi=none"], ["likelihood"]),
        (["stop.xi=complement"], ["xi", "likelihood"]),
    ],
)
def test_no_curve_is_drawn_twice(workdir, overrides, drawn):
    fixed = ["trial.learning_rate=0.1", "trial.weight_decay=0", "stop.max_epochs=40"]
    sweep = api.train("shifter", [*fixed, *overrides, "tracking.uri=none"], "out")
    assert [figure.id for figure in curve_figures(Facts.of(folder_of(sweep)))] == drawn


def test_the_counts_add_up_and_each_stop_is_explained(workdir):
    write_report(folder := facts_of(["xi_peak", "pruned", "pruned", "max_time"]).folder, None)
    text = text_of(folder.report)
    assert "4 of 24 trials" in text
    assert "2 fell too far behind to go on, 1 peaked and then fell, 1 ran out of time" in text
    assert all(f"{stop} means that" in text for stop in ("xi_peak", "pruned", "max_time"))
    folder.write_record(replace(folder.read_record(0).afresh(), stop_reason=LOST))
    write_report(folder, None)
    assert "1 lost files" in text_of(folder.report)


def test_a_sweep_that_has_only_begun_has_a_report(workdir):
    write_report(folder := facts_of([]).folder, None)
    assert "No trial has finished" in text_of(folder.report)
    assert "It is still running" in text_of(folder.report)


@pytest.mark.parametrize("stored", ["format-1", "stacked-1/sweep"])
def test_stored_folders_have_reports_even_without_their_data(workdir, capsys, stored):
    text = text_of(report_on(shutil.copytree(FIXTURES / stored, "old")))
    assert "is the best" in text
    has_data, is_stacked = stored == "format-1", stored != "format-1"
    assert ("of the lower layer's features" in text) == is_stacked
    assert bool(re.search(r"95% interval -[\d.]+ to -[\d.]+\. The mean", text)) == has_data
    assert ("Unit means" in text) == has_data
    assert ("no samples" in capsys.readouterr().err) != has_data
