"""Sets of vertices as rows of 64-bit words, and the vector instructions that make them.

A *block* is 64 neighbouring entries of a row of keys; comparing one gives a word. Numba cannot
express that, so these few operations are written in LLVM's portable vector form, which becomes
AVX2, AVX-512 or NEON as the machine allows.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from bettifit.topology.compiling import inner

BLOCK = 64

# Whole numbers that order the edges. A matrix of them is symmetric, zero on the diagonal, and
# padded on the right to whole blocks with a key at which no edge enters.
Keys = NDArray[np.integer[Any]]
# Bit j of word w in row i says whether vertex 64 w + j is in set i.
BitRows = NDArray[np.int64]


def _instruction(definition: Callable[..., Any]) -> Callable[..., int]:
    return cast(Callable[..., int], intrinsic(definition))


@_instruction
def lowest_bit(_typing: Any, word: Any) -> Any:
    """The position of the lowest set bit."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.false_bit)

    return types.int64(types.int64), emit


@_instruction
def bit_count(_typing: Any, word: Any) -> Any:
    """The number of set bits."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.int64(types.int64), emit


@_instruction
def keys_below(_typing: Any, matrix: Any, row: Any, block: Any, bound: Any) -> Any:
    """A word that marks the keys less than `bound` in one block of a row."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        keys = builder.load(_block_pointer(context, builder, matrix, *args[:3]), align=1)
        below = _less(builder, matrix, keys, _broadcast(builder, args[3], keys.type))
        return builder.bitcast(below, ir.IntType(BLOCK))

    return types.int64(matrix, types.int64, types.int64, types.int64), emit


@_instruction
def strike_out(_typing: Any, pending: Any, matrix: Any, row: Any, block: Any, mark: Any) -> Any:
    """In one block, set `pending[0, j] = mark` wherever `matrix[row, j] <= pending[0, j]`.

    Returns the least key then left in that block of `pending`.
    """

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        target = _block_pointer(context, builder, pending, args[0], cgutils.intp_t(0), args[3])
        keys = builder.load(target, align=1)
        rivals = builder.load(_block_pointer(context, builder, matrix, *args[1:4]), align=1)
        marks = _broadcast(builder, args[4], keys.type)
        keys = builder.select(_less(builder, matrix, keys, rivals), keys, marks)
        builder.store(keys, target, align=1)

        sign = "s" if matrix.dtype.signed else "u"
        name = f"llvm.vector.reduce.{sign}min.v{BLOCK}i{matrix.dtype.bitwidth}"
        shape = ir.FunctionType(keys.type.element, [keys.type])
        least = builder.call(cgutils.get_or_insert_function(builder.module, shape, name), [keys])
        return context.cast(builder, least, matrix.dtype, types.int64)

    return types.int64(pending, matrix, types.int64, types.int64, types.int64), emit


def _block_pointer(context: Any, builder: Any, kind: Any, value: Any, row: Any, block: Any) -> Any:
    array = context.make_array(kind)(context, builder, value)
    first = builder.mul(block, block.type(BLOCK))
    if context.enable_boundscheck:
        last = builder.add(first, block.type(BLOCK - 1))
        cgutils.get_item_pointer(context, builder, kind, array, [row, last], boundscheck=True)
    pointer = cgutils.get_item_pointer(context, builder, kind, array, [row, first])
    vector = ir.VectorType(ir.IntType(kind.dtype.bitwidth), BLOCK)
    return builder.bitcast(pointer, vector.as_pointer())


def _broadcast(builder: Any, value: Any, vector: Any) -> Any:
    lane = ir.IntType(32)
    single = builder.insert_element(vector(None), builder.trunc(value, vector.element), lane(0))
    return builder.shuffle_vector(single, single, ir.VectorType(lane, vector.count)(None))


def _less(builder: Any, kind: Any, left: Any, right: Any) -> Any:
    compare = builder.icmp_signed if kind.dtype.signed else builder.icmp_unsigned
    return compare("<", left, right)


@inner
def vertices_before(vertex: int, block: int) -> int:
    """A word that marks the vertices of one block whose number is less than `vertex`."""
    count = vertex - BLOCK * block
    if count <= 0:
        return 0
    return -1 if count >= BLOCK else ~(-1 << count)


@inner
def add_vertex(sets: BitRows, row: int, vertex: int) -> None:
    sets[np.uint64(row), np.uint64(vertex >> 6)] |= 1 << (vertex & 63)


def padded(count: int) -> int:
    """The width of a key matrix for this many points."""
    return -(-count // BLOCK) * BLOCK
