"""What each point measures on the rows, as `rbm_core.measures.xi.row_means` does, in one call."""

from collections.abc import Sequence

import numpy as np
from numpy import float32, float64
from numpy.typing import NDArray
from torch import Tensor

from rbm_core.backends.kernels.arrays import Arrays, Floats, flattened, views
from rbm_core.backends.kernels.compilation import kernel, routine
from rbm_core.backends.kernels.products import ROWS_AT_ONCE, Workspace, affine, new_workspace
from rbm_core.backends.kernels.team import Member, run_as_team, team_size
from rbm_core.backends.kernels.units import activate, dot, sum_softplus
from rbm_core.measures.spacing import xi_repeats
from rbm_core.model.equations import Parameters
from rbm_core.model.random_numbers import Uniform

RANDOM, COMPLEMENT, MEAN_COMPLEMENT = range(3)
CODES = {"random": RANDOM, "complement": COMPLEMENT, "mean_complement": MEAN_COMPLEMENT}


def row_means(
    model: Parameters, x: Tensor, variants: Sequence[str], uniform: Uniform
) -> dict[str, float]:
    """As the torch function. `uniform` must repeat its blocks, since the variants share one."""
    draws = uniform([xi_repeats(len(x)) * len(x), len(model.hidden_bias)]).numpy()
    codes = np.array([CODES[variant] for variant in variants])
    totals = np.zeros((-(-len(x) // ROWS_AT_ONCE), 2 + len(codes)))
    size = min(len(totals), team_size(len(x) * model.weights.numel()))
    run_as_team(size, _measure, views(model), x.contiguous().numpy(), codes, draws, totals)
    return dict(zip(["log_reconstruction", "data", *variants], totals.sum(0).tolist(), strict=True))


@kernel
def _measure(
    model: Arrays,
    rows: Floats,
    codes: NDArray[np.int64],
    draws: Floats,
    totals: NDArray[float64],
    member: Member,
) -> None:
    """Each block of rows adds its share of the means to its own row of `totals`."""
    weights, visible_bias, _ = model
    space, visible = new_workspace(), np.empty((ROWS_AT_ONCE, len(weights)), float32)
    hidden = np.empty((2, ROWS_AT_ONCE, weights.shape[1]), float32)
    for block in range(member.number, len(totals), member.size):
        first, means = block * ROWS_AT_ONCE, totals[block]
        x = rows[first : first + ROWS_AT_ONCE]
        y, expected, h = visible[: len(x)], hidden[0][: len(x)], hidden[1][: len(x)]
        means[1] += _sum_free_energy(model, x, expected, space) / len(rows)
        activate(expected, float32(1))
        affine(expected, weights, True, visible_bias, y, space)
        means[0] += (dot(flattened(x), flattened(y)) - sum_softplus(y)) / len(rows)
        for start in range(first, len(draws), len(rows)):
            numbers = flattened(draws[start : start + len(x)])
            for place, code in enumerate(codes):
                _choose_hidden(code, flattened(expected), numbers, flattened(h))
                affine(h, weights, True, visible_bias, y, space)
                activate(y, float32(1))
                means[2 + place] += _sum_free_energy(model, y, h, space) / len(draws)


@routine
def _sum_free_energy(model: Arrays, x: Floats, inputs: Floats, space: Workspace) -> float64:
    """The sum of F over the rows `x`. Their hidden inputs are left in `inputs`."""
    affine(x, model[0], False, model[2], inputs, space)
    total = -sum_softplus(inputs)
    for i in range(len(x)):
        total -= dot(x[i], model[1])
    return total


@routine
def _choose_hidden(code: int, expected: Floats, numbers: Floats, h: Floats) -> None:
    for i in range(len(h)):
        state = float32(numbers[i] < expected[i]) if code == COMPLEMENT else expected[i]
        h[i] = numbers[i] if code == RANDOM else float32(1) - state
