"""Compiled CPU kernels. Unlike a gather and a matrix product, they do no work for empty neighbors.

Each output element is summed in one fixed order, so results depend on neither the batch nor the thread count.
"""

from typing import NamedTuple

import numba  # noqa: F401  # before its submodules: the reverse order can deadlock across threads
import numpy as np
from numba.np.unsafe.ndarray import to_fixed_tuple

from fgcore.network.backends.atomics import (
    add_atomically,
    exchange_atomically,
    load_atomically,
    yield_processor,
)
from fgcore.network.backends.llvm_intrinsics import (
    CACHE_LINE_BYTES,
    FLOAT_BYTES,
    LANES,
    PANEL_WIDTH,
    VECTOR_BYTES,
    add_row,
    copy_row,
    define_product_tile,
    load_int32,
    maximize_row,
    prefetch_range,
    rectify_row,
)
from fgcore.system.jit import compile_kernel

BLOCK_ROWS = 256  # output rows that are completed together, so that they stay in cache over all taps
_MAX_COLUMN_SPLIT_ROWS = 64  # above this, sharing all input rows costs more than reading all weights
_PANEL_BYTES = PANEL_WIDTH * FLOAT_BYTES
# Six rows of two vectors fit the registers of AVX2, AVX-512 and NEON. Fewer than four would be no faster.
_TALL, _SHORT = 6, 4
_multiply_tall_wide, _multiply_tall_narrow = define_product_tile(_TALL, 2), define_product_tile(_TALL, 1)
_multiply_short_wide = define_product_tile(_SHORT, 2)

# A work queue is an int64 array. Each of its counters has a cache line to itself.
_UNCLAIMED_COUNT, _FINISHED_COUNT, IS_OPEN, THREAD_COUNT, _CONVOLUTION = 0, 8, 16, 24, 25
# A yield can cost a whole time slice. A helper gives up its core readily; the caller only after about 0.2 ms.
_HELPER_SPINS_PER_YIELD, _CALLER_SPINS_PER_YIELD = 1 << 11, 1 << 19
# About 1 ms, which spans the preprocessing of the next shape. Sleeping and waking each need the GIL.
_HELPER_IDLE_SPINS = 1 << 17


class Convolution(NamedTuple):
    """One call of `convolve`, as byte addresses and sizes, which other threads can read without the GIL."""

    result: int
    features: int
    table: int  # 0 for a plain matrix product
    panels: int
    bias: int
    residual: int  # 0 for none
    has_relu: int
    input_row_count: int
    row_count: int
    tap_count: int
    channel_count: int
    column_count: int
    block_count: int  # the work items are `block_count` row ranges times `group_count` column ranges
    group_count: int


_FIELD_COUNT = len(Convolution._fields)


def make_work_queue(thread_count: int = 1) -> np.ndarray:
    """The state through which `convolve` shares its work with threads in `serve_work_queue`."""
    queue = np.zeros(_CONVOLUTION + _FIELD_COUNT, np.int64)
    queue[THREAD_COUNT] = thread_count
    return queue


def pack_panels(weight: np.ndarray) -> np.ndarray:
    """(R, O) to (panels, R, PANEL_WIDTH) float32, zero-padded, so that a tile reads contiguous memory."""
    row_count, column_count = weight.shape
    panel_count = -(-column_count // PANEL_WIDTH)
    if padding := -column_count % PANEL_WIDTH:
        weight = np.pad(weight, ((0, 0), (0, padding)))
    panels = allocate_aligned(panel_count * row_count, PANEL_WIDTH).reshape(
        panel_count, row_count, PANEL_WIDTH
    )
    panels[:] = weight.reshape(row_count, panel_count, PANEL_WIDTH).swapaxes(0, 1)
    return panels


@compile_kernel()
def allocate_aligned(row_count: int, column_count: int) -> np.ndarray:
    """An uninitialized float32 matrix that starts on a cache line."""
    size = row_count * column_count
    storage = np.empty(size + CACHE_LINE_BYTES // FLOAT_BYTES, np.float32)
    offset = -np.int64(storage.ctypes.data) % CACHE_LINE_BYTES // FLOAT_BYTES
    return storage[offset : offset + size].reshape(row_count, column_count)


@compile_kernel(inline="always")
def get_address(array: np.ndarray) -> int:
    """The byte address of a contiguous array, or 0 if it is empty."""
    return int(np.int64(array.ctypes.data)) * (array.size > 0)


@compile_kernel()
def convolve(
    features: np.ndarray,
    table: np.ndarray,
    panels: np.ndarray,
    bias: np.ndarray,
    has_relu: bool,
    residual: np.ndarray,
    queue: np.ndarray,
) -> np.ndarray:
    """Row r is `bias` plus features[table[r, t] - 1] @ weight[t·C : (t+1)·C] for each nonzero entry t.

    A `table` with no columns stands for each row's own features. ReLU follows if `has_relu`, and then
    `residual` is added unless it is empty. All arrays are contiguous; `len(bias)` is a multiple of LANES.
    """
    row_count = len(table) if table.shape[1] else len(features)
    result = allocate_aligned(row_count, len(bias))
    block_count, group_count = _split_work(row_count, len(panels), queue[THREAD_COUNT])
    convolution = Convolution(
        get_address(result),
        get_address(features),
        get_address(table),
        get_address(panels),
        get_address(bias),
        get_address(residual),
        int(has_relu),
        len(features),
        row_count,
        max(table.shape[1], 1),
        features.shape[1],
        len(bias),
        block_count,
        group_count,
    )
    for index in range(_FIELD_COUNT):
        queue[_CONVOLUTION + index] = convolution[index]
    exchange_atomically(_get_counter(queue, _FINISHED_COUNT), 0)
    exchange_atomically(_get_counter(queue, _UNCLAIMED_COUNT), block_count * group_count)
    _run_unclaimed_items(queue)
    spin_count = 0
    while load_atomically(_get_counter(queue, _FINISHED_COUNT)) < block_count * group_count:
        spin_count = _spin(spin_count, _CALLER_SPINS_PER_YIELD)
    return result


@compile_kernel()
def serve_work_queue(queue: np.ndarray) -> None:
    """Take work items of `convolve` calls until the queue stays closed. Spins, as a layer takes 10 µs."""
    spin_count = closed_spin_count = 0
    while closed_spin_count < _HELPER_IDLE_SPINS:
        closed_spin_count = 0 if load_atomically(_get_counter(queue, IS_OPEN)) else closed_spin_count + 1
        _run_unclaimed_items(queue)
        spin_count = _spin(spin_count, _HELPER_SPINS_PER_YIELD)


@compile_kernel(inline="always")
def _get_counter(queue: np.ndarray, index: int) -> np.int64:
    return np.int64(queue.ctypes.data) + index * queue.itemsize


@compile_kernel(inline="always")
def _spin(spin_count: int, spins_per_yield: int) -> int:
    if spin_count < spins_per_yield:
        return spin_count + 1
    yield_processor()  # the awaited thread may need this core
    return 0


@compile_kernel(inline="always")
def _split_work(row_count: int, panel_count: int, thread_count: int) -> tuple[int, int]:
    """How many row blocks and column groups. With few rows, threads split the columns, and so the weights."""
    group_count = (
        thread_count if row_count <= _MAX_COLUMN_SPLIT_ROWS and panel_count % thread_count == 0 else 1
    )
    threads_per_group = thread_count // group_count
    block_count = -(-row_count // (BLOCK_ROWS * threads_per_group)) * threads_per_group
    return min(block_count, row_count), group_count


@compile_kernel()
def _run_unclaimed_items(queue: np.ndarray) -> None:
    # `convolve` does not return while an item is claimed, so the fields are valid after a successful claim.
    unclaimed_count = _get_counter(queue, _UNCLAIMED_COUNT)
    while load_atomically(unclaimed_count) > 0:
        item = add_atomically(unclaimed_count, -1) - 1
        if item < 0:
            return
        fields: tuple[int, ...] = to_fixed_tuple(queue[_CONVOLUTION:], _FIELD_COUNT)  # type: ignore[call-arg]
        compute_item(Convolution(*fields), item)
        add_atomically(_get_counter(queue, _FINISHED_COUNT), 1)


@compile_kernel()
def compute_item(task: Convolution, item: int) -> None:
    """Compute one row block and column group of a convolution. A block has at most BLOCK_ROWS rows."""
    block, group = item // task.group_count, item % task.group_count
    first_row, end_row = (
        task.row_count * block // task.block_count,
        task.row_count * (block + 1) // task.block_count,
    )
    row_bytes, feature_bytes = task.column_count * FLOAT_BYTES, task.channel_count * FLOAT_BYTES
    group_bytes = -(-row_bytes // _PANEL_BYTES) // task.group_count * _PANEL_BYTES
    first_byte = group * group_bytes
    byte_count = min(group_bytes, row_bytes - first_byte)
    # Another core may have written the input, whose rows are ordered like the output's.
    prefetch_range(
        task.features + task.input_row_count * block // task.block_count * feature_bytes,
        task.features + task.input_row_count * (block + 1) // task.block_count * feature_bytes,
    )
    # Summing in the result would move its cache lines between the cores once for each tap.
    sums = allocate_aligned(end_row - first_row, byte_count // FLOAT_BYTES)
    sums_address = get_address(sums)
    for index in range(len(sums)):
        copy_row(sums_address + index * byte_count, task.bias + first_byte, byte_count)

    pairs = np.empty((2, BLOCK_ROWS + _TALL), np.int64)  # addresses of output rows, and of their input rows
    tap_bytes = task.channel_count * _PANEL_BYTES
    for tap in range(task.tap_count):
        pair_count = np.uintp(0)
        for row in range(first_row, end_row):
            entry = load_int32(task.table + 4 * (row * task.tap_count + tap)) if task.table else row + 1
            pairs[0, pair_count] = sums_address + (row - first_row) * byte_count
            pairs[1, pair_count] = task.features + (entry - 1) * feature_bytes
            pair_count += np.uintp(entry > 0)
        if pair_count:
            for offset in range(0, byte_count, _PANEL_BYTES):
                panel = (first_byte + offset) // _PANEL_BYTES
                weights = task.panels + (panel * task.tap_count + tap) * tap_bytes
                is_wide = offset + VECTOR_BYTES < byte_count
                _multiply_pairs(
                    pairs, int(np.int64(pair_count)), offset, weights, task.channel_count, is_wide
                )

    for row in range(first_row, end_row):
        offset = row * row_bytes + first_byte
        source = get_address(sums) + (row - first_row) * byte_count  # Numba frees `sums` after its last use
        if task.has_relu:
            rectify_row(task.result + offset, source, byte_count)
        else:
            copy_row(task.result + offset, source, byte_count)
        if task.residual:
            add_row(task.result + offset, task.residual + offset, byte_count)


@compile_kernel(inline="always")
def _multiply_pairs(
    pairs: np.ndarray, pair_count: int, offset: int, weights: int, channel_count: int, is_wide: bool
) -> None:
    for index in range(pair_count, pair_count + _TALL):  # repeats of the last pair fill the last tile
        pairs[0, index], pairs[1, index] = pairs[0, pair_count - 1], pairs[1, pair_count - 1]
    index = 0
    while index < pair_count:
        targets = np.int64(pairs.ctypes.data) + index * pairs.itemsize
        sources, remaining_count = targets + pairs.strides[0], pair_count - index
        if not is_wide:
            _multiply_tall_narrow(targets, sources, offset, weights, channel_count)
            index += _TALL
        elif remaining_count <= _SHORT or _TALL < remaining_count <= 2 * _SHORT:
            _multiply_short_wide(targets, sources, offset, weights, channel_count)
            index += _SHORT
        else:
            _multiply_tall_wide(targets, sources, offset, weights, channel_count)
            index += _TALL


@compile_kernel()
def scatter_rows(features: np.ndarray, indices: np.ndarray, result: np.ndarray, is_maximum: bool) -> None:
    """Combine each row of `features` into `result[indices[row]]`, by sum or by non-negative maximum."""
    column_count = features.shape[1]
    vectorized_count = column_count - column_count % LANES
    for row in range(len(features)):
        target_row = np.uintp(indices[row])
        target = np.int64(result.ctypes.data) + indices[row] * result.strides[0]
        source = np.int64(features.ctypes.data) + row * features.strides[0]
        if is_maximum:
            maximize_row(target, source, vectorized_count * FLOAT_BYTES)
        else:
            add_row(target, source, vectorized_count * FLOAT_BYTES)
        for column in range(vectorized_count, column_count):
            previous, value = result[target_row, column], features[row, column]
            result[target_row, column] = np.maximum(previous, value) if is_maximum else previous + value
