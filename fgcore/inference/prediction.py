"""A model's output for one shape, with the input that it was computed from."""

from dataclasses import dataclass, field

import numpy as np

from fgcore.errors import InputError
from fgcore.preprocessing.grid import Grid
from fgcore.preprocessing.pipeline import PreprocessedPoints
from fgcore.settings import Settings

_QUERY_CHUNK_SIZE = 1_000_000
_MAX_LABEL_DISTANCE = 0.5  # from the nearest input point, in longest sides


@dataclass(frozen=True, eq=False)
class Segmentation:
    """Labels index `names`. They are -1 in erased cells, and everywhere when no category fits."""

    category: str | None
    names: tuple[str, ...]
    labels: np.ndarray  # (N,) for the prepared points
    confidence: np.ndarray  # (N,) probability of that label
    cell_labels: np.ndarray  # (M,) for the grid's cells


@dataclass(frozen=True, eq=False)
class FeatureMap:
    """The activations of one network stage on its occupied cells."""

    grid: int  # cells a side
    cells: np.ndarray  # (M, 3) int32 cell indices
    values: np.ndarray  # (M, C) float32


@dataclass(frozen=True, eq=False, repr=False)
class Prediction:
    label: str | None  # None for a shape that is unlike every class
    probabilities: dict[str, float]  # by class name; a part model's remainder to 1 is that no category fits
    logits: np.ndarray  # (C,) calibrated, in the model's class order
    embedding: np.ndarray  # (D,) what the classifier's last layer is given
    settings: Settings  # with defaults filled in and the up axis decided
    prepared: PreprocessedPoints
    grid: Grid
    parts: Segmentation | None = None
    # Filled on request. Keys are "<encoder|dgfe|fusion|decoder>.<resolution>".
    features: dict[str, FeatureMap] = field(default_factory=dict)

    @property
    def best_label(self) -> str:
        """The first-ranked class, also when `label` is None."""
        return max(self.probabilities, key=self.probabilities.__getitem__)

    def parts_at(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(N,) int32 labels and float32 confidence for (N, 3) points in the file's coordinates.

        Each point takes those of the nearest input point. A row that is not finite, a no-return row and a far
        outlier get -1 and 0.
        """
        from scipy.spatial import KDTree

        if self.parts is None:
            raise InputError("this model classifies whole shapes and has no part labels")
        tree = KDTree(self.prepared.points)
        max_distance = np.inf if self.settings.keep_strays else _MAX_LABEL_DISTANCE
        nearest = np.full(len(points), tree.n, np.int32)  # the index that a query gives for no neighbor
        for start in range(0, len(points), _QUERY_CHUNK_SIZE):
            chunk = slice(start, start + _QUERY_CHUNK_SIZE)
            normalized = self.prepared.frame.to_unit(points[chunk])
            is_valid = np.isfinite(normalized.sum(axis=1))
            if self.prepared.has_no_return_rows:
                is_valid &= np.any(points[chunk], axis=1)
            workers = -1 if len(normalized) > 20_000 else 1
            nearest[chunk][is_valid] = tree.query(
                normalized[is_valid], distance_upper_bound=max_distance, workers=workers
            )[1]
        labels = np.append(self.parts.labels, np.int32(-1))
        return labels[nearest], np.append(self.parts.confidence, np.float32(0))[nearest]

    def __repr__(self) -> str:
        ranked = sorted(self.probabilities.items(), key=lambda item: -item[1])[:3]
        scores = ", ".join(f"{name!r}: {probability:.3f}" for name, probability in ranked)
        parts = f", parts={self.parts.names}" if self.parts else ""
        return (
            f"Prediction(label={self.label!r}, top={{{scores}}}, up={self.prepared.up!r}, "
            f"grid={self.grid.size}, k={self.grid.k}, points={len(self.prepared.points)}{parts})"
        )
