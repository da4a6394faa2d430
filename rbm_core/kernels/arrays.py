"""The arrays that kernels take: zero-copy views of CPU tensors."""

from numpy import float32
from numpy.typing import NDArray

from rbm_core.model import Parameters

Floats = NDArray[float32]
Arrays = tuple[Floats, Floats, Floats]  # W, b and c


def views(model: Parameters) -> Arrays:
    return model.weights.numpy(), model.visible_bias.numpy(), model.hidden_bias.numpy()
