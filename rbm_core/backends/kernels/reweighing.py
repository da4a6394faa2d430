"""The change of each chain's log-weight from one model to the next, for AIS and the tracker."""

from numpy import float64
from numpy.typing import NDArray

from rbm_core.backends.kernels.arrays import Floats, flattened
from rbm_core.backends.kernels.compilation import summing_routine
from rbm_core.backends.kernels.elementwise import softplus
from rbm_core.backends.kernels.units import dot


@summing_routine
def reweigh(
    x: Floats,
    bias_change: Floats,
    share: float,
    before: Floats,
    after: Floats,
    log_weights: NDArray[float64],
) -> None:
    """Add F_before(x) − F_after(x), from the hidden inputs under each. It overwrites `before`.

    The visible bias moves by `share` of `bias_change`.
    """
    changes, inputs = flattened(before), flattened(after)
    for i in range(len(changes)):
        changes[i] = softplus(inputs[i]) - softplus(changes[i])
    for m in range(len(x)):
        total = share * dot(x[m], bias_change)
        for j in range(before.shape[1]):
            total += float64(before[m, j])
        log_weights[m] += total
