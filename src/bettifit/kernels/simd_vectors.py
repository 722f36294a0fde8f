"""SIMD lanes of 2D or 3D vectors, so that one kernel serves the plane and space.

The number of axes is part of the type. It comes from the length of a tuple, so each kernel is
compiled apart for 2D and 3D, and neither pays for the other. Arithmetic acts on each axis, and
mixes vectors with lanes and plain numbers. In a table, the axes are consecutive rows.
"""

import operator
from collections.abc import Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from bettifit.kernels.jit import cgutils
from bettifit.kernels.simd import LANES, TABLE, VECTOR, as_vector, instruction, vector_at


class _VectorsType(types.Type):  # type: ignore[misc]
    def __init__(self, axes: int) -> None:
        self.axes = axes
        super().__init__(f"vectors({axes})")


@register_model(_VectorsType)
class _VectorsModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _VectorsType) -> None:
        super().__init__(manager, kind, ir.ArrayType(VECTOR, kind.axes))


def _on_lanes(context: Any, builder: Any, target: Any, *vectors: Any) -> Any:
    return context.get_function(target, LANES(*[LANES] * len(vectors)))(builder, vectors)


def _pack(builder: Any, vectors: Iterable[Any]) -> Any:
    return cgutils.pack_array(builder, list(vectors))


def _on_each_axis(target: Any, arity: int) -> None:
    """Teach Numba to call `target` on vectors, as it does on lanes."""

    def result(*operands: Any) -> Any:
        return next((kind for kind in operands if isinstance(kind, _VectorsType)), None)

    typers = {1: lambda a: result(a), 2: lambda a, b: result(a, b)}
    type_callable(target)(lambda context: typers[arity])

    def lower(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        sides = [
            cgutils.unpack_tuple(builder, value)
            if isinstance(kind, _VectorsType)
            else [as_vector(context, builder, value, kind)] * signature.return_type.axes
            for value, kind in zip(operands, signature.args, strict=True)
        ]
        by_axis = zip(*sides, strict=True)
        return _pack(builder, (_on_lanes(context, builder, target, *parts) for parts in by_axis))

    mixed = [(LANES, _VectorsType), (types.Number, _VectorsType)] if arity == 2 else []
    for operands in [(_VectorsType,) * arity, *mixed]:
        lower_builtin(target, *operands)(lower)


for _name in ("add", "iadd", "sub", "isub", "mul", "truediv"):
    _on_each_axis(getattr(operator, _name), 2)
_on_each_axis(abs, 1)
_on_each_axis(round, 1)


@instruction
def broadcast_vector(_: Any, vector: Any) -> Any:
    """Return the same vector, given as a tuple of numbers, in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        numbers = cgutils.unpack_tuple(builder, args[0])
        return _pack(builder, (as_vector(context, builder, x, vector.dtype) for x in numbers))

    return _VectorsType(len(vector))(vector), emit


@instruction
def zeros_like(_: Any, like: Any) -> Any:
    """Return the zero vector in every lane, with as many axes as `like`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return args[0].type(None)

    return like(like), emit


def _addresses(context: Any, builder: Any, args: Any) -> list[Any]:
    """Point to where each axis begins, for the arguments (table, row, column, vectors)."""
    table, first, column, vectors = args
    rows = (builder.add(first, first.type(axis)) for axis in range(vectors.type.count))
    return [vector_at(context, builder, TABLE, table, row, column, VECTOR) for row in rows]


@instruction
def load_vectors(_: Any, table: Any, row: Any, column: Any, like: Any) -> Any:
    """Return the vectors of WIDTH columns, unchecked, with as many axes as `like`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _pack(
            builder, (builder.load(a, align=4) for a in _addresses(context, builder, args))
        )

    return like(TABLE, types.intp, types.intp, like), emit


@instruction
def broadcast_column(_: Any, table: Any, row: Any, column: Any, like: Any) -> Any:
    """Return the vector of one column in every lane, unchecked, with as many axes as `like`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        single = VECTOR.element.as_pointer()
        addresses = _addresses(context, builder, args)
        numbers = (builder.load(builder.bitcast(address, single)) for address in addresses)
        return _pack(builder, (as_vector(context, builder, x, types.float32) for x in numbers))

    return like(TABLE, types.intp, types.intp, like), emit


@instruction
def accumulate_vectors(_: Any, table: Any, row: Any, column: Any, value: Any) -> Any:
    """Add `value` to the vectors of WIDTH columns, unchecked."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        for axis, address in enumerate(_addresses(context, builder, args)):
            terms = builder.load(address, align=4), builder.extract_value(args[3], axis)
            builder.store(_on_lanes(context, builder, operator.add, *terms), address, align=4)

    return types.void(TABLE, types.intp, types.intp, value), emit


@instruction
def dot(_: Any, left: Any, right: Any, start: Any) -> Any:
    """Return the scalar product in each lane, added to `start` unless that is None."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(*(cgutils.unpack_tuple(builder, side) for side in args[:2]), strict=True)
        terms = [_on_lanes(context, builder, operator.mul, *pair) for pair in pairs]
        total = args[2] if start == LANES else terms.pop()
        while terms:
            total = _on_lanes(context, builder, operator.add, terms.pop(), total)
        return total

    return LANES(left, left, start), emit


@instruction
def component(_: Any, vectors: Any, axis: Any) -> Any:
    """Return the vectors' components along one axis."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        chosen, *others = cgutils.unpack_tuple(builder, args[0])
        for index, other in enumerate(others, start=1):
            wanted = builder.icmp_signed("==", args[1], args[1].type(index))
            chosen = builder.select(wanted, other, chosen)
        return chosen

    return LANES(vectors, types.intp), emit
