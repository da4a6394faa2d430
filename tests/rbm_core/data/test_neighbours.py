import math

import numpy as np
import pytest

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


def test_validation_rows_are_paired_with_training_rows():
    data = clustered_dataset(k=3)
    train, valid = data.train, data.valid
    expected = by_brute_force(valid.values, valid.labels, train.values, train.labels, 3)
    assert valid.neighbours.tolist() == expected
