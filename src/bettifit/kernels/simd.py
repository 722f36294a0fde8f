"""A SIMD vector of float32 for Numba kernels. A value of this type is called *lanes*.

Numba's own vectoriser finishes each row of a pair loop one pair at a time, and gives up
silently when the loop changes. With lanes the loop says what is vectorised, and LLVM maps
that onto whatever the processor has (SSE, AVX2, AVX-512, NEON).

Arithmetic mixes lanes with plain numbers.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from bettifit._utils.arrays import Singles
from bettifit.kernels.jit import cgutils, inlined


def instruction(definition: Callable[..., Any]) -> Callable[..., Any]:
    """Make a function that kernels can call, from one that gives its signature and its code."""
    return cast(Callable[..., Any], intrinsic(definition))


def splat(builder: Any, value: Any, vector: Any) -> Any:
    """Return a vector of type `vector` with `value` in every lane."""
    lane = ir.IntType(32)
    single = builder.insert_element(vector(None), value, lane(0))
    return builder.shuffle_vector(single, single, ir.VectorType(lane, vector.count)(None))


def call(builder: Any, name: str, result: Any, *args: Any, fastmath: tuple[str, ...] = ()) -> Any:
    """Call one of LLVM's own functions."""
    shape = ir.FunctionType(result, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(builder.module, shape, name)
    return builder.call(function, args, fastmath=fastmath)


def vector_at(
    context: Any, builder: Any, kind: Any, array: Any, row: Any, column: Any, vector: Any
) -> Any:
    """Point to the vector that begins at `array[row, column]`. NUMBA_BOUNDSCHECK checks it."""
    place = (context, builder, kind, context.make_array(kind)(context, builder, array))
    if context.enable_boundscheck:
        last = builder.add(column, column.type(vector.count - 1))
        cgutils.get_item_pointer(*place, [row, last], boundscheck=True)
    return builder.bitcast(cgutils.get_item_pointer(*place, [row, column]), vector.as_pointer())


WIDTH = 16

VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(32), WIDTH)
TABLE = types.float32[:, ::1]
# 2^x on [-1/2, 1/2], highest power first, interpolated at the Chebyshev points.
_EXP2_POLYNOMIAL = (0.00966636852, 0.0559219758, 0.24022349, 0.693121045, 1)
# The leading bits of a float name a knot: there are 512 in each doubling, from 2^-30.
_FIRST_KNOT, _KNOT_SHIFT = int(np.float32(2**-30).view(np.int32)), 14


class _LanesType(types.Type):  # type: ignore[misc]
    pass


LANES = _LanesType("lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, VECTOR)


def as_vector(context: Any, builder: Any, value: Any, numba_type: Any) -> Any:
    """Return the LLVM vector for a value that is either lanes or one number."""
    if numba_type == LANES:
        return value
    return splat(builder, context.cast(builder, value, numba_type, types.float32), VECTOR)


def _elementwise(target: Any, emit: Callable[..., Any], arity: int) -> None:
    """Teach Numba to call `target` on lanes, by emitting `emit(builder, *vectors)`."""

    def result(*operands: Any) -> Any:
        numeric = all(kind == LANES or isinstance(kind, types.Number) for kind in operands)
        return LANES if numeric and LANES in operands else None

    typers = {1: lambda a: result(a), 2: lambda a, b: result(a, b)}
    type_callable(target)(lambda context: typers[arity])

    def lower(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        pairs = zip(operands, signature.args, strict=True)
        return emit(builder, *(as_vector(context, builder, *pair) for pair in pairs))

    mixed = [(LANES, types.Number), (types.Number, LANES)] if arity == 2 else []
    for operands in [(LANES,) * arity, *mixed]:
        lower_builtin(target, *operands)(lower)


def _llvm(name: str) -> Callable[..., Any]:
    return lambda builder, vector: call(builder, f"llvm.{name}.v{WIDTH}f32", VECTOR, vector)


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=("contract",))


for _targets, _name in [
    ((operator.add, operator.iadd), "fadd"),
    ((operator.sub, operator.isub), "fsub"),
    ((operator.mul,), "fmul"),
    ((operator.truediv,), "fdiv"),
]:
    for _target in _targets:
        _elementwise(_target, _arithmetic(_name), 2)
_elementwise(math.sqrt, _llvm("sqrt"), 1)
_elementwise(abs, _llvm("fabs"), 1)
_elementwise(round, _llvm("rint"), 1)
_elementwise(min, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b), 2)


@instruction
def broadcast(_: Any, value: Any) -> Any:
    """Return lanes that all hold one number."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return as_vector(context, builder, args[0], value)

    return LANES(value), emit


@instruction
def only_lane(_: Any, lane: Any) -> Any:
    """Return 1 in one lane, and 0 in the others."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.insert_element(VECTOR(None), ir.FloatType()(1), args[0])

    return LANES(types.intp), emit


@instruction
def where_below(_: Any, left: Any, right: Any, value: Any) -> Any:
    """Return `value` in the lanes where `left < right`, and 0 in the others."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *args[:2]), args[2], VECTOR(None))

    return LANES(LANES, LANES, LANES), emit


@instruction
def lanes_below(_: Any, left: Any, right: Any) -> Any:
    """Return a word with a bit set for each lane in which `left < right`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<", *args), ir.IntType(WIDTH))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(LANES, LANES), emit


@inlined
def any_below(left: Any, right: Any) -> bool:
    """Return whether `left < right` in any lane."""
    return bool(lanes_below(left, right))


@instruction
def first_lanes(_: Any, count: Any, value: Any, otherwise: Any) -> Any:
    """Return one number in the first `count` lanes, and another in the rest."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        counts = splat(builder, builder.trunc(args[0], _INTEGERS.element), _INTEGERS)
        inside = builder.icmp_signed("<", _INTEGERS(list(range(WIDTH))), counts)
        sides = zip(args[1:], (value, otherwise), strict=True)
        return builder.select(inside, *(as_vector(context, builder, *side) for side in sides))

    return LANES(types.intp, value, otherwise), emit


@instruction
def exp2_negative(_: Any, power: Any) -> Any:
    """Return 2 ** -power, for 0 <= power < 120, to a relative error under 4e-6."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        # Adding 1.5 * 2^23 rounds to a whole number, which then sits in the lowest bits.
        shifter = VECTOR(1.5 * 2**23)
        shifted = builder.fsub(shifter, args[0])
        fraction = builder.fsub(builder.fsub(shifter, shifted), args[0])
        value = VECTOR(_EXP2_POLYNOMIAL[0])
        for coefficient in _EXP2_POLYNOMIAL[1:]:
            value = _arithmetic("fmul")(builder, value, fraction)
            value = _arithmetic("fadd")(builder, value, VECTOR(coefficient))
        exponent = builder.shl(builder.bitcast(shifted, _INTEGERS), _INTEGERS(23))
        return builder.bitcast(builder.add(builder.bitcast(value, _INTEGERS), exponent), VECTOR)

    return LANES(LANES), emit


def _address(context: Any, builder: Any, args: Any) -> Any:
    return vector_at(context, builder, TABLE, args[0], args[1], args[2], VECTOR)


@instruction
def load(_: Any, table: Any, row: Any, column: Any) -> Any:
    """Return `table[row, column : column + WIDTH]`, with no check of bounds."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, args), align=4)

    return LANES(TABLE, types.intp, types.intp), emit


@instruction
def store(_: Any, table: Any, row: Any, column: Any, value: Any) -> Any:
    """Set `table[row, column : column + WIDTH]` to `value`, with no check of bounds."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[3], _address(context, builder, args), align=4)

    return types.void(TABLE, types.intp, types.intp, LANES), emit


@instruction
def accumulate(_: Any, table: Any, row: Any, column: Any, value: Any) -> Any:
    """Add `value` to `table[row, column : column + WIDTH]`, with no check of bounds."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, args)
        summed = _arithmetic("fadd")(builder, builder.load(address, align=4), args[3])
        builder.store(summed, address, align=4)

    return types.void(TABLE, types.intp, types.intp, LANES), emit


@instruction
def total(_: Any, value: Any) -> Any:
    """Return the sum of the lanes, added in one fixed order on every processor."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector, width = args[0], WIDTH
        while width := width // 2:
            picks = ir.VectorType(ir.IntType(32), width)
            low = builder.shuffle_vector(vector, vector, picks(list(range(width))))
            high = builder.shuffle_vector(vector, vector, picks(list(range(width, 2 * width))))
            vector = builder.fadd(low, high)
        return builder.extract_element(vector, ir.IntType(32)(0))

    return types.float32(LANES), emit


def knots_to(highest: float) -> Singles:
    """Return the values, up to just past `highest`, at which `interpolated` wants its samples."""
    last = int(np.float32(highest).view(np.int32)) + (2 << _KNOT_SHIFT)
    return np.arange(_FIRST_KNOT, last, 1 << _KNOT_SHIFT, dtype=np.int32).view(np.float32)


@instruction
def interpolated(_: Any, samples: Any, value: Any) -> Any:
    """Interpolate linearly between `samples` at the knots. Beyond them, return the last sample."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        table, lane_type = context.make_array(samples)(context, builder, args[0]), _INTEGERS.element
        knots = splat(builder, builder.trunc(table.nitems, lane_type), _INTEGERS)
        last = builder.shl(builder.sub(knots, _INTEGERS(1)), _INTEGERS(_KNOT_SHIFT))
        bits = builder.sub(builder.bitcast(args[1], _INTEGERS), _INTEGERS(_FIRST_KNOT))
        inside = builder.icmp_unsigned("<", bits, last)
        bits = builder.select(inside, bits, builder.sub(last, _INTEGERS(1)))
        below, ends = builder.lshr(bits, _INTEGERS(_KNOT_SHIFT)), [VECTOR(None), VECTOR(None)]
        for lane in map(lane_type, range(WIDTH)):
            address = builder.gep(table.data, [builder.extract_element(below, lane)])
            for side, end in enumerate(ends):
                sample = builder.load(builder.gep(address, [lane_type(side)]))
                ends[side] = builder.insert_element(end, sample, lane)
        past = builder.sitofp(builder.and_(bits, _INTEGERS((1 << _KNOT_SHIFT) - 1)), VECTOR)
        fraction = builder.fmul(past, VECTOR(2.0**-_KNOT_SHIFT))
        return builder.fadd(ends[0], builder.fmul(fraction, builder.fsub(ends[1], ends[0])))

    return LANES(types.float32[::1], LANES), emit
