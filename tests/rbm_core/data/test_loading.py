from collections import Counter

import numpy as np
import pandas as pd
import pytest

from rbm_core.data.coding.encoding import Coding, fixed_binarisation
from rbm_core.data.loading import Splitting, load_dataset
from rbm_core.data.source import Reading
from rbm_core.errors import InputError
from tests.builders import load_for_model

SHARES = Splitting(0.2, 0.2, seed=0)


def frame(rows=100, seed=0):
    values = np.random.default_rng(seed).integers(0, 256, (rows, 4))
    labels = np.where(np.arange(rows) % 5, "common", "rare")
    return pd.DataFrame(values, columns=list("abcd")).assign(label=labels)


def saved(table, path):
    table.to_csv(path, index=False)
    return str(path)


def load(name, shares=SHARES, binarize="sample", valid_file=None, **reading):
    return load_dataset(name, Reading(**reading), shares, binarize, valid_file)


def test_the_split_is_stratified_seeded_and_says_where_each_row_went(tmp_path):
    table = frame()
    name = saved(table, tmp_path / "d.csv")
    loaded = load(name)
    assert Counter(loaded.splits[table.label == "rare"]) == {"train": 12, "valid": 4, "test": 4}
    assert Counter(loaded.splits) == {"train": 60, "valid": 20, "test": 20}
    for split, rows in (("train", loaded.dataset.train), ("valid", loaded.dataset.valid)):
        chosen = table[loaded.splits == split]
        assert rows.values == pytest.approx(chosen[list("abcd")].to_numpy() / 255)
        assert [loaded.classes[label] for label in rows.labels] == list(chosen.label)
    assert list(load(name).splits) == list(loaded.splits)
    assert list(load(name, Splitting(0.2, 0.2, seed=1)).splits) != list(loaded.splits)


def test_test_rows_leave_no_trace_in_the_dataset(tmp_path):
    table = frame()
    before = load(saved(table, tmp_path / "d.csv"))

    def fingerprint_without(split):
        changed = table.copy()
        changed.loc[before.splits == split, "b"] = 0
        return load(saved(changed, tmp_path / "d.csv")).dataset.fingerprint()

    assert fingerprint_without("test") == before.dataset.fingerprint()
    assert fingerprint_without("valid") != before.dataset.fingerprint()


def test_a_class_of_one_row_is_trained_on(tmp_path):
    table = frame()
    table.loc[3, "label"] = "alone"
    assert load(saved(table, tmp_path / "d.csv"), Splitting(0.6, 0.3)).splits[3] == "train"


def test_groups_stay_together(tmp_path):
    table = frame().assign(person=[f"p{row // 4}" for row in range(100)])
    loaded = load(saved(table, tmp_path / "d.csv"), group="person")
    assert table.assign(split=loaded.splits).groupby("person").split.nunique().max() == 1
    assert Counter(loaded.splits) == {"train": 60, "valid": 20, "test": 20}
    assert loaded.dataset.coding.columns == list("abcd")


def test_a_whole_distribution_is_not_split():
    data = load("bars_and_stripes").dataset
    assert (len(data.train.values), data.valid) == (30, None)


def test_a_validation_file_is_matched_by_column_name(tmp_path):
    own = frame(10, seed=1)
    valid_file = saved(own[["label", *"dcba"]], tmp_path / "v.csv")
    loaded = load(saved(frame(), tmp_path / "d.csv"), valid_file=valid_file)
    assert loaded.dataset.valid.values == pytest.approx(own[list("abcd")].to_numpy() / 255)
    assert Counter(loaded.splits) == {"train": 80, "test": 20}


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: t.drop(columns="c"), "no column 'c'"),
        (lambda t: t.drop(columns="label"), "data.valid: .* no labels"),
        (lambda t: t.assign(label="Common"), "no validation row has a class of the training"),
        (lambda t: t.assign(a=300), "300 .* outside"),
        (lambda t: t.assign(**{name: t[name] / 255 for name in "abcd"}), "one scale"),
    ],
)
def test_a_validation_file_that_does_not_match(tmp_path, spoil, message):
    valid_file = saved(spoil(frame(10)), tmp_path / "v.csv")
    with pytest.raises(InputError, match=message):
        load(saved(frame(), tmp_path / "d.csv"), valid_file=valid_file)


def test_a_threshold_is_at_the_middle_of_the_range(tmp_path):
    np.save(tmp_path / "d.npy", [[0, 127, 128, 255]])
    data = load(str(tmp_path / "d.npy"), binarize="threshold").dataset
    assert data.train.values.tolist() == [[0, 0, 1, 1]]


def test_the_fixed_binarisation_is_fair_and_never_changes():
    grey = np.tile(np.float32([0, 0.1, 0.5, 1]), (40_000, 1))
    binary = fixed_binarisation(grey)
    assert binary.mean(0) == pytest.approx([0, 0.1, 0.5, 1], abs=0.007)
    assert np.array_equal(fixed_binarisation(binary), binary)
    # Published likelihoods rest on these draws, which start 0.637, 0.270, 0.041, 0.017, 0.813.
    assert fixed_binarisation(np.full((1, 5), 0.5, np.float32)).tolist() == [[0, 1, 1, 1, 0]]


@pytest.mark.parametrize(
    ("model_range", "stored", "expected"),
    [
        ((0, 16), [0, 4, 8], [0, 0.25, 0.5]),
        ((0, 16), [0, 0.25, 1], [0, 0.25, 1]),
        ((0, 1), [0, 51, 255], [0, 0.2, 1]),
        ((-1, 1), [-1, 1, 1], [0, 1, 1]),
        ((0, 0.5), [0, 0.25, 0.5], [0, 0.5, 1]),
    ],
)
def test_rows_for_a_model_reach_its_scale(tmp_path, model_range, stored, expected):
    np.save(tmp_path / "d.npy", [stored])
    rows, *_ = load_for_model(str(tmp_path / "d.npy"), Coding(3, model_range, "none"))
    assert rows[0] == pytest.approx(expected)


@pytest.mark.parametrize(("model_range", "as_stored"), [((0, 2), [0, 0.5]), ((-1, 1), [0.5, 1])])
def test_rows_that_fit_two_scales_are_asked_about(tmp_path, model_range, as_stored):
    name, coding = str(tmp_path / "d.npy"), Coding(2, model_range, "none")
    np.save(name, [[0, 1]])
    with pytest.raises(InputError, match=r"Set data\.range=\[0,1\] if"):
        load_for_model(name, coding)
    assert load_for_model(name, coding, f"data.range={list(model_range)}")[0].tolist() == [
        as_stored
    ]


def test_rows_for_a_model_lose_the_columns_that_were_no_units(tmp_path):
    table = frame().rename(columns={"label": "kind"})
    coding = load(saved(table, tmp_path / "d.csv"), label="kind").dataset.coding
    for later in (table, table[list("badc")]):
        rows, *_ = load_for_model(saved(later, tmp_path / "later.csv"), coding)
        assert rows == pytest.approx(table[list("abcd")].to_numpy() / 255)


def test_an_npz_file_of_splits_gives_each_setting_its_own_array(tmp_path):
    arrays = {name: np.eye(rows, 9) for name, rows in (("train", 7), ("valid", 5), ("test", 3))}
    np.savez(name := str(tmp_path / "d.npz"), **arrays)
    loaded = load_dataset(name, Reading(), Splitting(0.2, 0.2, seed=0), "sample", name, name)
    assert (len(loaded.dataset.train.values), len(loaded.dataset.valid.values)) == (7, 5)
    rows, _, notes = load_for_model(name, loaded.dataset.coding)
    assert (len(rows), notes) == (3, ("DATA is the array 'test' of d.npz.",))
    np.savez(name, train=arrays["train"], valid=arrays["valid"])
    with pytest.raises(InputError, match="no array named 'test'"):
        load_for_model(name, loaded.dataset.coding)


def test_classes_that_a_split_lacks_are_pointed_out(tmp_path):
    table, test = frame(), frame(seed=1)
    table.loc[3, "label"], test.loc[3, "label"] = "lonely", "new"
    names = saved(table, tmp_path / "d.csv"), saved(test, tmp_path / "t.csv")
    loaded = load_dataset(names[0], Reading(), SHARES, "sample", test_file=names[1])
    assert loaded.caveats == (
        "No validation row has the class 'lonely', so the validation error leaves it out.",
        "No training row has the class 'new', so such test rows count as errors.",
        "No test row has the class 'lonely', so the test error leaves it out.",
    )
    assert "new" not in loaded.classes


def test_a_test_row_never_sets_the_scale(tmp_path):
    table = frame()
    table[list("abcd")] %= 2
    clean = load(saved(table, tmp_path / "d.csv"))
    table.loc[clean.test.rows[0], list("abcd")] = 255
    with pytest.raises(InputError, match=f"has 255 in row {clean.test.rows[0]} "):
        load(saved(table, tmp_path / "d.csv"))
