"""Pieces of LLVM code that every vector instruction of ours is built from."""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic


def instruction(definition: Callable[..., Any]) -> Callable[..., Any]:
    """Make a function that kernels can call, from one that gives its signature and its code."""
    return cast(Callable[..., Any], intrinsic(definition))


def splat(builder: Any, value: Any, vector: Any) -> Any:
    """A vector of type `vector` with `value` in every lane."""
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
    """A pointer to the vector that begins at `array[row, column]`. NUMBA_BOUNDSCHECK checks it."""
    place = (context, builder, kind, context.make_array(kind)(context, builder, array))
    if context.enable_boundscheck:
        last = builder.add(column, column.type(vector.count - 1))
        cgutils.get_item_pointer(*place, [row, last], boundscheck=True)
    return builder.bitcast(cgutils.get_item_pointer(*place, [row, column]), vector.as_pointer())
