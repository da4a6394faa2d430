"""Adam, the rate's schedules and the penalties on the CPU, as `rbm_core.training` has them.

The kernels hold a gradient as a sum over the batch. `share` is the factor that makes it a mean.
"""

import numpy as np
from numpy import float32

from rbm_core.backends.kernels.arrays import Floats
from rbm_core.backends.kernels.compilation import routine
from rbm_core.backends.kernels.step import Adam

# A running mean that gets no gradient would shrink to denormal numbers, which many CPUs handle
# slowly. So it is set to 0 once it is below this.
NEGLIGIBLE = float32(1e-30)
NEGLIGIBLE_ROOT = float32(1e-15)  # the same, for a value that is about to be squared


@routine
def rate_factor(number: int, power: float, schedule_updates: int, adam: Adam) -> float32:
    """As `rbm_core.training.optimizers.rate_factor`."""
    factor = (1 + (number - 1) / schedule_updates) ** -power
    if adam.is_used:
        factor *= np.sqrt(1 - adam.beta2 ** float(number)) / (1 - adam.beta1 ** float(number))
    return float32(factor)


@routine
def penalise(gradient: Floats, weights: Floats, decay: float32, l1: float32) -> None:
    """Subtract decay·W + l1·sign(W)."""
    for i in range(len(gradient)):
        sign = float32(weights[i] > 0) - float32(weights[i] < 0)
        gradient[i] -= decay * weights[i] + l1 * sign


@routine
def adam_direction(
    gradient: Floats, means: Floats, squares: Floats, share: float32, adam: Adam
) -> None:
    """Move the running means on, and replace the gradient by Adam's direction, on its own scale."""
    mean_rate, square_rate = float32(1 - adam.beta1), float32(1 - adam.beta2)
    zero = float32(0)
    for i in range(len(gradient)):
        slope = share * gradient[i]
        slope = zero if abs(slope) < NEGLIGIBLE_ROOT else slope
        mean = means[i] + mean_rate * (slope - means[i])
        square = squares[i] + square_rate * (slope * slope - squares[i])
        means[i] = mean = zero if abs(mean) < NEGLIGIBLE else mean
        squares[i] = square = zero if square < NEGLIGIBLE else square
        gradient[i] = mean / (share * (np.sqrt(square) + adam.epsilon))
