import math

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from rbm_core.data import neighbours
from tests.builders import clustered_dataset, clustered_rows


def by_brute_force(rows, labels, candidates, candidate_labels, k):
    return [
        sorted(
            (j for j in range(len(candidates)) if candidate_labels[j] != label),
            key=lambda j, row=row: (math.dist(row, candidates[j]), j),
        )[:k]
        for row, label in zip(rows, labels, strict=True)
    ]


@pytest.mark.parametrize("k", [1, 4, 40])
@pytest.mark.parametrize("grey", [False, True], ids=["many ties", "grey"])
def test_the_nearest_rows_of_other_classes_across_blocks(monkeypatch, k, grey):
    monkeypatch.setattr(neighbours, "DISTANCES_PER_BLOCK", 60 * 7)
    rows, labels = clustered_rows(60)
    if grey:
        rows = np.random.default_rng(0).random(rows.shape, np.float32)
    assert neighbours.most_neighbours(labels) == 40
    found = neighbours.nearest_of_other_classes(rows, labels, rows, labels, k)
    assert found.tolist() == by_brute_force(rows, labels, rows, labels, k)


@pytest.mark.parametrize("k", [1, 3, 20])
@pytest.mark.parametrize("order", ["shuffled", "by class", "rare class last", "all alike"])
def test_the_nearest_are_exact_among_many_candidates_in_any_order(k, order):
    random = np.random.default_rng(0)
    rows, labels = random.integers(4, size=(300, 3)).astype(np.float32), np.arange(300) % 2
    if order == "by class":
        labels.sort()
    elif order == "rare class last":
        labels = (np.arange(300) >= 280).astype(np.int64)
    elif order == "all alike":
        rows[:] = 1
    found = neighbours.nearest_of_other_classes(rows, labels, rows, labels, k)
    assert found.tolist() == by_brute_force(rows, labels, rows, labels, k)


def test_validation_rows_are_paired_with_training_rows():
    data = clustered_dataset(k=3)
    train, valid = data.train, data.valid
    expected = by_brute_force(valid.values, valid.labels, train.values, train.labels, 3)
    assert valid.neighbours.tolist() == expected


@pytest.fixture
def indexed(monkeypatch):
    monkeypatch.setattr(neighbours, "MAX_EXACT_ROWS", 100)


def near_a_subspace(rows, classes):
    random = np.random.default_rng(0)
    values = random.random((rows, 8)) @ random.random((8, 24))
    return values.astype(np.float32), random.integers(classes, size=rows)


def recall(rows, labels, found):
    distances = cdist(rows, rows)
    distances[labels[:, None] == labels] = np.inf
    limits = np.sort(distances)[:, [found.shape[1] - 1]]
    return np.mean(np.take_along_axis(distances, found, 1) <= limits)


def test_the_index_finds_the_neighbours_and_a_smaller_k_is_a_prefix(indexed):
    rows, labels = near_a_subspace(3000, classes=4)
    search = neighbours.NeighbourSearch(rows, labels)
    found = search.nearest(rows, labels, 50)
    assert (labels[found] != labels[:, None]).all()
    assert all(len(set(row)) == 50 for row in found.tolist())
    assert 0.95 < recall(rows, labels, found) < 1
    assert search.recall == pytest.approx(recall(rows, labels, found[:, :20]), abs=0.015)
    for k in (3, 21):
        alone = neighbours.NeighbourSearch(rows, labels).nearest(rows, labels, k)
        np.testing.assert_array_equal(alone, found[:, :k])
        assert recall(rows, labels, alone) > 0.95


def test_rows_that_the_index_cannot_serve_are_searched_exactly(indexed, monkeypatch):
    monkeypatch.setattr(neighbours, "EFFORTS", (1,))
    rows = np.random.default_rng(0).random((2000, 40), np.float32)  # no structure to use
    labels = np.arange(2000) % 2
    search = neighbours.NeighbourSearch(rows, labels)
    assert recall(rows, labels, search.nearest(rows, labels, 5)) == 1
    assert search.recall is None


def test_a_rare_class_far_from_most_rows_is_still_found(indexed):
    rows, labels = near_a_subspace(2000, classes=2)
    rows[:30] += 100  # these lie among their own class alone
    labels[:30] = 0
    rows[30:60], labels[30:60] = rows[:30] + 1, 0
    found = neighbours.NeighbourSearch(rows, labels).nearest(rows, labels, 5)
    assert found.min() >= 0
    assert (labels[found] != labels[:, None]).all()


@pytest.mark.parametrize("units", [1, 3, 9])
def test_the_index_takes_few_units_and_equal_rows(indexed, units):
    rows, labels = clustered_rows(600, units)
    found = neighbours.NeighbourSearch(rows, labels).nearest(rows, labels, 400)
    assert recall(rows, labels, found[:, :5]) > 0.95
    assert all(len(set(row)) == 400 for row in found.tolist())
