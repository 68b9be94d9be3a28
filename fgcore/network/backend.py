"""The operations that the architecture is written in."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Sequence

from fgcore.network.layers import Layer


class Backend[Array, LevelType](ABC):
    """Holds a network's weights and computes with them.

    Features are matrices with one row per cell or point, in a layout that only the backend knows: they enter
    through `import_features` and leave through `export_features`. Indices are plain (N,) int64 arrays.
    """

    @abstractmethod
    def make_dense_level(self, size: int, shape_count: int) -> LevelType:
        """The level of all `size`³ cells of each shape, ordered by batch index, x, y, z."""

    @abstractmethod
    def apply_layer(self, layer: Layer, features: Array, residual: Array | None = None) -> Array:
        """Apply a layer with one tap to each row, then add `residual`."""

    @abstractmethod
    def convolve(self, layer: Layer, features: Array, level: LevelType) -> Array:
        """3³ convolution. `features` may cover only the level's first shapes."""

    @abstractmethod
    def convolve_strided(self, layer: Layer, features: Array, level: LevelType) -> Array:
        """Convolution with stride 2, from `level` to the next coarser one."""

    @abstractmethod
    def max_pool(self, features: Array, level: LevelType) -> Array:
        """2³ max pooling of non-negative features, from `level` to the next coarser one."""

    @abstractmethod
    def upsample(self, octants: Array, level: LevelType) -> Array:
        """From (coarser rows, 8·C) to the (M, C) of `level`: each cell takes its octant of its parent."""

    @abstractmethod
    def scatter_max(self, features: Array, indices: Array, count: int) -> Array:
        """(M, C) to (count, C): the maximum of the non-negative rows with each index, or 0."""

    @abstractmethod
    def scatter_sum(self, features: Array, indices: Array, count: int) -> Array:
        """(M, C) to (count, C): the sum over the rows with each index."""

    @abstractmethod
    def divide_rows(self, features: Array, divisors: Array) -> Array:
        """Divide each row by its element of the plain (M, 1) array `divisors`."""

    @abstractmethod
    def gather_rows(self, features: Array, indices: Array) -> Array: ...

    @abstractmethod
    def concatenate(self, arrays: Sequence[Array], axis: int) -> Array: ...

    @abstractmethod
    def split_columns(self, features: Array, first_count: int) -> tuple[Array, Array]:
        """The first `first_count` columns, and the rest."""

    @abstractmethod
    def split_rows(self, features: Array, last_count: int) -> tuple[Array, Array]:
        """All but the last `last_count` rows, and those rows."""

    @abstractmethod
    def reshape(self, features: Array, column_count: int) -> Array:
        """The same elements, in rows of `column_count`."""

    @abstractmethod
    def apply_relu(self, features: Array) -> Array:
        """May overwrite `features`."""

    def add(self, first: Array, second: Array) -> Array:
        return operator.add(first, second)

    def multiply(self, first: Array, second: Array) -> Array:
        return operator.mul(first, second)

    def import_features(self, array: Array) -> Array:
        """Features from one of a batch's (M, C) float32 arrays."""
        return array

    def export_features(self, features: Array) -> Array:
        """Features as a plain (M, C) array."""
        return features

    def export_vector(self, features: Array) -> Array:
        """Features with one column as a plain (M,) array."""
        return self.export_features(features)[:, 0]  # type: ignore[index]

    # Only training drops features or computes in less than float32.
    def apply_dropout(self, features: Array, probability: float) -> Array:
        return features

    def cast_to_float32(self, features: Array) -> Array:
        return features

    def cast_to_compute_dtype(self, features: Array) -> Array:
        return features
