"""The baselines that any model has to beat: independent units, and guessing the largest class."""

import numpy as np
from numpy.typing import NDArray

from rbm_core.data.coding.encoding import fixed_binarisation
from rbm_core.data.dataset import Dataset
from rbm_core.data.layers import Layer, free_energies
from rbm_core.system.blocks import row_blocks


def independent_log_likelihood(data: Dataset, rows: str) -> float:
    """The mean log-likelihood of the "train" or "valid" rows under independent units, in nats.

    It is measured on the same binarised rows as a trial's score.
    """
    rates = _rates(data)
    means = fixed_binarisation(data.measured(rows).values).mean(0, dtype=np.float64)
    return float(means @ np.log(rates) + (1 - means) @ np.log1p(-rates))


def gain_stderr(data: Dataset, rows: str, model: Layer) -> float:
    """The standard error, over those rows, of a model's gain on independent units."""
    x, rates = fixed_binarisation(data.measured(rows).values), _rates(data)
    logits = np.log(rates) - np.log1p(-rates)
    # Both normalising constants are the same for every row, so neither affects the spread.
    gains = [-free_energies(model, x[block]) - x[block] @ logits for block in row_blocks(x.shape)]
    return float(np.concatenate(gains).std() / np.sqrt(len(x)))


def guessing_error(data: Dataset) -> float:
    """The validation error of always naming the class that has the most training rows."""
    largest = np.bincount(data.train.classes).argmax()
    return float((data.measured("valid").classes != largest).mean())


def _rates(data: Dataset) -> NDArray[np.float64]:
    """Each unit's mean in the training rows, with add-one smoothing."""
    ones = data.train.values.sum(0, dtype=np.float64)
    return np.asarray((ones + 1) / (len(data.train.values) + 2))
