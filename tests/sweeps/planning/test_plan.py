import re

import numpy as np
import pytest

from rbm_core.errors import InputError
from sweeps.planning.manifest import create_folder
from sweeps.planning.plan import plan_single_trial, plan_sweep, with_cores
from tests.builders import clustered_rows

DIGITS, BARS = ({"data": {"source": name}} for name in ("digits", "bars_and_stripes"))
TABLE = ["search.method=table", "trial.lambda=[0, 1]"]


def test_defaults_with_labels():
    plan = plan_sweep(DIGITS)
    assert (plan.name, *plan.objectives, plan.trials, plan.searched) == (
        "digits",
        "validation_error",
        24,
        [],
    )
    assert (plan.watching.rows, plan.watching.every, plan.watching.includes_term) == (
        "valid",
        25,
        True,
    )
    assert plan.data.dataset.train.neighbours.shape == (1079, 5)


def test_defaults_without_labels():
    plan = plan_sweep(BARS)
    assert (*plan.objectives, plan.watching.rows) == ("log_likelihood", "train")
    assert plan.config.trial.settings()["lambda"] == 0
    assert "k" not in plan.config.trial.settings()


def test_a_likelihood_sweep_watches_xi_without_the_term():
    assert not plan_sweep("digits", ["search.objective=log_likelihood"]).watching.includes_term


@pytest.mark.parametrize("labelled", [False, True])
def test_a_data_file_needs_no_config(workdir, labelled):
    values, labels = clustered_rows(30)
    np.savez("mine.npz", x=values, **({"y": labels} if labelled else {}))
    plan = plan_sweep("mine.npz", ["trial.weight_decay=0"])
    assert plan.name == "mine"
    own = {"lambda", "k"} if labelled else {"l1"}
    shared = "learning_rate hidden_units sampler gibbs_steps batch_size centered averaging"
    assert set(plan.searched) == own | set(shared.split())
    assert plan.config.trial.k == ([3, 5] if labelled else None)  # 20 is more than there are


@pytest.mark.parametrize(
    ("source", "overrides"),
    [
        ("digits", ["trial.lambda=[0, inf]", "tags.a=1e3"]),
        (DIGITS, [*TABLE, "trial.pairs=[all, hard]", "data.split={train: 500, valid: 99}"]),
        (DIGITS, ["search.objective=[log_likelihood, validation_error]", "classifier.c=3"]),
        ("shifter", ["stop.xi=none", "trial.sampler=[cd, pt]", "trial.temperatures=[3, 5]"]),
    ],
)
def test_sweep_yaml_repeats_the_sweep(workdir, source, overrides):
    plan = plan_sweep(source, overrides)
    again = plan_sweep(create_folder(plan, "first", None).path / "sweep.yaml")
    assert again.config.model_dump() == plan.config.model_dump()
    assert again.watching == plan.watching
    assert again.data.dataset.fingerprint() == plan.data.dataset.fingerprint()


@pytest.mark.parametrize(
    ("source", "overrides", "message"),
    [
        (BARS, ["trial.lambda=[0, 1]"], "trial.lambda: λ > 0 pushes classes apart"),
        (BARS, ["stop={max_epochs: 20, every: 2, smoothing: 19}"], "more than the 10"),
        (BARS, ["trial.k=10"], "trial.gibbs_steps"),
        (BARS, ["search.objective=validation_error"], "needs labels"),
        (BARS, ["data.label=0"], "data.label: bars_and_stripes is built in"),
        (BARS, ["data.source=digit"], "Did you mean digits?"),
        (BARS, ["data.test=gone.csv"], "gone.csv does not exist"),
        ("digits", ["data.label=none"], "Set trial.lambda=0"),
        ("digits", ["trial.k=5000"], "trial.k: 5000 is too many"),
        ("digits", ["data.split.valid=0"], "needs validation rows"),
        (DIGITS, ["data.split.valid=0"], "stop.rows=train"),
        ("digits", ["stop.estimator=exact"], "the smaller one has 64"),
        (BARS, ["trial.pairs=hard"], "trial.pairs: pairs need labels"),
        (BARS, ["search.objective=[log_likelihood, validation_error]"], "needs labels"),
        ("digits", ["search.method=table"], "trial.lambda: a table needs a list"),
        (DIGITS, ["search.method=table", "trial.lambda=[1, 2]"], "compares each λ with 0"),
        (DIGITS, [*TABLE, "trial.batch_size=[8, 9]", "search.per_cell=1"], "search.per_cell=2"),
        (DIGITS, [*TABLE, "search.trials=5"], "here 2 in all"),
        (DIGITS, ["search.per_cell=2"], "only a table has cells"),
        (DIGITS, ["data.backgrounds.seed=2"], "belongs to the source mnist_background"),
        (DIGITS, ["data.split.valid=1"], "data.split.valid: must be a share below 1"),
        (DIGITS, ["data.split.test=20.5"], "or a whole number of rows"),
        (DIGITS, ["data.split.valid=standard"], "data.split.valid: must be a share"),
        (DIGITS, ["classifier.c=[1, 0]"], "classifier.c[1]: must be greater"),
        ("digits", ["search.method=grid"], "trial.lambda: a grid needs a list"),
        (BARS, ["search={method: grid, trials: 2}", "trial.batch_size=[1,2,3]"], "search.trials=3"),
    ],
)
def test_a_config_that_does_not_suit_its_data(source, overrides, message):
    with pytest.raises(InputError, match=re.escape(message)):
        plan_sweep(source, overrides)


@pytest.mark.parametrize(
    ("overrides", "warning"),
    [
        (["stop.xi=complement", "trial.gibbs_steps=[1, 10]"], "the paper found it unreliable"),
        (["stop.xi=random", "trial.gibbs_steps=2"], "the paper found it unreliable"),
        (["stop.xi=complement"], None),
        (["trial.gibbs_steps=10"], None),
        (["trial.temperatures=[3, 5]"], "trial.temperatures is not used"),
        (["trial.temperatures=[3, 5]", "trial.sampler=[cd, pt]"], None),
    ],
)
def test_warnings(overrides, warning):
    warnings = plan_sweep(BARS, overrides).warnings
    assert [warning in text for text in warnings] == ([True] if warning else [])


@pytest.mark.parametrize(("batch", "chains"), [(8, 8), (10**6, 30)])
def test_there_are_as_many_chains_as_a_batch_has_rows(batch, chains):
    plan = plan_sweep(BARS, ["trial.sampler=pcd", f"trial.batch_size={batch}"])
    assert plan.settings_with({})["chains"] == chains


def test_a_grid_crosses_k_only_with_the_pairs_that_use_it():
    lists = ["trial.pairs=[nearest, all, hard]", "trial.k=[3, 5]", "trial.pairs_every=[2, 4]"]
    assert plan_sweep(DIGITS, [*lists, "search.method=grid"]).trials == 2 + 1 + 4
    assert plan_sweep(DIGITS, ["trial.pairs=all"]).data.dataset.train.neighbours is None


@pytest.mark.parametrize("objective", ["validation_error", "log_likelihood"])
@pytest.mark.parametrize("term", [False, True])
def test_the_term_can_be_watched_or_not_whatever_the_objective(objective, term):
    plan = plan_sweep(DIGITS, [f"search.objective={objective}", f"stop.term={term}"])
    assert plan.watching.includes_term == term


def test_a_set_too_large_for_the_svm_gets_its_stand_in_and_is_told(workdir):
    values, labels = clustered_rows(31_000)
    np.savez("large.npz", x=values, y=labels)
    large = ["data.source=large.npz", "data.split={valid: 100, test: 0}", "trial.pairs=all"]
    plan = plan_sweep(DIGITS, large)
    assert plan.classifier.method == "nystroem"
    assert "stands in for the SVM" in plan.notes[-1]
    assert plan_sweep(DIGITS, [*large, "data.split.train=12000"]).classifier.method == "svm"
    with pytest.raises(InputError, match="would need 11 GB for 30,900 training rows"):
        plan_sweep(DIGITS, [*large, "classifier.method=svm"])


def test_a_single_class(workdir):
    np.savez("one.npz", x=clustered_rows(30)[0], y=np.ones(30))
    with pytest.raises(InputError, match=r"data\.label: .* one class"):
        plan_sweep("one.npz")


def test_train_refuses_ranges_and_its_advice_works():
    with pytest.raises(InputError, match="takes no range or list") as refusal:
        plan_single_trial("digits")
    advice = re.findall(r"trial\.\w+=[\d.e-]+", str(refusal.value))
    assert len(advice) == 4
    assert plan_single_trial("digits", advice).trials == 1


@pytest.mark.parametrize(
    ("overrides", "cpus"),
    [
        ([], 1),
        (["trial.hidden_units=1000"], 1),
        (["trial.hidden_units=5000"], 8),
        (["trial.hidden_units=5000", "resources.cpus=1"], 1),
    ],
)
def test_one_large_trial_gets_all_the_cores_unless_told_otherwise(overrides, cpus):
    plan = plan_single_trial({"data": {"source": "digits", "label": "none"}}, overrides)
    assert with_cores(plan, 8).config.resources.cpus == cpus
