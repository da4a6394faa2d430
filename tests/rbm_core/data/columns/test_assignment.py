"""No label, id or count becomes a unit unseen, and what a message suggests works."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from rbm_core.data.neighbours import NeighbourSearch, nearest_of_other_classes
from rbm_core.errors import InputError
from rbm_core.system import blocks
from sweeps import api
from sweeps.config.loading import load_config
from sweeps.folder.saved_models import open_model
from sweeps.models.evaluation import evaluate
from sweeps.planning.data_loading import load_data
from sweeps.planning.inspection import inspect
from tests.builders import load_for_model
from tests.public_data import PUBLIC_DATA

ROWS = 120
RANDOM = np.random.default_rng(0)
X = (RANDOM.random((ROWS, 10)) < 0.5).astype(int)
GREY = RANDOM.integers(0, 256, (ROWS, 10))
CLASSES = np.arange(ROWS) % 3
NAMES = [f"HG{n // 2:03}_{'AB'[n % 2]}" for n in range(ROWS)]

pytestmark = pytest.mark.usefixtures("workdir")


def units(x=X):
    return pd.DataFrame(x).add_prefix("u")


def save(table, name="d.csv", header=True):
    pd.DataFrame(table).to_csv(name, index=False, header=header)
    return name


def load(*overrides, source="d.csv"):
    return load_data(load_config({"data": {"source": source}}, overrides).data)


def suggested(name, key):
    """The setting of that key which the refusal offers, as a shell would pass it on."""
    with pytest.raises(InputError) as refusal:
        inspect(str(name))
    return (
        re.search(rf"data\.{key}(\.\S+)?=\S+", str(refusal.value))[0].rstrip(".,").replace("'", "")
    )


@pytest.mark.parametrize(
    ("table", "header", "key", "classes"),
    [
        (np.c_[X, CLASSES], False, "label", 3),
        (np.c_[CLASSES, GREY], False, "label", 3),
        (np.c_[GREY / 255, CLASSES % 2], False, "label", 2),
        (np.c_[X, np.eye(3, dtype=int)[CLASSES]], False, "label", 3),
        (np.c_[np.eye(4, dtype=int)[np.arange(ROWS) % 4], GREY], False, "label", 4),
        (units().assign(kind=np.array(["a", "b", "c"])[CLASSES]), False, "label", 3),
        (units().assign(sick=CLASSES % 2), True, "label", 2),
        (units().assign(sick=np.array(["no", "yes"])[CLASSES % 2]), True, "label", 2),
        (units().assign(class_id=CLASSES), True, "label", 3),
        (units().assign(y_true=CLASSES % 2), True, "label", 2),
        (units().assign(label=CLASSES, outcome=CLASSES % 2), True, "drop", 3),
        (units(GREY).assign(subject=np.arange(ROWS) % 10, label=CLASSES), True, "drop", 3),
        (units().assign(frequency=1 / ROWS), True, "drop", None),
        (np.c_[np.arange(ROWS), GREY], False, "id", None),
        (np.c_[RANDOM.permutation(250)[:ROWS], GREY], False, "id", None),
        (np.c_[GREY[:, :4], 2 * np.arange(ROWS), GREY[:, 4:]], False, "id", None),
        (np.c_[RANDOM.integers(1, 900, ROWS), X], False, "counts", None),
        (np.c_[1 + CLASSES, X], False, "counts", None),
    ],
)
def test_an_unclear_column_is_asked_about_and_the_answer_works(table, header, key, classes):
    found = inspect("d.csv", [suggested(save(table, header=header), key)])
    assert (found["rows"], found["columns"], found["classes"]) == (ROWS, 10, classes)
    assert found["mean"] in (pytest.approx(X.mean()), pytest.approx(GREY.mean() / 255))


@pytest.mark.parametrize(
    ("table", "note", "classes"),
    [
        (units().assign(Target=CLASSES), "'Target' is taken for the labels", 3),
        (units().join(pd.get_dummies(CLASSES, "class")), "'class_0' to 'class_2' are taken", 3),
        (units().assign(sample=NAMES), "'sample' is left out, as an id", None),
        (units().assign(patientId=np.arange(ROWS) // 2), "'patientId' is left out", None),
        (units().assign(origin="Real"), "'origin' is left out, since it has one word", None),
        (units().assign(count=1 + CLASSES), "'count' is taken for counts", None),
    ],
)
def test_an_evident_column_is_no_unit_and_that_is_said(table, note, classes):
    found = inspect(save(table))
    assert (found["columns"], found["classes"], found["mean"]) == (
        10,
        classes,
        pytest.approx(X.mean()),
    )
    assert note in found["notes"][0]


def test_a_label_beside_an_image_is_not_silently_a_unit_even_when_labels_are_off():
    save(np.c_[np.tile(GREY, 7)[:, :64], CLASSES], header=False)
    assert inspect("d.csv")["classes"] == 3
    assert "set data.drop=[64]" in inspect("d.csv", ["data.label=none"])["notes"][0]
    save(np.tile(X, 26)[:, :257], header=False)
    assert suggested("d.csv", "label") == "data.label=256"


def test_a_table_of_words_with_no_header_loses_no_row():
    save(np.array(list("pxs"))[RANDOM.integers(0, 3, (ROWS, 4))], header=False)
    found = inspect("d.csv", [suggested("d.csv", "one_hot"), "data.label=0"])
    assert (found["rows"], found["columns"], found["mean"]) == (ROWS, 9, pytest.approx(1 / 3))


MIXED = units(X[:, :4]).assign(
    age=RANDOM.normal(50, 15, ROWS).round(1), town=RANDOM.choice(["b", "a", "c"], ROWS)
)


@pytest.mark.parametrize("key", ["scale", "threshold"])
def test_what_is_learned_comes_from_the_training_rows_alone(key):
    town = suggested(save(MIXED), "one_hot")
    loaded = load(town, suggested(save(MIXED.drop(columns="town"), "n.csv"), key))
    train = MIXED[loaded.splits == "train"]
    for split, rows in ("valid", loaded.dataset.valid), ("test", loaded.test):
        own = MIXED[loaded.splits == split]
        scaled = ((own.age - train.age.min()) / np.ptp(train.age)).clip(0, 1)
        age = scaled if key == "scale" else own.age > train.age.median()
        expected = np.c_[own.iloc[:, :4], age, pd.get_dummies(own.town)].astype(float)
        assert rows.values == pytest.approx(expected, abs=1e-6)


def test_a_model_keeps_its_encodings_and_matches_later_columns_by_name():
    settings = ["data.one_hot=town", "data.threshold.age=40", "trial.hidden_units=3"]
    settings += ["stop={xi: none, max_epochs: 2}", "tracking.uri=none"]
    api.train(save(MIXED.assign(name=NAMES)), settings, "out")
    later = pd.DataFrame(
        {"town": ["c", "new"], "age": [40, 40.1], "u3": 1, "u2": 0, "u1": 0, "u0": 1}
    )
    rows, _, notes = load_for_model(save(later, "later.csv"), open_model("out").coding)
    assert rows.tolist() == [[1, 0, 0, 1, 0, 0, 0, 1], [1, 0, 0, 1, 1, 0, 0, 0]]
    assert "such as 'new' in column 'town'" in notes[0]
    assert evaluate("out", "later.csv")["rows"] == 2


def test_counts_repeat_their_rows_in_training_and_in_later_files():
    counts = RANDOM.integers(0, 9, ROWS)
    loaded = load("data.counts=0", source=save(np.c_[counts, X], header=False))
    parts = loaded.dataset.train, loaded.dataset.valid, loaded.test
    expected = Counter(map(tuple, X.repeat(counts, 0)))
    assert Counter(tuple(row) for part in parts for row in part.values) == expected
    assert np.bincount(loaded.split_columns()["row"], minlength=ROWS).tolist() == counts.tolist()
    assert len(load_for_model("d.csv", loaded.raw.coding)[0]) == counts.sum()
    assert len(load_for_model(save(X, "bare.csv", False), loaded.raw.coding)[0]) == ROWS
    for bad, message in (0.5, "0.5 is no count"), (-1, "-1 is no count"), (10**9, "The limits are"):
        with pytest.raises(InputError, match=message):
            load("data.counts=0", source=save(np.c_[np.full(ROWS, bad), X], header=False))


def test_two_haplotypes_stay_together_by_the_setting_that_is_suggested():
    [advice] = [n for n in inspect(save(units().assign(sample=NAMES)))["notes"] if "pattern" in n]
    loaded = load(*re.findall(r"data\.split\.\S+=\S*[^\s.]", advice.replace("'", "")))
    assert (loaded.splits[::2] == loaded.splits[1::2]).all()
    assert Counter(loaded.splits) == {"train": 72, "valid": 24, "test": 24}
    with pytest.raises(InputError, match=r"line 3, column 'sample': 'HG000_B' does not match"):
        load("data.split.group=sample", "data.split.group_pattern=(.*)_A")


@pytest.mark.parametrize(("first", "shared"), [(60, None), (55, "5 ids, such as 'HG027_B'")])
def test_ids_in_both_files_give_a_warning_and_equal_rows_do_not(first, shared):
    table = units(np.tile(X[:3], (40, 1))).assign(sample=NAMES)
    table[:60].to_csv("d.csv")
    table[first:].reset_index(drop=True).to_csv("t.csv")  # both have pandas' index from 0
    caveats = load("data.test=t.csv", "data.split.valid=0").caveats
    assert [shared in caveat for caveat in caveats] == [True] * bool(shared)


def test_each_file_may_have_its_labels_in_another_and_ids_put_them_in_order():
    save(units().assign(id=NAMES))
    save(pd.DataFrame({"kind": CLASSES, "sample": NAMES})[::-1], "y.csv")
    np.save("t.npy", X[:6])
    np.save("ty.npy", np.eye(3)[CLASSES[:6]])
    with pytest.raises(InputError, match=r"data\.test_label"):
        load("data.label=y.csv", "data.test=t.npy")
    loaded = load("data.label=y.csv", "data.test=t.npy", "data.test_label=ty.npy")
    labels = [int(loaded.classes[label]) for label in loaded.dataset.train.labels]
    assert labels == CLASSES[loaded.splits == "train"].tolist()
    assert loaded.test.labels.tolist() == list("012012")


def test_a_later_file_with_no_header_has_its_columns_where_the_first_had_them():
    table = pd.DataFrame(np.c_[np.tile(X, 7)[:, :64], CLASSES]).assign(name=NAMES)[
        ["name", *range(65)]
    ]
    save(table[:90], header=False)
    loaded = load(f"data.test={save(table[90:], 't.csv', header=False)}")
    assert loaded.test.labels.astype(int).tolist() == CLASSES[90:].tolist()
    assert load_for_model("t.csv", loaded.raw.coding)[0].tolist() == loaded.test.values.tolist()


def test_a_later_file_has_the_roles_and_spellings_of_the_first_by_name():
    table = units().assign(town=np.array(["01", "True", "x"])[CLASSES], name=NAMES, kind=CLASSES)
    later = table.iloc[[0, 0, 3], ::-1]
    table.assign(junk=0.5)[["junk", *table]].to_csv("d.csv", index=False)
    loaded = load(
        "data.drop=0",
        "data.label=-1",
        "data.one_hot=text",
        f"data.test={save(later, 't.csv')}",
        "data.split.valid=0",
    )
    assert loaded.test.values.tolist() == np.c_[X[[0, 0, 3]], [[1, 0, 0]] * 3].tolist()
    assert "2 ids, such as 'HG000_A'" in loaded.caveats[-1]


def test_another_scale_is_said_or_refused_and_never_comes_from_a_test_row():
    coding = load(source=save(units(GREY))).raw.coding
    assert (
        "read as 0..1, and the model's were 0..255"
        in load_for_model(save(units(), "t.csv"), coding)[2][0]
    )
    with pytest.raises(InputError, match=r"outside \[0, 100\]"):
        load_for_model("d.csv", replace(coding, range=(0, 100)))
    dim = GREY // 3
    dim[load().test.rows[0]] = 240
    with pytest.raises(InputError, match=r"data\.range=\[0,85\]"):
        load(source=save(units(dim)))


def test_a_later_libsvm_file_need_not_reach_the_last_index(workdir):
    (workdir / "d.svm").write_text("1 1:1 4:1\n-1 2:1\n" * 9)
    (workdir / "t.svm").write_text("+1 2:1\n-1 1:1 2:1\n")
    test = load("data.test=t.svm", source="d.svm").test
    assert (test.values.tolist(), test.labels.tolist()) == (
        [[0, 1, 0, 0], [1, 1, 0, 0]],
        ["1", "-1"],
    )


@pytest.mark.parametrize("x", [X, 2 * X - 1, GREY], ids=["0/1", "spins", "grey"])
def test_large_binary_data_is_held_as_bytes_and_is_the_same_data(monkeypatch, x):
    np.savez("d.npz", x=x.astype(float), y=CLASSES)
    plain = load(source="d.npz").dataset
    monkeypatch.setattr(blocks, "CELLS_PER_BLOCK", 70)
    compact = load(source="d.npz").dataset
    assert compact.train.values.dtype == (np.float32 if x is GREY else np.uint8)
    assert compact.fingerprint() == plain.fingerprint()
    pairs = (data.with_neighbours(3).valid.neighbours for data in (compact, plain))
    assert np.array_equal(*pairs)


def test_the_index_finds_the_neighbours_of_rows_that_are_bytes(monkeypatch):
    monkeypatch.setattr("rbm_core.data.neighbours.MAX_EXACT_ROWS", 100)
    rows, labels = (RANDOM.random((2000, 32)) < 0.3).astype(np.uint8), np.arange(2000) % 3
    search = NeighbourSearch(rows, labels)
    found = (
        search.nearest(rows, labels, 3),
        nearest_of_other_classes(1.0 * rows, labels, 1.0 * rows, labels, 3),
    )
    ours, true = ((rows[:, None] != rows[table]).sum(2) for table in found)
    assert search.recall is not None
    assert (ours == true).mean() > 0.95


USER_FILES = {
    "ising2d_L4_T2.269_test.txt": (2000, 16, None, 0.5033),
    "high_T_4x4_ensemble_5000.npy": (5000, 16, None, 0.5003),
    "output_samples.csv": (503, 9, None, 0.4999),
    "validationsample.csv": (27, 784, 8, 0.1227),
    "mnist_test_small.csv": (100, 784, 10, 0.1445),
    "mnist_5k.csv.gz": (5000, 784, 10, 0.1313),
    "mnist_test.parquet": (10000, 784, 10, 0.1325),
    "semeion.data": (1593, 256, 10, 0.3286),
    "805_SNP_1000G_real.hapt.test": (961, 805, None, 0.4680),
    "a9a.t": (16281, 122, 2, 0.1136),
    "usps.h5": (7291, 256, 10, 0.2545),
    "20news_w100.mat": (16242, 100, 4, 0.0403),
}


@pytest.mark.skipif(not (PUBLIC_DATA / "user_files").is_dir(), reason="the public files are absent")
@pytest.mark.parametrize(("name", "figures"), USER_FILES.items())
def test_public_files_as_people_have_them(name, figures):
    path = PUBLIC_DATA / "user_files" / name
    found = inspect(str(path), [suggested(path, "counts")] if name == "output_samples.csv" else [])
    assert (found["rows"], found["columns"], found["classes"], round(found["mean"], 4)) == figures
