import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import sweeps
from rbm_core.errors import InputError
from sweeps.config.space import Range, choices
from sweeps.driver.resuming import plan_resumption
from sweeps.driver.stages import Driver
from sweeps.planning.manifest import create_folder
from sweeps.planning.outline import outline
from sweeps.planning.plan import plan_sweep
from sweeps.planning.starter_file import write_config
from sweeps.search.study import Study
from tests.builders import clustered_rows, labelled_frame
from tests.commands import rbm_sweep


def test_inspect_then_init_gives_the_sweep_that_run_would_make(workdir):
    name = "my: rows #1.dump"
    labelled_frame(90).rename(columns={"label": "kind"}).to_csv(name, index=False)
    assert "data.label='kind'" in rbm_sweep("init", name, status=2).stderr
    found = json.loads(rbm_sweep("inspect", name, "data.label=kind", "--json").stdout)
    assert (found["rows"], found["columns"], found["classes"]) == (90, 12, 3)
    assert found["mean"] == pytest.approx(labelled_frame(90).iloc[:, :12].mean(axis=None))
    assert "Classes:   3: =1+1 (30), cat (30)" in rbm_sweep("inspect", name, "data.label=-1").stdout

    shown = rbm_sweep("init", name, "data.label=kind").stdout
    [config] = workdir.glob("*.yaml")
    assert config.read_text() == shown
    assert "# 90 rows of 12 units, in 3 classes." in shown
    bare = plan_sweep(name, ["data.label=kind"])
    assert plan_sweep(config).config.model_dump() == bare.config.model_dump()
    with pytest.raises(InputError, match="exists, and is left as it is"):
        write_config(name, ["data.label=kind", "seed=1"], None)
    assert config.read_text() == shown

    Path("elsewhere").mkdir()
    moved = [shutil.move(path, "elsewhere") for path in (config, name)]
    assert plan_sweep(moved[0]).fingerprint == bare.fingerprint


def test_an_override_reaches_into_the_starters_own_range(workdir):
    labelled_frame(90).to_csv("d.csv", index=False)
    found = plan_sweep("d.csv", ["trial.lambda.high=10"]).config.trial.lambda_
    assert (found.low, found.high, found.log) == (0.01, 10, True)


def bare_plan(labelled, *overrides):
    frame = labelled_frame(90)
    (frame if labelled else frame.drop(columns="label")).to_csv("d.csv", index=False)
    return plan_sweep("d.csv", overrides)


@pytest.mark.parametrize("labelled", [False, True])
def test_a_bare_file_says_what_it_will_try_and_for_how_long(workdir, labelled):
    plan = bare_plan(labelled)
    searching, budget = outline(plan)
    assert "sampler cd or pcd" in searching
    assert ("λ 0.01 to 30" in searching) == plan.watching.stops_on_features == labelled
    assert budget.startswith("Budget: 100 trials or 4 min of search")
    assert len(plan.start) >= 4
    assert all(point.keys() == set(plan.searched) for point in plan.start)


@pytest.mark.parametrize(
    ("override", "limits"), [("search.trials=7", (7, None)), ("search.max_time=9m", (None, 540))]
)
def test_a_budget_that_is_named_is_the_only_one(workdir, override, limits):
    plan = bare_plan(False, override)
    assert (plan.trials, plan.config.search.max_time) == limits


def test_asking_for_more_trials_lifts_only_a_time_limit_that_was_never_named(workdir):
    for out, overrides, limit in ("a", [], None), ("b", ["search.max_time=4m"], 240):
        folder = create_folder(bare_plan(False, *overrides), out, None)
        assert plan_resumption(folder, [], 150).config.search.max_time == limit
        assert plan_resumption(folder, [], None).config.search.max_time == 240


@pytest.mark.parametrize(
    "overrides",
    [
        ["trial.sampler=cd"],
        ["trial.sampler=pt", "trial.momentum=0.5"],
        ["trial.lambda.high=0.02", "trial.k=3"],
        ["trial.lambda.high=5", "search.objective=log_likelihood"],
        ["trial.learning_rate.low=0.25", "trial.weight_decay=0"],
        ["trial.hidden_units.low=3", "trial.hidden_units.high=9"],
        ["trial.optimizer=adam", "trial.learning_rate.high=0.005"],
        ["trial={hidden_units: 5}"],
        ["search={trials: 3}", "stop={xi: complement}"],
        ["search=null", "stop=null"],
        ["search.objective=[validation_error, log_likelihood]"],
        ["stop.xi=none"],
        ["stop.estimator=exact"],
        ["data.split.valid=0", "stop.rows=train"],
        ["search.method=random"],
        ["search.method=table", "trial.lambda=[0, 1]"],
        ["search.method=grid", "trial.lambda=0", "trial.learning_rate=1", "trial.weight_decay=0"],
    ],
    ids=" ".join,
)
def test_overrides_of_a_bare_file_give_a_search_that_keeps_to_them(workdir, overrides):
    plan = bare_plan(True, *overrides)
    study, settings = Study(plan), plan.config.trial.settings()
    for number in range(min(3, plan.trials)):
        for name, value in study.propose(number).settings.items():
            searched = settings.get(name, value)
            if isinstance(searched, Range):
                assert searched.low <= value <= searched.high
            else:
                assert value in choices(searched)
    if plan.config.stop.xi == "none":  # the cap is then the length of every trial
        assert plan.config.stop.max_epochs == 2000
    if plan.config.search.method == "grid":
        assert plan.trials == 3  # for k alone


@pytest.mark.parametrize(
    ("overrides", "on_features", "prunes"),
    [
        ([], True, True),
        (["search.objective=log_likelihood"], False, True),
        (["search.objective=[validation_error, log_likelihood]"], False, False),
        (["stop.xi=complement"], False, True),
        (["stop.xi=none"], False, False),
        (["stop.term=false"], False, True),
        (["search.method=table", "search.trials=null", "trial.lambda=[0, 1]"], True, False),
    ],
)
def test_the_stop_and_pruning_follow_an_edit_of_the_written_starter(
    workdir, overrides, on_features, prunes
):
    bare_plan(True)
    plan = plan_sweep(write_config("d.csv", [], None)[0], overrides)
    assert plan.watching.stops_on_features is plan.config.stop.features is on_features
    assert plan.config.search.prune is prunes


def test_the_papers_criterion_gets_the_one_gibbs_step_that_it_needs(workdir):
    plan = bare_plan(False, "stop.xi=complement")
    assert (plan.config.trial.gibbs_steps, plan.warnings) == (1, [])


def test_measuring_on_the_training_rows_leaves_the_starter_whole(workdir):
    assert bare_plan(False, "stop.rows=train").starter == "whole"


def test_a_sweep_that_began_with_the_basic_starter_is_taken_up_with_it(workdir, monkeypatch):
    bare_plan(False)
    begun = plan_sweep("d.csv", ["tracking.uri=none"], "basic")
    create_folder(begun, "out", None)
    ran = []
    monkeypatch.setattr(Driver, "run_to_end", lambda driver, *_: ran.append(driver.plan.searched))
    sweeps.run("d.csv", ["tracking.uri=none"], out="out", resume=True)
    assert ran == [["learning_rate", "weight_decay"]]


def test_a_file_with_its_own_test_rows_keeps_them(workdir):
    (x, y), (x_test, y_test) = clustered_rows(90, 200), clustered_rows(21, 200, seed=1)
    np.savez("d.npz", x_train=x, y_train=y, x_test=x_test, y_test=y_test)
    for plan in plan_sweep("d.npz"), plan_sweep(write_config("d.npz", [], "in/c.yaml")[0]):
        assert plan.data.test.values.tolist() == x_test.tolist()
        assert len(plan.data.dataset.train.values) == 72
    assert len(plan_sweep("d.npz", ["data.split.test=9"]).data.test.values) == 9


@pytest.mark.parametrize("source", ["digits", "shifter"])
def test_init_takes_a_built_in_source(workdir, source):
    assert plan_sweep(write_config(source, [], None)[0]).name == source


@pytest.mark.parametrize(
    ("trial", "message"),
    [
        ("{hidden_units: [8, 100000], replicas: 1000}", "weights, and the limit is 500,000,000"),
        (
            "{hidden_units: 5000, sampler: pt, chains: 1000000}",
            "trial.chains: an update would hold",
        ),
    ],
)
def test_a_model_past_the_limits_is_refused(trial, message):
    with pytest.raises(InputError, match=message):
        plan_sweep("shifter", [f"trial={trial}"])


@pytest.mark.parametrize(("noise", "has_ptt"), [(0.1, True), (0.5, False)])
def test_only_far_clusters_get_trajectory_tempering_and_they_get_it_first(workdir, noise, has_ptt):
    flips = np.random.default_rng(0).random((400, 100)) < noise
    np.save("rows.npy", (np.arange(400) % 2 == 0)[:, None] ^ flips)
    plan = plan_sweep("rows.npy", [])
    assert ("ptt" in plan.config.trial.sampler) == has_ptt
    assert (plan.start[0]["sampler"] == "ptt") == has_ptt
