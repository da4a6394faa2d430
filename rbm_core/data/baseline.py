"""The baseline that any model has to beat: independent units, at the training rows' rates."""

import numpy as np

from rbm_core.data.coding.encoding import fixed_binarisation
from rbm_core.data.dataset import Dataset


def independent_log_likelihood(data: Dataset, rows: str) -> float:
    """The baseline's mean log-likelihood of the "train" or "valid" rows, in nats.

    It is measured on the same binarised rows as a trial's score, with add-one smoothing.
    """
    rates = (data.train.values.sum(0, dtype=np.float64) + 1) / (len(data.train.values) + 2)
    means = fixed_binarisation(data.measured(rows).values).mean(0, dtype=np.float64)
    return float(means @ np.log(rates) + (1 - means) @ np.log1p(-rates))
