"""A dense layer in float32, by fused multiply-adds in a fixed order.

IEEE 754 fixes the result of a fused multiply-add, and a CPU without the instruction computes the
same bits in software. Each output is summed over its inputs from first to last, so neither the
vector width nor the other lanes can change it.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.jit import inlined

TILE = 64  # lanes that go through all layers together; a tile is (value, TILE), flattened
ROWS = 6  # outputs that are summed at a time
_VECTOR = 16  # lanes


def packed(weights: Array, bias: Array) -> Array:
    """The layer as `dense` reads it: per block of ROWS outputs, the bias and then each input."""
    table = np.zeros((-(-len(weights) // ROWS) * ROWS, weights.shape[1] + 1), np.float32)
    table[: len(weights), 0], table[: len(weights), 1:] = bias, weights
    return table.reshape(-1, ROWS, table.shape[1]).transpose(0, 2, 1).ravel()


def _emit_sums(builder: Any, arrays: list[Any], first_lane: int, vectors: int) -> None:
    """ROWS by `vectors` running sums, which stay in registers."""
    block, x, live, out = arrays
    index, vector = ir.IntType(64), ir.VectorType(ir.FloatType(), _VECTOR)
    fma = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fma.v{_VECTOR}f32"
    )

    def address(array: Any, row: Any, stride: int, offset: int) -> Any:
        start = builder.gep(array.data, [builder.mul(row, index(stride))])
        return builder.gep(start, [index(offset)])

    def lanes(tile: Any, row: Any, v: int) -> Any:
        start = address(tile, row, TILE, first_lane + v * _VECTOR)
        return builder.bitcast(start, vector.as_pointer())

    def weight(column: Any, row: int) -> Any:
        value = builder.load(address(block, column, ROWS, row))
        single = builder.insert_element(vector(ir.Undefined), value, index(0))
        return builder.shuffle_vector(single, single, ir.VectorType(ir.IntType(32), _VECTOR)(None))

    cells = [(row, v) for row in range(ROWS) for v in range(vectors)]
    sums = {(row, v): cgutils.alloca_once_value(builder, weight(index(0), row)) for row, v in cells}
    with cgutils.for_range(builder, live.nitems) as loop:
        source = builder.load(builder.gep(live.data, [loop.index]))
        inputs = [builder.load(lanes(x, source, v), align=4) for v in range(vectors)]
        column = builder.add(source, index(1))
        for row, v in cells:
            terms = [weight(column, row), inputs[v], builder.load(sums[row, v])]
            builder.store(builder.call(fma, terms), sums[row, v])
    for row, v in cells:
        # Adding 0 turns -0 into 0: the sign of a zero is all that a skipped input could change.
        total = builder.fadd(builder.load(sums[row, v]), vector(None))
        builder.store(total, lanes(out, index(row), v), align=4)


@intrinsic  # type: ignore[untyped-decorator]
def _sum_block(typing_context: Any, block: Any, x: Any, live: Any, out: Any, lanes: Any) -> Any:
    """The first ROWS rows of the tile `out`, from the rows `live` of the tile `x`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pairs = zip(signature.args[:4], arguments, strict=False)
        arrays = [context.make_array(kind)(context, builder, value) for kind, value in pairs]
        has_room = "+avx512f" in context.codegen().magic_tuple()[2]  # 32 registers of 16 lanes
        vectors, count = TILE // _VECTOR if has_room else 1, arguments[4]
        with builder.if_else(builder.icmp_signed("<=", count, count.type(_VECTOR))) as (few, many):
            with few:
                _emit_sums(builder, arrays, 0, 1)
            with many:
                for first_lane in range(0, TILE, vectors * _VECTOR):
                    _emit_sums(builder, arrays, first_lane, vectors)

    return numba.void(block, x, live, out, numba.int64), emit


@inlined
def dense(
    weights: Array, inputs: int, outputs: int, x: Array, lanes: int, live: Array, out: Array
) -> None:
    """The tile `out` from the tile `x`, for finite `packed` weights. `live` is scratch space."""
    count = 0
    for source in range(inputs):  # after a ReLU, many inputs are 0 in every lane
        row, used = x[source * TILE :], False
        for lane in range(lanes):
            used |= row[lane] != 0
        live[count] = source
        count += used
    for first in range(0, outputs, ROWS):
        _sum_block(weights[first * (inputs + 1) :], x, live[:count], out[first * TILE :], lanes)
