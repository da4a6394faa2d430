"""What any model has to beat: units that are independent, at the training rows' rates."""

import numpy as np

from rbm_core.data.coding.encoding import fixed_binarisation
from rbm_core.data.dataset import Dataset


def independent_log_likelihood(data: Dataset, rows: str) -> float:
    """On the same binary rows as a trial's score."""
    rates = (data.train.values.sum(0, dtype=np.float64) + 1) / (len(data.train.values) + 2)
    means = fixed_binarisation(data.measured(rows).values).mean(0, dtype=np.float64)
    return float(means @ np.log(rates) + (1 - means) @ np.log1p(-rates))
