"""Declarations of a network's layers: names and sizes, without weights."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

type Weights = Mapping[str, np.ndarray]  # a model file's tensors by key

BATCH_NORM_EPSILON = 1e-5
_BATCH_NORM_VECTORS = ("weight", "bias", "running_mean", "running_var")


class LayerKind(Enum):
    CONV_NORM_RELU = auto()  # convolution over `tap_count` cells, batch normalization and ReLU
    MATRIX = auto()  # matrix product with no bias
    LINEAR = auto()  # matrix product with a bias, stored as `torch.nn.Linear` stores it


@dataclass(frozen=True, eq=False)
class Layer:
    """`name` is the prefix of the layer's tensor keys in model files, so it must not change."""

    name: str
    kind: LayerKind
    has_relu: bool
    input_channels: int
    output_channels: int
    tap_count: int = 1

    @property
    def weight_shape(self) -> tuple[int, int]:
        """(taps·C, O), with the taps ordered by x, then y, then z."""
        return self.tap_count * self.input_channels, self.output_channels

    @property
    def tensor_shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of each tensor that a model file stores for this layer, by key."""
        name, vector_shape = self.name, (self.output_channels,)
        if self.kind is LayerKind.MATRIX:
            return {name: self.weight_shape}
        if self.kind is LayerKind.LINEAR:
            return {f"{name}.weight": self.weight_shape[::-1], f"{name}.bias": vector_shape}
        return {
            f"{name}.weight": self.weight_shape,
            **{f"{name}.norm.{vector}": vector_shape for vector in _BATCH_NORM_VECTORS},
            f"{name}.norm.num_batches_tracked": (),
        }


@dataclass(frozen=True)
class Scope:
    """Declares layers under a name prefix. All scopes of one network append to the same `layers`."""

    prefix: str = ""
    layers: list[Layer] = field(default_factory=list)

    def __truediv__(self, name: str | int) -> Scope:
        return Scope(f"{self.prefix}{name}.", self.layers)

    def add_conv(self, name: str, input_channels: int, output_channels: int, tap_count: int = 1) -> Layer:
        sizes = input_channels, output_channels, tap_count
        return self._add_layer(name, LayerKind.CONV_NORM_RELU, *sizes, has_relu=True)

    def add_matrix(
        self, name: str, input_channels: int, output_channels: int, has_relu: bool = False
    ) -> Layer:
        return self._add_layer(name, LayerKind.MATRIX, input_channels, output_channels, has_relu=has_relu)

    def add_linear(self, name: str, input_channels: int, output_channels: int) -> Layer:
        return self._add_layer(name, LayerKind.LINEAR, input_channels, output_channels)

    def _add_layer(self, name: str, kind: LayerKind, *sizes: int, has_relu: bool = False) -> Layer:
        self.layers.append(Layer(self.prefix + name, kind, has_relu, *sizes))
        return self.layers[-1]


class FoldedLayer(NamedTuple):
    weight: np.ndarray  # (taps·C, O) float32
    bias: np.ndarray  # (O,) float32


def fold_layer(layer: Layer, weights: Weights) -> FoldedLayer:
    """The layer as one weight and one bias for inference, with its batch normalization folded in."""

    def get_tensor(suffix: str) -> np.ndarray:
        return weights[layer.name + suffix].astype(np.float32)

    if layer.kind is LayerKind.MATRIX:
        return FoldedLayer(get_tensor(""), np.zeros(layer.output_channels, np.float32))
    if layer.kind is LayerKind.LINEAR:
        return FoldedLayer(get_tensor(".weight").T.copy(), get_tensor(".bias"))
    scale, shift, mean, variance = (get_tensor(f".norm.{vector}") for vector in _BATCH_NORM_VECTORS)
    with np.errstate(over="ignore", invalid="ignore"):  # reported later, as non-finite logits
        gain = scale / np.sqrt(variance + np.float32(BATCH_NORM_EPSILON))
        return FoldedLayer(get_tensor(".weight") * gain, shift - mean * gain)
