"""Reducing a block's activations to what can be drawn: one number or one color for each cell."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from fgcore.inference.prediction import Prediction
    from fgcore.network.stages import Block

COLOR_RANGE_PERCENTILES = (2, 98)
MIN_COLOR_LEVEL = 30  # keeps the darkest cubes' faces distinguishable


def get_occupied_features(prediction: Prediction, block: Block) -> tuple[np.ndarray, np.ndarray]:
    """(M, 3) cells and (M, C) activations of `block`, without a dense network's empty cells."""
    features = prediction.features[block.key]
    if len(features.cells) < block.resolution**3:
        return features.cells, features.values
    is_occupied = np.zeros((block.resolution,) * 3, bool)
    is_occupied[tuple((prediction.grid.cells // block.stride).T)] = True
    rows = np.flatnonzero(is_occupied[tuple(features.cells.T)])
    return features.cells[rows], features.values[rows]


def compute_strength(values: np.ndarray) -> np.ndarray:
    """(M,) the L2 norm of each cell's (M, C) activations."""
    return np.sqrt(np.einsum("mc,mc->m", values, values))


@dataclass(frozen=True, eq=False)
class PrincipalColors:
    """A fixed linear map from activations to RGB: one principal component for each color channel."""

    components: np.ndarray  # (C, 3)
    low: np.ndarray  # (3,) the projection that becomes the darkest level
    high: np.ndarray  # (3,)
    explained_variance: float  # the fraction in the three components

    @classmethod
    def fit(cls, values: np.ndarray) -> PrincipalColors:
        """Fit to (M, C) activations."""
        centered = values.astype(np.float64) - values.mean(axis=0)
        variances, vectors = np.linalg.eigh(centered.T @ centered)
        components = vectors[:, ::-1].take(range(3), axis=1, mode="clip")
        # An eigenvector's sign is arbitrary, so the largest loading is made positive.
        components *= np.sign(components[np.abs(components).argmax(axis=0), range(3)])
        low, high = np.percentile(values @ components, COLOR_RANGE_PERCENTILES, axis=0)
        total = variances.sum()
        return cls(
            components.astype(np.float32), low, high, variances[-3:].sum() / total if total > 0 else 1.0
        )

    def to_colors(self, values: np.ndarray) -> np.ndarray:
        """(M, 3) uint8 colors of (M, C) activations."""
        half_range = np.maximum((self.high - self.low) / 2, 1e-4)
        deviations = (values @ self.components - (self.low + self.high) / 2) / half_range
        levels = np.clip(0.5 + deviations / 2, 0, 1)
        return (MIN_COLOR_LEVEL + (255 - MIN_COLOR_LEVEL) * levels).astype(np.uint8)
