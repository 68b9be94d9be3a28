"""The torch backend for inference on a GPU: few kernel launches, and no synchronization in a forward pass."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from fgcore.network.backend import Backend
from fgcore.network.base import Network
from fgcore.network.batch import Batch, NetworkOutput, map_leaves
from fgcore.network.layers import Layer, Weights, fold_layer
from fgcore.network.levels import Level, build_dense_level
from fgcore.network.stages import BlockId
from fgcore.network.transfer import move_to_device

_ALIGNMENT_ELEMENTS = 64
_MIN_ARENA_ELEMENTS = 1 << 20
_ARENA_GROWTH_FACTOR = 8
_MAX_ARENA_ELEMENTS = 1 << 26


class TorchExecutor:
    """A network's folded weights on a torch device. Safe to call from several threads."""

    def __init__(self, network: Network, weights: Weights, device: torch.device) -> None:
        self.network = network
        folded = {layer: fold_layer(layer, weights)._asdict() for layer in network.layers}
        self._parameters: dict[Layer, dict[str, Tensor]] = move_to_device(folded, device)
        self.device = self._parameters[network.layers[0]]["weight"].device  # with an index, for other threads

    def run_batch(
        self,
        batch: Batch[np.ndarray],
        disabled: frozenset[BlockId] = frozenset(),
        with_activations: bool = False,
    ) -> NetworkOutput[np.ndarray]:
        """One copy to the device, the forward pass, and one copy back, which is the only wait."""
        output = self.launch_batch(move_to_device(batch, self.device), disabled)
        activations = output.activations if with_activations else {}
        return _copy_to_host(replace(output, no_label_logits=None, activations=activations))

    @torch.inference_mode()
    def launch_batch(
        self, batch: Batch[Tensor], disabled: frozenset[BlockId] = frozenset()
    ) -> NetworkOutput[Tensor]:
        """Queue the forward pass of a batch that is on the device."""
        return self.network.forward_batch(TorchBackend(self._parameters, self.device), batch, disabled)


def _copy_to_host(output: NetworkOutput[Tensor]) -> NetworkOutput[np.ndarray]:
    tensors: list[Tensor] = []
    map_leaves(output, Tensor, tensors.append)
    flat = torch.cat([tensor.reshape(-1) for tensor in tensors]).cpu().numpy()
    segments = iter(np.split(flat, np.cumsum([tensor.numel() for tensor in tensors])))
    return map_leaves(output, Tensor, lambda tensor: next(segments).reshape(tensor.shape))


@lru_cache(maxsize=16)
def _upload_dense_level(size: int, shape_count: int, device: torch.device) -> Level[Tensor]:
    return move_to_device(build_dense_level(size, shape_count), device)


class TorchBackend(Backend[Tensor, Level[Tensor]]):
    """For one forward pass. Features are (1 + M, C): row 0 is zero, and is what a table's empty cells gather.

    Results are written into views of a few large zeroed blocks, so no layer pads or clears anything.
    """

    def __init__(self, parameters: Mapping[Layer, Mapping[str, Tensor]], device: torch.device) -> None:
        self._parameters, self._device = parameters, device
        self._arena = torch.empty(0, dtype=torch.float32, device=device)
        self._arena_offset = 0

    def make_dense_level(self, size: int, shape_count: int) -> Level[Tensor]:
        return _upload_dense_level(size, shape_count, self._device)

    def apply_layer(self, layer: Layer, features: Tensor, residual: Tensor | None = None) -> Tensor:
        result = self._multiply(layer, features[1:])
        return result if residual is None else result.add_(residual)

    def convolve(self, layer: Layer, features: Tensor, level: Level[Tensor]) -> Tensor:
        return self._convolve_table(layer, features, level.neighbors[: len(features) - 1])

    def convolve_strided(self, layer: Layer, features: Tensor, level: Level[Tensor]) -> Tensor:
        return self._convolve_table(layer, features, level.strided_inputs)

    def max_pool(self, features: Tensor, level: Level[Tensor]) -> Tensor:
        return self.scatter_max(features, level.parents, len(level.strided_inputs))

    def upsample(self, octants: Tensor, level: Level[Tensor]) -> Tensor:
        return self._select_rows(octants[1:].view(-1, octants.shape[1] // 8), level.slots)

    def scatter_max(self, features: Tensor, indices: Tensor, count: int) -> Tensor:
        result, rows = self._allocate(count, features.shape[1]), features[1:]
        result[1:].scatter_reduce_(0, indices[:, None].expand_as(rows), rows, "amax")
        return result

    def scatter_sum(self, features: Tensor, indices: Tensor, count: int) -> Tensor:
        result = self._allocate(count, features.shape[1])
        result[1:].index_add_(0, indices, features[1:])
        return result

    def divide_rows(self, features: Tensor, divisors: Tensor) -> Tensor:
        result = self._allocate(len(divisors), features.shape[1])
        torch.div(features[1:], divisors, out=result[1:])
        return result

    def gather_rows(self, features: Tensor, indices: Tensor) -> Tensor:
        return self._select_rows(features[1:], indices)

    def concatenate(self, arrays: Sequence[Tensor], axis: int) -> Tensor:
        first, *others = arrays
        return (
            torch.cat([first, *(array if axis else array[1:] for array in others)], axis) if others else first
        )

    def split_columns(self, features: Tensor, first_count: int) -> tuple[Tensor, Tensor]:
        return features[:, :first_count], features[:, first_count:]

    def split_rows(self, features: Tensor, last_count: int) -> tuple[Tensor, Tensor]:
        boundary = len(features) - last_count
        return features[:boundary], self.import_features(features[boundary:])

    def reshape(self, features: Tensor, column_count: int) -> Tensor:
        return self.import_features(features[1:].reshape(-1, column_count))

    def apply_relu(self, features: Tensor) -> Tensor:
        return features.relu_()

    def import_features(self, array: Tensor) -> Tensor:
        result = self._allocate(*array.shape)
        result[1:] = array
        return result

    def export_features(self, features: Tensor) -> Tensor:
        return features[1:]

    def _convolve_table(self, layer: Layer, features: Tensor, table: Tensor) -> Tensor:
        return self._multiply(layer, features.index_select(0, table.view(-1)).view(-1, layer.weight_shape[0]))

    def _multiply(self, layer: Layer, rows: Tensor) -> Tensor:
        parameters, result = self._parameters[layer], self._allocate(len(rows), layer.output_channels)
        bias, weight = parameters["bias"], parameters["weight"]
        if not layer.has_relu:
            torch.addmm(bias, rows, weight, out=result[1:])
        elif self._device.type == "mps":  # has no fused kernel
            torch.addmm(bias, rows, weight, out=result[1:]).relu_()
        else:
            torch._addmm_activation(bias, rows, weight, out=result[1:])
        return result

    def _select_rows(self, rows: Tensor, indices: Tensor) -> Tensor:
        result = self._allocate(len(indices), rows.shape[1])
        torch.index_select(rows, 0, indices, out=result[1:])
        return result

    def _allocate(self, row_count: int, column_count: int) -> Tensor:
        """Zeroed features with `row_count` rows."""
        size = (1 + row_count) * column_count
        if self._arena_offset + size > len(self._arena):
            capacity = min(max(_ARENA_GROWTH_FACTOR * size, _MIN_ARENA_ELEMENTS), _MAX_ARENA_ELEMENTS)
            self._arena, self._arena_offset = self._arena.new_zeros(max(capacity, size)), 0
        offset = self._arena_offset
        self._arena_offset += size + -size % _ALIGNMENT_ELEMENTS
        return self._arena.as_strided((1 + row_count, column_count), (column_count, 1), offset)
