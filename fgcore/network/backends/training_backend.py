"""The torch backends for training: batch statistics, dropout, mixed precision and gradients."""

from abc import ABC
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from fgcore.network.backend import Backend
from fgcore.network.backends.autograd import ScatterMax, multiply_gathered
from fgcore.network.layers import BATCH_NORM_EPSILON, Layer, LayerKind
from fgcore.network.levels import Level
from fgcore.network.stages import halve_size


def make_weight(layer: Layer) -> nn.Parameter:
    bound = layer.weight_shape[0] ** -0.5
    return nn.Parameter(torch.empty(layer.weight_shape).uniform_(-bound, bound))


class ConvNormReLU(nn.Module):
    """The parameters of a convolution and of its batch normalization."""

    def __init__(self, layer: Layer) -> None:
        super().__init__()
        self.weight = make_weight(layer)
        self.norm = nn.BatchNorm1d(layer.output_channels, BATCH_NORM_EPSILON)

    def forward(self, convolved: Tensor) -> Tensor:
        """Normalize and rectify the (M, O) result of a convolution with `weight`."""
        return self.norm(convolved).relu_()


class _TrainingBackend[LevelType](Backend[Tensor, LevelType], ABC):
    """`parameters` holds a `ConvNormReLU`, an `nn.Linear` or a weight for each layer, by its kind."""

    def __init__(self, parameters: Mapping[Layer, Any], dtype: torch.dtype, is_training: bool) -> None:
        self._parameters, self._dtype, self._is_training = parameters, dtype, is_training

    def apply_layer(self, layer: Layer, features: Tensor, residual: Tensor | None = None) -> Tensor:
        parameters = self._parameters[layer]
        if layer.kind is LayerKind.MATRIX:
            result = multiply_gathered(features, None, parameters)
            result = result.relu_() if layer.has_relu else result
        elif layer.kind is LayerKind.LINEAR:
            result = parameters(features)
        else:
            result = parameters(multiply_gathered(features, None, parameters.weight))
        return result if residual is None else residual + result

    def scatter_max(self, features: Tensor, indices: Tensor, count: int) -> Tensor:
        return ScatterMax.apply(features, indices, count)

    def scatter_sum(self, features: Tensor, indices: Tensor, count: int) -> Tensor:
        return features.new_zeros(count, features.shape[1]).index_add(0, indices, features)

    def divide_rows(self, features: Tensor, divisors: Tensor) -> Tensor:
        return features / divisors

    def gather_rows(self, features: Tensor, indices: Tensor) -> Tensor:
        return features.index_select(0, indices)

    def concatenate(self, arrays: Sequence[Tensor], axis: int) -> Tensor:
        return torch.cat(list(arrays), axis)

    def split_columns(self, features: Tensor, first_count: int) -> tuple[Tensor, Tensor]:
        return features[:, :first_count], features[:, first_count:]

    def split_rows(self, features: Tensor, last_count: int) -> tuple[Tensor, Tensor]:
        first_count = len(features) - last_count
        return features[:first_count], features[first_count:]

    def reshape(self, features: Tensor, column_count: int) -> Tensor:
        return features.reshape(-1, column_count)

    def apply_relu(self, features: Tensor) -> Tensor:
        return features.relu_()

    def import_features(self, array: Tensor) -> Tensor:
        return array.to(self._dtype)

    def apply_dropout(self, features: Tensor, probability: float) -> Tensor:
        return functional.dropout(features, probability, self._is_training)

    def cast_to_float32(self, features: Tensor) -> Tensor:
        return features.float()

    def cast_to_compute_dtype(self, features: Tensor) -> Tensor:
        return features.to(self._dtype)


class SparseTrainingBackend(_TrainingBackend[Level[Tensor]]):
    """For the elastic recipe: convolutions through the tables of a `SparseBatch`."""

    def convolve(self, layer: Layer, features: Tensor, level: Level[Tensor]) -> Tensor:
        module = self._parameters[layer]
        return module(multiply_gathered(features, level.neighbors[: len(features)], module.weight))

    def convolve_strided(self, layer: Layer, features: Tensor, level: Level[Tensor]) -> Tensor:
        octants = self.scatter_sum(features, level.slots, level.strided_inputs.numel())
        return self.apply_layer(layer, octants.view(len(level.strided_inputs), layer.weight_shape[0]))

    def max_pool(self, features: Tensor, level: Level[Tensor]) -> Tensor:
        return self.scatter_max(features, level.parents, len(level.strided_inputs))

    def upsample(self, octants: Tensor, level: Level[Tensor]) -> Tensor:
        return self.gather_rows(self.reshape(octants, octants.shape[1] // 8), level.slots)

    def make_dense_level(self, size: int, shape_count: int) -> Level[Tensor]:
        raise TypeError("dense levels are trained with DenseTrainingBackend")


class DenseTrainingBackend(_TrainingBackend[int]):
    """For the paper recipe: torch's dense convolutions. A level is its number of cells per side."""

    def make_dense_level(self, size: int, shape_count: int) -> int:
        return size

    def convolve(self, layer: Layer, features: Tensor, level: int) -> Tensor:
        return self._apply_conv3d(layer, features, level, stride=1)

    def convolve_strided(self, layer: Layer, features: Tensor, level: int) -> Tensor:
        return self._apply_conv3d(layer, features, level, stride=2)

    def max_pool(self, features: Tensor, level: int) -> Tensor:
        return _to_rows(functional.max_pool3d(_to_volume(features, level), 2, ceil_mode=True))

    def upsample(self, octants: Tensor, level: int) -> Tensor:
        half, channels = halve_size(level), octants.shape[1] // 8
        blocks = octants.view(-1, half, half, half, 2, 2, 2, channels).permute(0, 1, 4, 2, 5, 3, 6, 7)
        volume = blocks.reshape(-1, 2 * half, 2 * half, 2 * half, channels)
        return volume[:, :level, :level, :level].reshape(-1, channels)

    def _apply_conv3d(self, layer: Layer, features: Tensor, size: int, stride: int) -> Tensor:
        module = self._parameters[layer]
        kernel = module.weight.to(features.dtype).view(3, 3, 3, features.shape[1], -1).permute(4, 3, 0, 1, 2)
        return module(
            _to_rows(functional.conv3d(_to_volume(features, size), kernel, stride=stride, padding=1))
        )


def _to_volume(features: Tensor, size: int) -> Tensor:
    return features.view(-1, size, size, size, features.shape[1]).permute(0, 4, 1, 2, 3)


def _to_rows(volume: Tensor) -> Tensor:
    return volume.permute(0, 2, 3, 4, 1).reshape(-1, volume.shape[1])
