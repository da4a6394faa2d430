from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rbm_core.data.source import Sizes, Source
from rbm_core.data.splitting import assign_splits
from rbm_core.errors import InputError


def source_of(counts, **more):
    labels = np.random.default_rng(0).permutation(np.repeat(np.arange(len(counts)), counts))
    return Source("s", np.zeros((len(labels), 1)), labels=labels.astype(str), **more)


@given(st.lists(st.integers(30, 200), min_size=1, max_size=6), st.integers(0, 99))
def test_counts_are_met_exactly_and_each_class_has_its_share(counts, seed):
    source, total = source_of(counts), sum(counts)
    sizes = Sizes(valid=total // 7, test=total // 2, train=total // 4)
    splits = assign_splits(source, sizes, seed)
    for split in ("train", "valid", "test"):
        size, found = getattr(sizes, split), Counter(source.labels[splits == split])
        assert found.total() == size
        assert all(abs(found[str(c)] - size * n / total) < 1 for c, n in enumerate(counts))
    assert (assign_splits(source, sizes, seed) == splits).all()
    assert (assign_splits(source, sizes, seed + 1) != splits).any()


def test_fewer_training_rows_leave_the_held_out_rows_alone():
    source = source_of([60, 40])
    few, every = (assign_splits(source, Sizes(10, 0.3, train), 0) for train in (20, None))
    assert (np.where(few == "unused", "train", few) == every).all()
    assert Counter(few) == {"train": 20, "valid": 10, "test": 30, "unused": 40}


def test_the_standard_test_rows_stay_the_test_rows():
    splits = assign_splits(source_of([60, 40], standard_test_rows=25), Sizes(15, "standard"), 0)
    assert set(splits[-25:]) == {"test"}
    assert Counter(splits[:-25]) == {"train": 60, "valid": 15}


def test_a_class_of_one_row_keeps_it_for_training():
    source = source_of([20, 1])
    splits = assign_splits(source, Sizes(10, 9), 0)
    assert splits[source.labels == "1"] == ["train"]
    assert Counter(splits) == {"train": 2, "valid": 10, "test": 9}


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        (Sizes(200, 0), "data.split.valid: 200 rows are more than the 98"),
        (Sizes(50, 50), "data.split.test: 50 rows are more than the 48"),
        (Sizes(0.2, 0.2, 70), "data.split.train: 70 rows are more than the 60"),
        (Sizes(0.2, 0.2, 3), "a small class gets none"),
        (Sizes(0.2, "standard"), "s has no standard test rows"),
    ],
)
def test_sizes_that_the_rows_cannot_meet(sizes, message):
    with pytest.raises(InputError, match=message):
        assign_splits(source_of([95, 5]), sizes, 0)
