"""Short vectors that stay in registers through a loop, which numba's own arrays never do.

They are LLVM's generic vectors, with no instruction set named: LLVM splits them over whatever
registers the machine has. Arrays must be C-contiguous, and places are flat and not checked.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, register_model

from rbm_core.backends.kernels.compilation import Definition, intrinsic

Lanes = Any  # inside a kernel, a value of type `_Lanes`


class _Lanes(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(_Lanes)
class _InRegisters(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))  # type: ignore[no-untyped-call]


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


@intrinsic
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
    """Load as many values as `like` has, from this flat place in the array."""
    lanes = _Lanes(array.dtype, like.count)

    def code(context: Any, builder: Any, _: Any, given: Any) -> Any:
        vector = context.get_value_type(lanes)
        return builder.load(_pointer(context, builder, array, given[0], given[1], vector), align=1)

    return lanes(array, types.intp, like), code


@intrinsic
def store(_: Any, array: Any, place: Any, lanes: Any) -> Definition:
    def code(context: Any, builder: Any, _: Any, given: Any) -> None:
        pointer = _pointer(context, builder, array, given[0], given[1], given[2].type)
        builder.store(given[2], pointer, align=1)

    return types.void(array, types.intp, lanes), code


@intrinsic
def store_beyond(_: Any, array: Any, place: Any, lanes: Any, spared: Any) -> Definition:
    """As `store`, but the first `spared` values of the array stay."""

    def code(context: Any, builder: Any, _: Any, given: Any) -> None:
        pointer = _pointer(context, builder, array, given[0], given[1], given[2].type)
        numbers = ir.VectorType(cgutils.int32_t, lanes.count)(list(range(lanes.count)))
        with builder.if_else(cgutils.is_null(builder, given[3])) as (whole, partly):
            with whole:
                builder.store(given[2], pointer, align=1)
            with partly:
                stays = builder.icmp_signed("<", numbers, _spread(builder, given[3], numbers.type))
                mixed = builder.select(stays, builder.load(pointer, align=1), given[2])
                builder.store(mixed, pointer, align=1)

    return types.void(array, types.intp, lanes, types.int32), code


@intrinsic
def multiply_add(_: Any, factor: Any, lanes: Any, total: Any) -> Definition:
    """factor × lanes + total, for one number as the factor."""

    def code(context: Any, builder: Any, _: Any, given: Any) -> Any:
        factors = _spread(builder, given[0], given[1].type)
        product = builder.fmul(factors, given[1], flags=["contract"])
        return builder.fadd(product, given[2], flags=["contract"])

    return total(lanes.dtype, lanes, total), code


@intrinsic
def plus(_: Any, lanes: Any, others: Any) -> Definition:
    return lanes(lanes, others), lambda context, builder, _, given: builder.fadd(*given)


@intrinsic
def times(_: Any, lanes: Any, others: Any) -> Definition:
    return lanes(lanes, others), lambda context, builder, _, given: builder.fmul(*given)


@intrinsic
def as_floats(_: Any, lanes: Any) -> Definition:
    """The lanes as float32. They may hold float32 already, or bytes."""
    floats = _Lanes(types.float32, lanes.count)
    assert lanes.dtype in (types.float32, types.uint8)
    return (
        floats(lanes),
        lambda context, builder, _, given: (
            given[0]
            if lanes == floats
            else builder.uitofp(given[0], context.get_value_type(floats))
        ),
    )


@intrinsic
def nonzero_bits(_: Any, lanes: Any) -> Definition:
    """A bit for each lane, the first one lowest."""

    def code(context: Any, builder: Any, _: Any, given: Any) -> Any:
        flags = builder.fcmp_unordered("!=", given[0], given[0].type(None))
        return builder.zext(builder.bitcast(flags, ir.IntType(lanes.count)), ir.IntType(64))

    return types.uint64(lanes), code


@intrinsic
def join(_: Any, first: Any, second: Any) -> Definition:
    both = _Lanes(first.dtype, 2 * first.count)
    return both(first, second), lambda context, builder, _, given: _shuffle(
        builder, given[0], given[1], list(range(both.count))
    )


@intrinsic
def interleave(_: Any, first: Any, second: Any) -> Definition:
    """a₀ b₀ a₁ b₁ and a₂ b₂ a₃ b₃, within each four lanes."""
    halves, count = types.UniTuple(first, 2), first.count

    def code(context: Any, builder: Any, _: Any, given: Any) -> Any:
        low = [four + place for four in range(0, count, 4) for place in (0, count, 1, count + 1)]
        parts = [
            _shuffle(builder, given[0], given[1], order)
            for order in (low, [place + 2 for place in low])
        ]
        return context.make_tuple(builder, halves, parts)

    return halves(first, second), code
