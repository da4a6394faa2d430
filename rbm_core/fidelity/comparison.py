"""Scoring samples against real rows, beside what other real rows score.

The real rows are halved at random, several times. One half is the target. The other half and as
many samples are each scored against it, so both suffer the same noise.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rbm_core.fidelity import distances
from rbm_core.fidelity.clusters import Clusters
from rbm_core.fidelity.copying import copying_scores
from rbm_core.fidelity.distances import Floats
from rbm_core.fidelity.verdicts import findings, overall
from rbm_core.system.blocks import RowArray

MOST_ROWS = 1000  # in one set
MOST_UNITS = 1000  # for all but the means and the copies. Those that vary most are taken
HALVINGS = 6


def compare(
    samples: RowArray, real: RowArray, training: RowArray | None = None, seed: int = 0
) -> dict[str, Any]:
    """Return what `rbm-sweep fidelity --json` prints. Grey values are drawn as 0 or 1.

    Args:
        samples: At least FEWEST_SAMPLES rows from a model.
        real: At least FEWEST_REAL_ROWS rows of data, best such as the model has not seen.
        training: The model's training rows. If given, `real` must be held out. If not, the
            samples are checked for copies of `real`.
        seed: Decides which rows are drawn.
    """
    random = np.random.default_rng(seed)

    def some(rows: RowArray, count: int) -> Floats:
        return distances.binarised(rows[random.permutation(len(rows))[:count]], random)

    drawn, data = some(samples, 2 * MOST_ROWS), some(real, 2 * MOST_ROWS)
    size = min(len(drawn), len(data) // 2)
    # Both kinds choose the units. Those that vary most in a few real rows alone owe that to luck.
    pools = drawn[: 2 * size], data[: 2 * size]
    variances = pools[0].var(0) + pools[1].var(0)
    units = np.sort(np.argsort(-variances, kind="stable")[:MOST_UNITS])
    fitted = np.concatenate(pools) if training is None else some(training, 2 * MOST_ROWS)
    clusters, rounds = Clusters.of(fitted[:, units], random), []
    for _ in range(HALVINGS):
        target, other = np.split(some(pools[1], 2 * size), 2)
        scorer = _Target(target, units, clusters)
        rounds.append([scorer.scores(rows) for rows in (some(pools[0], size), other)])
    table = {name: _summary(name, rounds) for name in rounds[0][0]}
    table |= copying_scores(samples, real, training, random)
    shares = sorted(zip(*(clusters.shares(x[:, units]) for x in (data, drawn)), strict=True))
    return {
        "fidelity": overall(table),
        "rows": size,
        "copies_sought_in": "data" if training is None else "training_rows",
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


def _summary(name: str, rounds: list[list[dict[str, float]]]) -> dict[str, float]:
    samples, real = np.array([[scores[name] for scores in pair] for pair in rounds]).T
    return {
        "samples": float(samples.mean()),
        "real": float(real.mean()),
        "real_sd": float(real.std(ddof=1)),
    }
