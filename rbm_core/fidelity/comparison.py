"""Scoring samples against real rows, beside what other real rows score.

The real rows are halved at random, several times. One half is the target. The other half and as
many samples are each scored against it, so both suffer the same noise.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rbm_core.fidelity import distances
from rbm_core.fidelity.clusters import Clusters
from rbm_core.fidelity.distances import Floats
from rbm_core.fidelity.verdicts import findings, overall
from rbm_core.system.blocks import RowArray

MOST_ROWS = 1000  # in one set
MOST_UNITS = 1000  # for all but the means. Those that vary most are taken
HALVINGS = 6


def compare(
    samples: RowArray, real: RowArray, training: RowArray | None = None, seed: int = 0
) -> dict[str, Any]:
    """Return what `rbm-sweep fidelity --json` prints. All rows are binary.

    Args:
        samples: At least FEWEST_SAMPLES rows from a model.
        real: At least FEWEST_REAL_ROWS rows of data, best such as the model has not seen.
        training: The model's training rows. If given, `real` must be held out, and copying is
            checked.
        seed: Decides which rows are drawn.
    """
    random = np.random.default_rng(seed)

    def some(rows: RowArray, count: int) -> Floats:
        return np.asarray(rows[random.permutation(len(rows))[:count]], np.float32)

    drawn, data = some(samples, 2 * MOST_ROWS), some(real, 2 * MOST_ROWS)
    units = np.sort(np.argsort(-data.var(0), kind="stable")[:MOST_UNITS])
    clusters, size = Clusters.of(data[:, units], random), min(len(drawn), len(data) // 2)
    rounds = []
    for _ in range(HALVINGS):
        target, other = np.split(some(data, 2 * size), 2)
        scorer = _Target(target, units, clusters)
        sets = some(drawn, size), other
        scores = [scorer.scores(rows) for rows in sets]
        if training is not None:
            seen = some(training, size)[:, units]
            for own, rows in zip(scores, sets, strict=True):
                own["privacy_loss"] = _privacy_loss(rows[:, units], seen, target[:, units])
        rounds.append(scores)
    table = {name: _summary(name, rounds) for name in rounds[0][0]}
    if training is not None:
        table["exact_copies"] = _exact_copies(samples, real, training)
    shares = sorted(zip(*(clusters.shares(x[:, units]) for x in (data, drawn)), strict=True))
    return {
        "fidelity": overall(table),
        "rows": size,
        "scores": table,
        "clusters": [{"real": float(r), "samples": float(s)} for r, s in reversed(shares)],
        "warnings": findings(table),
    }


class _Target:
    """A set of real rows, against which others are scored."""

    def __init__(self, rows: Floats, units: NDArray[np.int64], clusters: Clusters) -> None:
        self._means, self._x, self._units = rows.mean(0), rows[:, units], units
        self._covariances = distances.pair_covariances(self._x)
        self._spectrum, self._clusters = distances.spectrum(self._x), clusters

    def scores(self, rows: Floats) -> dict[str, float]:
        x, target = rows[:, self._units], self._x
        scores = {"means_rmse": distances.rmse(rows.mean(0), self._means)}
        if x.shape[1] > 1:
            covariances = distances.pair_covariances(x)
            r, slope = distances.regression(covariances, self._covariances)
            error = distances.rmse(covariances, self._covariances)
            scores |= {"covariances_rmse": error, "covariances_r": r, "covariances_slope": slope}
        misplaced = abs(self._clusters.shares(x) - self._clusters.shares(target)).sum() / 2
        return scores | {
            "spectrum_rmse": distances.rmse(distances.spectrum(x), self._spectrum),
            "cluster_gap": float(misplaced),
            "aats_data": distances.adversarial_accuracy(target, x),
            "aats_samples": distances.adversarial_accuracy(x, target),
        }


def _privacy_loss(x: Floats, seen: Floats, unseen: Floats) -> float:
    """How much better `x` passes for training rows than for held-out ones. Copies get 0.5."""

    def aats(rows: Floats) -> float:
        halves = distances.adversarial_accuracy(rows, x), distances.adversarial_accuracy(x, rows)
        return sum(halves) / 2

    return aats(unseen) - aats(seen)


def _exact_copies(samples: RowArray, real: RowArray, training: RowArray) -> dict[str, float]:
    """The shares of rows that equal a training row. Where rows repeat by nature, real ones do."""
    seen = set(row_keys(training))
    own, usual = (float(np.mean([key in seen for key in row_keys(x)])) for x in (samples, real))
    noise = math.sqrt(usual * (1 - usual) * (1 / len(samples) + 1 / len(real)))
    return {"samples": own, "real": usual, "real_sd": noise}


def row_keys(rows: RowArray) -> list[bytes]:
    """A short value for each binary row, which is the same only for equal rows."""
    return [row.tobytes() for row in np.packbits(rows.astype(bool), axis=1)]


def _summary(name: str, rounds: list[list[dict[str, float]]]) -> dict[str, float]:
    samples, real = np.array([[scores[name] for scores in pair] for pair in rounds]).T
    return {
        "samples": float(samples.mean()),
        "real": float(real.mean()),
        "real_sd": float(real.std(ddof=1)),
    }
