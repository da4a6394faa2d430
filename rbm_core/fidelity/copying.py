"""Whether samples lie nearer to the rows that a model saw than other real rows do."""

import math

import numpy as np
from numpy.typing import NDArray

from rbm_core.fidelity.distances import Floats, binarised, hamming
from rbm_core.system.blocks import RowArray, row_blocks

NEAR_QUANTILE = 0.05  # a row is a near copy if it is nearer than all but this share of real rows
MOST_NOISE = 0.1  # in the share that is expected by chance
# Every seen row is searched, for as many rows as so many multiplications allow.
WORK, FEWEST_ROWS, MOST_ROWS = 2e10, 100, 1000


def copying_scores(
    samples: RowArray, real: RowArray, training: RowArray | None, random: np.random.Generator
) -> dict[str, dict[str, float]]:
    """The shares of exact and of near copies, among the samples and among real rows.

    Without `training`, copies of `real` are sought, and each of its rows is compared with the rest.
    """
    seen = real if training is None else training
    count = int(np.clip(WORK / seen.size, FEWEST_ROWS, MOST_ROWS))
    chosen = [random.permutation(len(rows))[:count] for rows in (samples, real)]
    x = binarised(np.concatenate([samples[chosen[0]], real[chosen[1]]]), random)
    drawn = len(chosen[0])
    itself = np.concatenate([np.full(drawn, -1), chosen[1]]) if training is None else None
    own, usual = np.split(_nearest(x, seen, random, itself), [drawn])
    unseen = None if training is None else _nearest(x[:drawn], real, random)
    apart = usual[usual > 0] if usual.any() else np.ones(1)
    near = float(np.quantile(apart, NEAR_QUANTILE, method="lower"))
    scores = {}
    for name, limit in {"exact_copies": 1.0, "near_copies": near}.items():
        share = float(np.mean(usual < limit))
        noise = math.sqrt(share * (1 - share) * (1 / len(own) + 1 / len(usual)))
        # The limit itself is unsure if it comes from few rows.
        noise += (name == "near_copies") / len(usual)
        scores[name] = {"samples": float(np.mean(own < limit)), "real": share, "real_sd": noise}
        if unseen is not None:
            # Where few rows are possible at all, a fair model meets seen and unseen ones alike.
            hits = int(np.sum((unseen < limit) & (own >= limit)))
            worth = len(seen) / len(real) / drawn
            scores[name]["by_chance"] = min(1.0, share + worth * hits)
            scores[name]["real_sd"] = math.hypot(noise, min(MOST_NOISE, worth * math.sqrt(hits)))
    return scores


def _nearest(
    x: Floats, pool: RowArray, random: np.random.Generator, itself: NDArray[np.int64] | None = None
) -> Floats:
    """Each row's distance to the nearest row of the pool, other than the one numbered `itself`."""
    nearest = np.full(len(x), np.inf, np.float32)
    for block in row_blocks(pool.shape, len(x)):
        distances = hamming(x, binarised(pool[block], random))
        if itself is not None:
            distances[itself[:, None] == np.arange(len(pool))[block]] = np.inf
        nearest = np.minimum(nearest, distances.min(1))
    return nearest
