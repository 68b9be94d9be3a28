"""Sparse products and maxima on tensors, each with its backward pass."""

from collections.abc import Callable, Iterator
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fgcore.network.backends import training_kernels
from fgcore.network.backends.llvm_intrinsics import LANES

_GPU_CHUNK_ROWS = 131_072
_GATHERED_CPU_CHUNK_ROWS = 512  # keeps the gathered neighbors in cache
_PLAIN_CPU_CHUNK_ROWS = 2048


def multiply_gathered(features: Tensor, neighbors: Tensor | None, weight: Tensor) -> Tensor:
    """(M, C) by (taps·C, O) to (M, O), in the dtype of `features`.

    `neighbors` is a level's (M, 27) table, or None for a plain matrix product.
    """
    is_aligned = features.shape[1] % LANES == weight.shape[1] % LANES == 0
    if features.is_cpu and features.dtype is torch.float32 and is_aligned:
        table = torch.empty(len(features), 0, dtype=torch.int32) if neighbors is None else neighbors
        return NumbaSparseConv.apply(features, table, weight)
    if neighbors is not None or _needs_fixed_shapes(features):
        return GatherMatmul.apply(features, neighbors, weight)
    return features @ weight.to(features.dtype)


def _needs_fixed_shapes(features: Tensor) -> bool:
    # oneDNN compiles a bfloat16 kernel for each new matrix shape, which costs twenty times the product.
    return features.dtype == torch.bfloat16 and features.is_cpu


def _iterate_chunks(
    features: Tensor, neighbors: Tensor | None, row_count: int
) -> Iterator[tuple[slice, Tensor]]:
    """Each range of `row_count` cells with its rows, or with its neighbors' rows side by side.

    The last chunk may be padded with zero rows.
    """
    source = features if neighbors is None else functional.pad(features, (0, 0, 1, 0))
    for start in range(0, len(features), row_count):
        rows = slice(start, min(start + row_count, len(features)))
        chunk = (features if neighbors is None else neighbors)[rows]
        if _needs_fixed_shapes(features) and (padding := -len(chunk) % (row_count // 4)):
            chunk = functional.pad(chunk, (0, 0, 0, padding))
        if neighbors is not None:
            chunk = source.index_select(0, chunk.reshape(-1)).view(len(chunk), -1)
        yield rows, chunk


def _get_chunk_rows(features: Tensor, neighbors: Tensor | None) -> int:
    if not features.is_cpu:
        return _GPU_CHUNK_ROWS
    return _PLAIN_CPU_CHUNK_ROWS if neighbors is None else _GATHERED_CPU_CHUNK_ROWS


def _multiply_into(result: Tensor, chunk: Tensor, weight: Tensor) -> None:
    if len(chunk) == len(result):
        torch.mm(chunk, weight, out=result)
    else:
        result.copy_((chunk @ weight)[: len(result)])


def _flip_kernel(weight: Tensor, input_channels: int) -> Tensor:
    """(taps·C, O) to (taps·O, C), with the taps in reverse order."""
    return weight.view(-1, input_channels, weight.shape[1]).flip(0).mT.reshape(-1, input_channels)


def _run_kernel(
    kernel: Callable[..., np.ndarray], features: Tensor, table: Tensor, operand: Tensor
) -> Tensor:
    """Run one of `training_kernels` on as many threads as torch may use."""
    torch_thread_count = torch.get_num_threads()
    thread_count = min(torch_thread_count, numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]
    numba.set_num_threads(thread_count)
    if (
        torch.get_num_threads() != torch_thread_count
    ):  # Numba's first call sets OpenMP's count, and so torch's
        torch.set_num_threads(torch_thread_count)
    arrays = (np.ascontiguousarray(tensor.detach().numpy()) for tensor in (features, table, operand))
    return torch.from_numpy(kernel(*arrays, thread_count))


class NumbaSparseConv(torch.autograd.Function):
    """`GatherMatmul` on the compiled CPU kernels. A table with no columns makes it a plain matrix product."""

    @staticmethod
    def forward(ctx: Any, features: Tensor, table: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(features, table, weight)
        return _run_kernel(training_kernels.convolve_in_parallel, features, table, weight)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, None, Tensor | None]:
        features, table, weight = ctx.saved_tensors
        gradient, feature_gradient, weight_gradient = gradient.contiguous(), None, None
        if ctx.needs_input_grad[0]:
            flipped = _flip_kernel(weight, features.shape[1])
            feature_gradient = _run_kernel(training_kernels.convolve_in_parallel, gradient, table, flipped)
        if ctx.needs_input_grad[2]:
            partial_sums = _run_kernel(training_kernels.compute_weight_gradients, features, table, gradient)
            weight_gradient = partial_sums.sum(0).view_as(weight)
        return feature_gradient, None, weight_gradient


class GatherMatmul(torch.autograd.Function):
    """The neighbor table is symmetric, so the backward pass is the same gather with the kernel flipped."""

    @staticmethod
    def forward(ctx: Any, features: Tensor, neighbors: Tensor | None, weight: Tensor) -> Tensor:
        ctx.weight_dtype = weight.dtype
        weight = weight.to(features.dtype)
        ctx.save_for_backward(features, neighbors, weight)
        result = features.new_empty(len(features), weight.shape[1])
        for rows, chunk in _iterate_chunks(features, neighbors, _get_chunk_rows(features, neighbors)):
            _multiply_into(result[rows], chunk, weight)
        return result

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, None, Tensor | None]:
        features, neighbors, weight = ctx.saved_tensors
        flipped = _flip_kernel(weight, features.shape[1])
        feature_gradient = torch.empty_like(features) if ctx.needs_input_grad[0] else None
        flipped_gradient = (
            torch.zeros_like(flipped, dtype=ctx.weight_dtype) if ctx.needs_input_grad[2] else None
        )
        row_count = _get_chunk_rows(features, neighbors)
        for (rows, gradient_chunk), (_, feature_chunk) in zip(
            _iterate_chunks(gradient.contiguous(), neighbors, row_count),
            _iterate_chunks(features, None, row_count),
            strict=True,
        ):
            if feature_gradient is not None:
                _multiply_into(feature_gradient[rows], gradient_chunk, flipped)
            if flipped_gradient is not None:
                flipped_gradient += gradient_chunk.T @ feature_chunk
        if flipped_gradient is None:
            return feature_gradient, None, None
        return feature_gradient, None, _flip_kernel(flipped_gradient, weight.shape[1])


class ScatterMax(torch.autograd.Function):
    """`scatter_reduce`, with a backward pass several times cheaper than torch's."""

    @staticmethod
    def forward(ctx: Any, features: Tensor, indices: Tensor, count: int) -> Tensor:
        maxima = features.new_zeros(count, features.shape[1])
        maxima.scatter_reduce_(0, indices[:, None].expand_as(features), features, "amax")
        ctx.save_for_backward(features, indices, maxima)
        return maxima

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        features, indices, maxima = ctx.saved_tensors
        is_maximum = maxima.index_select(0, indices).eq_(features)
        return is_maximum.mul_((gradient * maxima.sign()).index_select(0, indices)), None, None
