"""Adam (Kingma and Ba), and the learning rate's schedules.

A trial ends when its ξ peaks, so no schedule may depend on the total length of training.
"""

import math

from rbm_core.model.equations import Parameters
from rbm_core.settings import ADAM_BETA2, ADAM_EPSILON, SCHEDULE_POWERS, Training
from rbm_core.training.state import State


def rate_factor(number: int, settings: Training) -> float:
    """What multiplies the learning rate in the update with this number, counted from 1.

    It holds the schedule, and Adam's correction for running means that start at 0.
    """
    progress = (number - 1) / settings.schedule_updates
    factor = math.pow(1 + progress, -SCHEDULE_POWERS[settings.schedule])
    if settings.optimizer == "adam":
        factor *= math.sqrt(1 - ADAM_BETA2**number) / (1 - settings.adam_beta1**number)
    return factor


def adam_direction(state: State, gradient: Parameters, settings: Training) -> Parameters:
    """Move Adam's running means on, and return mean / (√mean square + ε)."""
    directions = []
    for part, mean, square in zip(gradient, state.velocity, state.mean_square, strict=True):
        mean.lerp_(part, 1 - settings.adam_beta1)
        square.lerp_(part.square(), 1 - ADAM_BETA2)
        directions.append(mean / square.sqrt().add_(ADAM_EPSILON))
    return Parameters(*directions)
