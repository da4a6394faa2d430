"""How often to measure, and how hard the tracker works, so that watching costs little.

Costs are counted in training rows: what it takes to train on one row once. They were measured on
the CPU kernels with CD-1, and only shapes enter, so the same data gives the same points anywhere.
"""

import math

from rbm_core.data.dataset import Dataset
from rbm_core.settings import Training

CHAINS, FEWEST_STEPS = 64, 20  # of the tracker's AIS
FRESH_PARTICLES = 128  # of its floor
# A small set is repeated to give the paper's ξ about this many draws of y: same mean, less noise.
XI_DRAWS = 250

WATCHING_SHARE = 0.25  # of the training between two points, for all but the tracker's extra steps
TRACKER_SHARE = 0.2  # for those steps
MEASURING_SHARE = 0.15  # the most for measuring rows
CHAIN_STEP_COST = 0.6
FEWEST_STEPS_COST = 1536  # with the search for modes
# Without labels, all rests on the likelihood, and a narrow set's gain is only some nats. So points
# lie at least so many rows × units apart, which gives the tracker the steps that it needs.
LEAST_CELLS_WITHOUT_LABELS = 10_000_000
MEASURED_ROW_COST = 1.7
# From so many units, matrix products take most of the time. Measuring needs dense ones, and
# training only sparse ones, so a measured row then costs more.
WIDE_UNITS, WIDE_ROW_COST = 512, 2.7
# The error of the features is measured on so many rows at most, which bounds its cost.
FITTED_ROWS, JUDGED_ROWS = 10_000, 2000
FITTED_ROW_COST = 0.4
COMPARISON_COST = 0.6  # of a judged row with a fitted one, in a layer of one visible unit
# A tiny set trains faster than any point can be measured. Its points are kept close regardless.
WIDEST_SPACING = 50


def xi_repeats(measured_rows: int) -> int:
    """How many times each measured row is used for the paper's ξ."""
    return max(1, XI_DRAWS // measured_rows)


def automatic_spacing(data: Dataset, rows: str, with_features: bool = False) -> int:
    """The fewest epochs between points at which watching keeps to its share.

    Features can peak within a few epochs, so watching them may take as long as the training.
    """
    training, units = data.train.values.shape
    measured = len(data.measured(rows).values)
    row_cost = MEASURED_ROW_COST if units < WIDE_UNITS else WIDE_ROW_COST
    cost = row_cost * measured * xi_repeats(measured)
    cost += FRESH_PARTICLES + 80_000 / units  # the floor, and the calls from Python
    if data.train.labels is not None:
        cost += 0.6 * (training + measured) + 200 * measured / units  # the Bhattacharyya term
    if with_features:
        fitted, judged = min(training, FITTED_ROWS), min(measured, JUDGED_ROWS)
        cost += fitted * (FITTED_ROW_COST + COMPARISON_COST * judged / units)
        return min(WIDEST_SPACING, math.ceil((cost + FEWEST_STEPS_COST) / training))
    between = max((cost + FEWEST_STEPS_COST) / WATCHING_SHARE, cost / MEASURING_SHARE)
    if data.train.labels is None:
        between = max(between, LEAST_CELLS_WITHOUT_LABELS / units)
    return min(WIDEST_SPACING, math.ceil(between / training))


def tracker_steps(rows_between_points: int, training: Training) -> int:
    """The steps of AIS that the tracker may take at a point of the curve, on average."""
    steps = training.gibbs_steps + 2 * (training.sampler == "ptt")  # a trade costs about two
    chains = training.chain_count * (training.temperatures if training.sampler == "pt" else 1)
    row_cost = 1 + CHAIN_STEP_COST * (steps * chains / training.batch_size - 1)
    affordable = TRACKER_SHARE * rows_between_points * row_cost / (CHAIN_STEP_COST * CHAINS)
    return FEWEST_STEPS + round(affordable)
