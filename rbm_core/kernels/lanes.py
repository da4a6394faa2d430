"""Short vectors that stay in registers through a loop, which numba's own arrays never do.

They are LLVM's generic vectors, with no instruction set named: LLVM splits them over whatever
registers the machine has. Arrays must be C-contiguous, and places are flat and not checked.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

Lanes = Any  # inside a kernel, a value of type `_Lanes`
Definition = tuple[Any, Callable[..., Any]]  # a signature, and what writes its code


class _Lanes(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(_Lanes)
class _InRegisters(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def _pointer(context: Any, builder: Any, kind: Any, array: Any, place: Any, vector: Any) -> Any:
    assert kind.layout == "C"
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [place]), vector.as_pointer())


def _shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order)
    return builder.shuffle_vector(first, second, mask)


def _spread(builder: Any, value: Any, vector: Any) -> Any:
    first = builder.insert_element(vector(ir.Undefined), value, cgutils.int32_t(0))
    return _shuffle(builder, first, first, [0] * vector.count)


@intrinsic(prefer_literal=True)
def filled(_: Any, value: Any, count: Any) -> Definition:
    """`count` copies of `value`. The count must be a constant."""
    lanes = _Lanes(value, count.literal_value)
    return lanes(value, count), lambda context, builder, _, given: _spread(
        builder, given[0], context.get_value_type(lanes)
    )


@intrinsic
def width(_: Any, lanes: Any) -> Definition:
    return types.intp(lanes), lambda *_: cgutils.intp_t(lanes.count)


@intrinsic
def load(_: Any, array: Any, place: Any, like: Any) -> Definition:
    def code(context: Any, builder: Any, _: Any, given: Any) -> Any:
        pointer = _pointer(context, builder, array, given[0], given[1], given[2].type)
        return builder.load(pointer, align=1)

    return _Lanes(array.dtype, like.count)(array, types.intp, like), code


@intrinsic
def store(_: Any, array: Any, place: Any, lanes: Any) -> Definition:
    def code(context: Any, builder: Any, _: Any, given: Any) -> None:
        pointer = _pointer(context, builder, array, given[0], given[1], given[2].type)
        builder.store(given[2], pointer, align=1)

    return types.void(array, types.intp, lanes), code


@intrinsic
def multiply_add(_: Any, factor: Any, lanes: Any, total: Any) -> Definition:
    """factor × lanes + total, for one number as the factor."""

    def code(context: Any, builder: Any, _: Any, given: Any) -> Any:
        factors = _spread(builder, given[0], given[1].type)
        product = builder.fmul(factors, given[1], flags=["contract"])
        return builder.fadd(product, given[2], flags=["contract"])

    return total(lanes.dtype, lanes, total), code


@intrinsic
def times(_: Any, lanes: Any, others: Any) -> Definition:
    return lanes(lanes, others), lambda context, builder, _, given: builder.fmul(*given)


@intrinsic
def interleave(_: Any, first: Any, second: Any) -> Definition:
    """a₀ b₀ a₁ b₁ …, as its two halves."""
    halves, count = types.UniTuple(first, 2), first.count

    def code(context: Any, builder: Any, _: Any, given: Any) -> Any:
        order = [place + offset for place in range(count) for offset in (0, count)]
        parts = [_shuffle(builder, *given, part) for part in (order[:count], order[count:])]
        return context.make_tuple(builder, halves, parts)

    return halves(first, second), code
