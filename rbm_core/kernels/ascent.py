"""From a batch's gradient to new parameters: centring, the step itself, and the average."""

import numpy as np
from numpy import float32

from rbm_core.kernels.arrays import Arrays, Floats
from rbm_core.kernels.compilation import kernel
from rbm_core.kernels.elementwise import sigmoid

# Momentum shrinks an idle velocity into the denormals, which many CPUs handle slowly.
NEGLIGIBLE = float32(1e-30)


@kernel
def follow_means(hidden_inputs: Floats, offset: Floats, rate: float32) -> None:
    rows, units = hidden_inputs.shape
    for j in range(units):
        offset[j] *= float32(1) - rate
    for i in range(rows):
        for j in range(units):
            offset[j] += rate / float32(rows) * sigmoid(hidden_inputs[i, j])


@kernel
def decay_and_centre(
    gradient: Arrays, weights: Floats, decay: float32, visible_offset: Floats, hidden_offset: Floats
) -> None:
    """Subtract decay·W, and then do as `rbm_core.contrastive.centred`, in place."""
    by_weights, by_visible, by_hidden = gradient
    for i in range(len(by_visible)):
        offset, slope = visible_offset[i], by_visible[i]
        for j in range(len(by_hidden)):
            by_weights[i, j] -= (
                decay * weights[i, j] + offset * by_hidden[j] + slope * hidden_offset[j]
            )
    by_visible -= np.dot(by_weights, hidden_offset)
    by_hidden -= np.dot(visible_offset, by_weights)


@kernel
def ascend(
    model: Arrays,
    velocity: Arrays,
    total: Arrays,
    share: float32,
    rate: float32,
    momentum: float32,
    decay: float32,
) -> None:
    """`share` × `total` is the gradient. Decay leaves the biases alone."""
    _ascend(model[0].ravel(), velocity[0].ravel(), total[0].ravel(), share, rate, momentum, decay)
    _ascend(model[1], velocity[1], total[1], share, rate, momentum, float32(0))
    _ascend(model[2], velocity[2], total[2], share, rate, momentum, float32(0))


@kernel
def _ascend(
    parameter: Floats,
    velocity: Floats,
    total: Floats,
    share: float32,
    rate: float32,
    momentum: float32,
    decay: float32,
) -> None:
    for i in range(len(parameter)):
        speed = momentum * velocity[i] + rate * (share * total[i] - decay * parameter[i])
        speed = float32(0) if abs(speed) < NEGLIGIBLE else speed
        velocity[i] = speed
        parameter[i] += speed


@kernel
def average(mean: Arrays, model: Arrays, share: float32) -> None:
    _approach(mean[0].ravel(), model[0].ravel(), share)
    _approach(mean[1], model[1], share)
    _approach(mean[2], model[2], share)


@kernel
def _approach(mean: Floats, parameter: Floats, share: float32) -> None:
    for i in range(len(mean)):
        mean[i] += share * (parameter[i] - mean[i])
