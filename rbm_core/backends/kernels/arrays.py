"""The arrays that kernels take: zero-copy views of CPU tensors."""

from typing import Any

from numba import types
from numba.core.imputils import impl_ret_borrowed
from numba.np.arrayobj import populate_array
from numpy import float32
from numpy.typing import NDArray

from rbm_core.backends.kernels.compilation import Definition, intrinsic
from rbm_core.model.equations import Parameters

Floats = NDArray[float32]
Arrays = tuple[Floats, Floats, Floats]  # W, b and c


def views(model: Parameters) -> Arrays:
    return model.weights.numpy(), model.visible_bias.numpy(), model.hidden_bias.numpy()


@intrinsic
def flattened(_: Any, array: Any) -> Definition:
    """A flat view of an array. numba's own `reshape` would be a slow call into its runtime."""
    assert array.layout == "C"
    kind = array.copy(ndim=1)

    def code(context: Any, builder: Any, _: Any, given: Any) -> Any:
        whole = context.make_array(array)(context, builder, given[0])
        view, size = context.make_array(kind)(context, builder), whole.itemsize
        populate_array(view, whole.data, [whole.nitems], [size], size, whole.meminfo)
        return impl_ret_borrowed(context, builder, kind, view._getvalue())

    return kind(array), code


@intrinsic
def shaped(_: Any, flat: Any, rows: Any, columns: Any) -> Definition:
    """A view of the first rows × columns values. Its size is not checked, and it owns nothing."""
    assert flat.layout == "C"
    kind = flat.copy(ndim=2)

    def code(context: Any, builder: Any, _: Any, given: Any) -> Any:
        whole = context.make_array(flat)(context, builder, given[0])
        view, size = context.make_array(kind)(context, builder), whole.itemsize
        populate_array(view, whole.data, given[1:], [builder.mul(size, given[2]), size], size, None)
        return view._getvalue()

    return kind(flat, types.intp, types.intp), code
