"""The inner loops of the compiled kernels, as vector instructions on byte addresses of float32 data.

Numba's loops keep their sums in memory, and reach a fraction of this speed. Numba's cache does not see edits
to this file: delete the `*.nbi` files in `__pycache__` after one.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 16 if binding.get_host_cpu_features().get("avx512f") else 8
FLOAT_BYTES, CACHE_LINE_BYTES = 4, 64
VECTOR_BYTES = LANES * FLOAT_BYTES
PANEL_WIDTH = 2 * LANES  # output channels that one tile computes

_FLOAT, _INT32, _INT64 = ir.FloatType(), ir.IntType(32), ir.IntType(64)
_VECTOR = ir.VectorType(_FLOAT, LANES)


def define_intrinsic(argument_count: int, emit: Callable[..., Any], returns_integer: bool = False) -> Any:
    """A Numba intrinsic on int64 arguments, whose code is `emit(builder, *arguments)`."""
    signature = (types.int64 if returns_integer else types.none)(*[types.int64] * argument_count)

    def generate_code(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return emit(builder, *arguments)

    typed = signature, generate_code
    # Numba reads the number of arguments from the typing function's signature.
    return intrinsic(
        {
            0: lambda context: typed,
            1: lambda context, a: typed,
            2: lambda context, a, b: typed,
            3: lambda context, a, b, c: typed,
            5: lambda context, a, b, c, d, e: typed,
            6: lambda context, a, b, c, d, e, f: typed,
        }[argument_count]
    )


def get_pointer(builder: Any, address: Any, element_type: Any, index: Any = 0) -> Any:
    """Pointer to element `index` of the array of `element_type` at the integer `address`."""
    pointer = builder.inttoptr(address, element_type.as_pointer())
    return builder.gep(pointer, [_INT64(index) if isinstance(index, int) else index])


def _define_row_update(combine: Callable[[Any, Any, Any], Any]) -> Any:
    """An intrinsic `(target, source, byte_count)` that sets each target vector to `combine` of the two."""

    def emit(builder: Any, target: Any, source: Any, byte_count: Any) -> None:
        with cgutils.for_range(builder, builder.udiv(byte_count, _INT64(VECTOR_BYTES))) as loop:
            pointers = [get_pointer(builder, address, _VECTOR, loop.index) for address in (target, source)]
            vectors = [builder.load(pointer, align=FLOAT_BYTES) for pointer in pointers]
            builder.store(combine(builder, *vectors), pointers[0], align=FLOAT_BYTES)
            loop_body = builder.basic_block
        _disable_unrolling(loop_body)

    return define_intrinsic(3, emit)


def _emit_relu(builder: Any, _: Any, source: Any) -> Any:
    # (x + |x|) / 2 is exact and keeps NaN. A comparison compiles to a masked store, 12 cycles on AMD cores.
    function_type = ir.FunctionType(_VECTOR, [_VECTOR])
    absolute = cgutils.get_or_insert_function(builder.module, function_type, f"llvm.fabs.v{LANES}f32")
    return builder.fmul(builder.fadd(source, builder.call(absolute, [source])), ir.Constant(_VECTOR, 0.5))


def _emit_maximum(builder: Any, *vectors: Any) -> Any:
    # As unsigned integers, non-negative floats keep their order and NaN is above all of them.
    first, second = (builder.bitcast(vector, ir.VectorType(_INT32, LANES)) for vector in vectors)
    return builder.bitcast(builder.select(builder.icmp_unsigned(">", first, second), first, second), _VECTOR)


def _emit_prefetch(builder: Any, start: Any, end: Any) -> None:
    with cgutils.for_range_slice(builder, start, end, _INT64(CACHE_LINE_BYTES), _INT64) as (address, _):
        pointer = get_pointer(builder, address, _FLOAT)
        function_type = ir.FunctionType(ir.VoidType(), [pointer.type, _INT32, _INT32, _INT32])
        prefetch = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        builder.call(prefetch, [pointer, _INT32(0), _INT32(2), _INT32(1)])  # read, into L2, data


prefetch_range = define_intrinsic(2, _emit_prefetch)
copy_row = _define_row_update(lambda builder, target, source: source)
add_row = _define_row_update(lambda builder, target, source: builder.fadd(target, source))
rectify_row = _define_row_update(_emit_relu)
maximize_row = _define_row_update(_emit_maximum)
load_int32 = define_intrinsic(
    1,
    lambda builder, address: builder.sext(builder.load(get_pointer(builder, address, _INT32)), _INT64),
    True,
)


def _emit_accumulation(
    builder: Any,
    outputs: list[list[Any]],
    iteration_count: Any,
    get_operands: Callable[[Any], tuple[list[Any], list[Any]]],
) -> None:
    """In each iteration, add scalar r times vector v of `get_operands` to `outputs[r][v]`, all pointers."""
    function_type = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
    multiply_add = cgutils.get_or_insert_function(builder.module, function_type, f"llvm.fmuladd.v{LANES}f32")
    broadcast_mask = ir.Constant(ir.VectorType(_INT32, LANES), None)
    accumulators = [
        [cgutils.alloca_once_value(builder, builder.load(pointer, align=FLOAT_BYTES)) for pointer in row]
        for row in outputs
    ]
    with cgutils.for_range(builder, iteration_count) as loop:
        scalar_pointers, vector_pointers = get_operands(loop.index)
        vectors = [builder.load(pointer, align=FLOAT_BYTES) for pointer in vector_pointers]
        for pointer, row in zip(scalar_pointers, accumulators, strict=True):
            scalar = builder.insert_element(_VECTOR(ir.Undefined), builder.load(pointer), _INT32(0))
            broadcast = builder.shuffle_vector(scalar, scalar, broadcast_mask)
            for accumulator, vector in zip(row, vectors, strict=True):
                total = builder.call(multiply_add, [broadcast, vector, builder.load(accumulator)])
                builder.store(total, accumulator)
        loop_body = builder.basic_block
    _disable_unrolling(loop_body)
    for pointers, row in zip(outputs, accumulators, strict=True):
        for pointer, accumulator in zip(pointers, row, strict=True):
            builder.store(builder.load(accumulator), pointer, align=FLOAT_BYTES)


def _disable_unrolling(loop_body: Any) -> None:
    """An unrolled tile runs out of registers, and a spilled accumulator halves its speed."""
    module = loop_body.module
    hint = module.add_metadata(["llvm.loop.unroll.disable"])
    loop_id = ir.MDValue(module, [], name=str(len(module.metadata)))
    loop_id.operands = loop_id, hint  # LLVM identifies a loop's metadata by this self-reference
    loop_body.terminator.set_metadata("llvm.loop", loop_id)


def _load_address(builder: Any, addresses: Any, index: Any, offset: Any) -> Any:
    return builder.add(builder.load(get_pointer(builder, addresses, _INT64, index)), offset)


def _get_vector_pointers(builder: Any, address: Any, count: int) -> list[Any]:
    return [get_pointer(builder, address, _VECTOR, index) for index in range(count)]


def define_product_tile(row_count: int, vector_count: int) -> Any:
    """An intrinsic `(targets, sources, column_offset, weights, channel_count)`.

    `targets` and `sources` are addresses of lists of `row_count` row addresses. Each source row is multiplied
    by the (channel_count, PANEL_WIDTH) matrix at `weights`, and `vector_count` vectors of the product are
    added to its target row from byte `column_offset` on. A pair that is listed twice is added once.
    """

    def emit(builder: Any, targets: Any, sources: Any, offset: Any, weights: Any, channel_count: Any) -> None:
        source_rows = [_load_address(builder, sources, row, _INT64(0)) for row in range(row_count)]
        target_rows = [_load_address(builder, targets, row, offset) for row in range(row_count)]

        def get_operands(channel: Any) -> tuple[list[Any], list[Any]]:
            first_vector = builder.mul(channel, _INT64(PANEL_WIDTH // LANES))
            weight_row = get_pointer(builder, weights, _VECTOR, first_vector)
            scalars = [get_pointer(builder, row, _FLOAT, channel) for row in source_rows]
            return scalars, [builder.gep(weight_row, [_INT64(index)]) for index in range(vector_count)]

        outputs = [_get_vector_pointers(builder, row, vector_count) for row in target_rows]
        _emit_accumulation(builder, outputs, channel_count, get_operands)

    return define_intrinsic(5, emit)


def define_gradient_tile(channel_count: int, vector_count: int) -> Any:
    """An intrinsic `(result, row_bytes, pairs, pair_count, channel_offset, column_offset)`.

    `pairs` is the address of a (pair_count, 2) list of addresses of a gradient row and a feature row. The sum
    of their outer products, over `channel_count` features from byte `channel_offset` on and `vector_count`
    gradient vectors from byte `column_offset` on, is added to the rows at `result`, `row_bytes` apart.
    """

    def emit(
        builder: Any,
        result: Any,
        row_bytes: Any,
        pairs: Any,
        count: Any,
        channel_offset: Any,
        column_offset: Any,
    ) -> None:
        def get_operands(pair: Any) -> tuple[list[Any], list[Any]]:
            index = builder.mul(pair, _INT64(2))
            gradient_row = _load_address(builder, pairs, index, column_offset)
            feature_row = _load_address(builder, pairs, builder.add(index, _INT64(1)), channel_offset)
            scalars = [get_pointer(builder, feature_row, _FLOAT, channel) for channel in range(channel_count)]
            return scalars, _get_vector_pointers(builder, gradient_row, vector_count)

        rows = [builder.add(result, builder.mul(row_bytes, _INT64(row))) for row in range(channel_count)]
        outputs = [_get_vector_pointers(builder, row, vector_count) for row in rows]
        _emit_accumulation(builder, outputs, count, get_operands)

    return define_intrinsic(6, emit)
