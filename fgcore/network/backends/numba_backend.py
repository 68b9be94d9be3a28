"""The compiled CPU backend for inference, on NumPy arrays. It does not import torch."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fgcore.network.backend import Backend
from fgcore.network.backends import numba_kernels
from fgcore.network.backends.helper_threads import open_work_queue
from fgcore.network.backends.llvm_intrinsics import LANES
from fgcore.network.base import Network
from fgcore.network.batch import Batch, NetworkOutput
from fgcore.network.layers import Layer, Weights, fold_layer
from fgcore.network.levels import Level, build_dense_level
from fgcore.network.stages import BlockId

_NO_TABLE = np.empty((0, 0), np.int32)
_NO_RESIDUAL = np.empty((0, 0), np.float32)
_get_dense_level = lru_cache(maxsize=32)(build_dense_level)


class PackedLayer(NamedTuple):
    panels: np.ndarray
    bias: np.ndarray  # zero-padded to a multiple of LANES
    has_relu: bool


def pack_layer(layer: Layer, weights: Weights) -> PackedLayer:
    weight, bias = fold_layer(layer, weights)
    padded_bias = np.concatenate([bias, np.zeros(-len(bias) % LANES, np.float32)])
    return PackedLayer(numba_kernels.pack_panels(weight), padded_bias, layer.has_relu)


class NumbaExecutor:
    """A network's folded weights, packed for the compiled kernels. Safe to call from several threads."""

    def __init__(self, network: Network, weights: Weights) -> None:
        self.network = network
        self._parameters = {layer: pack_layer(layer, weights) for layer in network.layers}

    def run_batch(
        self, batch: Batch[np.ndarray], disabled: frozenset[BlockId] = frozenset(), thread_count: int = 1
    ) -> NetworkOutput[np.ndarray]:
        with open_work_queue(thread_count) as queue, np.errstate(over="ignore", invalid="ignore"):
            return self.network.forward_batch(NumbaBackend(self._parameters, queue), batch, disabled)


class NumbaBackend(Backend[np.ndarray, Level[np.ndarray]]):
    """For one forward pass. Features are C-contiguous (M, C) float32 arrays."""

    def __init__(self, parameters: Mapping[Layer, PackedLayer], queue: np.ndarray) -> None:
        self._parameters, self._queue = parameters, queue

    def make_dense_level(self, size: int, shape_count: int) -> Level[np.ndarray]:
        return _get_dense_level(size, shape_count)

    def apply_layer(
        self, layer: Layer, features: np.ndarray, residual: np.ndarray | None = None
    ) -> np.ndarray:
        if residual is not None and layer.output_channels % LANES:
            return self._convolve_table(layer, features, _NO_TABLE) + residual
        return self._convolve_table(
            layer, features, _NO_TABLE, _NO_RESIDUAL if residual is None else residual
        )

    def convolve(self, layer: Layer, features: np.ndarray, level: Level[np.ndarray]) -> np.ndarray:
        return self._convolve_table(layer, features, level.neighbors[: len(features)])

    def convolve_strided(self, layer: Layer, features: np.ndarray, level: Level[np.ndarray]) -> np.ndarray:
        return self._convolve_table(layer, features, level.strided_inputs)

    def max_pool(self, features: np.ndarray, level: Level[np.ndarray]) -> np.ndarray:
        return self.scatter_max(features, level.parents, len(level.strided_inputs))

    def upsample(self, octants: np.ndarray, level: Level[np.ndarray]) -> np.ndarray:
        return octants.reshape(-1, octants.shape[1] // 8).take(level.slots, axis=0)

    def scatter_max(self, features: np.ndarray, indices: np.ndarray, count: int) -> np.ndarray:
        result = np.zeros((count, features.shape[1]), np.float32)
        numba_kernels.scatter_rows(features, indices, result, True)
        return result

    def scatter_sum(self, features: np.ndarray, indices: np.ndarray, count: int) -> np.ndarray:
        result = np.zeros((count, features.shape[1]), np.float32)
        numba_kernels.scatter_rows(features, indices, result, False)
        return result

    def divide_rows(self, features: np.ndarray, divisors: np.ndarray) -> np.ndarray:
        return features / divisors

    def gather_rows(self, features: np.ndarray, indices: np.ndarray) -> np.ndarray:
        return features.take(indices, axis=0)

    def concatenate(self, arrays: Sequence[np.ndarray], axis: int) -> np.ndarray:
        return np.concatenate(arrays, axis) if len(arrays) > 1 else arrays[0]

    def split_columns(self, features: np.ndarray, first_count: int) -> tuple[np.ndarray, np.ndarray]:
        return features[:, :first_count].copy(), features[:, first_count:].copy()

    def split_rows(self, features: np.ndarray, last_count: int) -> tuple[np.ndarray, np.ndarray]:
        first_count = len(features) - last_count
        return features[:first_count], features[first_count:]

    def reshape(self, features: np.ndarray, column_count: int) -> np.ndarray:
        return features.reshape(-1, column_count)

    def apply_relu(self, features: np.ndarray) -> np.ndarray:
        return np.maximum(features, 0, out=features)

    def _convolve_table(
        self, layer: Layer, features: np.ndarray, table: np.ndarray, residual: np.ndarray = _NO_RESIDUAL
    ) -> np.ndarray:
        if features.shape[1] != layer.input_channels:  # the kernel does not check its addresses
            raise ValueError(f"{layer.name} expects {layer.input_channels} channels, got {features.shape[1]}")
        panels, bias, has_relu = self._parameters[layer]
        result = numba_kernels.convolve(features, table, panels, bias, has_relu, residual, self._queue)
        return result if len(bias) == layer.output_channels else result[:, : layer.output_channels].copy()
