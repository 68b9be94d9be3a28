"""Compiled CPU kernels for training. They use `prange`, which shares torch's OpenMP threads."""

import numpy as np
from numba import config, prange

from fgcore.network.backends.llvm_intrinsics import FLOAT_BYTES, LANES, PANEL_WIDTH, define_gradient_tile
from fgcore.network.backends.numba_kernels import (
    BLOCK_ROWS,
    Convolution,
    allocate_aligned,
    compute_item,
    get_address,
    pack_panels,
)
from fgcore.system.jit import compile_kernel

# OpenMP first, as torch uses. Trying TBB first warns where Open3D has loaded its older one.
config.THREADING_LAYER_PRIORITY = ["omp", "tbb", "workqueue"]  # type: ignore[attr-defined]

_CHUNK_PAIRS = 32  # rows whose features and gradients stay in the L1 cache together
_TILE_CHANNELS = 4
_accumulate_wide = define_gradient_tile(_TILE_CHANNELS, 2)
_accumulate_narrow = define_gradient_tile(_TILE_CHANNELS, 1)


def convolve_in_parallel(
    features: np.ndarray, table: np.ndarray, weight: np.ndarray, thread_count: int
) -> np.ndarray:
    """`numba_kernels.convolve` with a (taps·C, O) `weight` and no bias, on `thread_count` threads."""
    result, bias = allocate_aligned(len(table), weight.shape[1]), np.zeros(weight.shape[1], np.float32)
    _compute_blocks(result, features, table, pack_panels(weight), bias, thread_count)
    return result


@compile_kernel(parallel=True)
def _compute_blocks(
    result: np.ndarray,
    features: np.ndarray,
    table: np.ndarray,
    panels: np.ndarray,
    bias: np.ndarray,
    thread_count: int,
) -> None:
    block_count = -(-len(table) // (BLOCK_ROWS * thread_count)) * thread_count
    for block in prange(block_count):
        convolution = Convolution(
            get_address(result),
            get_address(features),
            get_address(table),
            get_address(panels),
            get_address(bias),
            0,
            0,
            len(features),
            len(table),
            max(table.shape[1], 1),
            features.shape[1],
            len(bias),
            block_count,
            1,
        )
        compute_item(convolution, int(np.int64(block)))


@compile_kernel(parallel=True)
def compute_weight_gradients(
    features: np.ndarray, table: np.ndarray, gradient: np.ndarray, thread_count: int
) -> np.ndarray:
    """(thread_count, taps, C, O) partial sums of the weight gradient, from the (M, O) `gradient`."""
    result = np.empty(
        (thread_count, max(table.shape[1], 1), features.shape[1], gradient.shape[1]), np.float32
    )
    for thread in prange(thread_count):
        first_row, end_row = len(table) * thread // thread_count, len(table) * (thread + 1) // thread_count
        _sum_weight_gradient(result[thread], features, table, gradient, first_row, end_row)
    return result


@compile_kernel()
def _sum_weight_gradient(
    result: np.ndarray,
    features: np.ndarray,
    table: np.ndarray,
    gradient: np.ndarray,
    first_row: int,
    end_row: int,
) -> None:
    result[:] = 0
    pairs = np.empty((BLOCK_ROWS, 2), np.int64)  # addresses of a gradient row and of its input row
    for block_start in range(first_row, end_row, BLOCK_ROWS):
        for tap in range(len(result)):
            pair_count = 0
            for row in range(block_start, min(block_start + BLOCK_ROWS, end_row)):
                entry = table[np.uintp(row), np.uintp(tap)] if table.shape[1] else row + 1
                pairs[np.uintp(pair_count), 0] = get_address(gradient) + row * gradient.strides[0]
                pairs[np.uintp(pair_count), 1] = get_address(features) + (entry - 1) * features.strides[0]
                pair_count += entry > 0
            for start in range(0, pair_count, _CHUNK_PAIRS):
                _accumulate_outer_products(result[tap], pairs[start : min(start + _CHUNK_PAIRS, pair_count)])


@compile_kernel(inline="always")
def _accumulate_outer_products(result: np.ndarray, pairs: np.ndarray) -> None:
    (channel_count, column_count), row_bytes = result.shape, result.strides[0]
    for column in range(0, column_count, PANEL_WIDTH):
        for channel in range(0, channel_count, _TILE_CHANNELS):
            channel_offset, column_offset = channel * FLOAT_BYTES, column * FLOAT_BYTES
            tile = get_address(result) + channel * row_bytes + column_offset
            if column + LANES < column_count:
                _accumulate_wide(
                    tile, row_bytes, get_address(pairs), len(pairs), channel_offset, column_offset
                )
            else:
                _accumulate_narrow(
                    tile, row_bytes, get_address(pairs), len(pairs), channel_offset, column_offset
                )
