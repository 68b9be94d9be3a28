"""A mesh or point cloud in its file's coordinates."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

_REDUCTION_ROWS = 1024


def compute_bounds(points: np.ndarray) -> np.ndarray:
    """Return the (2, 3) float64 minimum and maximum of (N, 3) `points`. NaN propagates."""
    # NumPy reduces long contiguous rows many times faster than rows of three values.
    split = len(points) - len(points) % _REDUCTION_ROWS
    if split:
        blocks = points[:split].reshape(-1, 3 * _REDUCTION_ROWS)
        extremes = np.concatenate([blocks.min(axis=0), blocks.max(axis=0)]).reshape(-1, 3)
        points = np.concatenate([extremes, points[split:]])
    columns = points.T.copy()
    return np.array([columns.min(axis=1), columns.max(axis=1)], np.float64)


class OrientedMask(np.ndarray):
    """An (N,) bool mask that gives `Shape.subset` an up direction, which the subset alone may not reveal."""

    up: str | None = None

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        """Operations on the mask return plain arrays and scalars."""
        return np.asarray(array)[()] if return_scalar else np.asarray(array)


@dataclass(frozen=True, eq=False)
class Shape:
    """The valid points of a file and their per-point attributes."""

    points: np.ndarray  # (N, 3) finite; float32 if the file stores float32, else float64
    faces: np.ndarray | None = None  # (F, 3) triangles indexing `points`; None for a cloud
    colors: np.ndarray | None = None  # (N, 3) uint8
    normals: np.ndarray | None = None  # (N, 3) float32
    labels: np.ndarray | None = None  # (N,) integer part labels; negative where there is none
    rows: np.ndarray | None = (
        None  # (N,) increasing file row index of each point; None if all rows are present
    )
    dropped: int = 0  # invalid file rows: not finite, no-data sentinels or withheld LAS points
    excluded: int = 0  # valid rows that `subset` removed
    path: Path | None = None
    label_names: tuple[str, ...] = ()  # names that `labels` index, if the file has string labels
    up: str | None = None  # the up direction from the file, its format or its floor; in UP_DIRECTIONS
    columns: str | None = None  # the column layout that was read, in the syntax of `load(columns=)`

    @property
    def row_count(self) -> int:
        """The number of rows in the file, valid or not."""
        return len(self.points) + self.dropped + self.excluded

    @cached_property
    def bounds(self) -> np.ndarray:
        """(2, 3) float64 minimum and maximum corner, excluding vertices that no face references."""
        points = self.points
        if self.faces is not None:
            used = np.zeros(len(points), bool)
            used[self.faces] = True
            points = points[used]
        return compute_bounds(points)

    def subset(self, keep: np.ndarray) -> Shape:
        """Return the points where the (N,) bool mask `keep` is true, and the faces among them."""
        faces = None
        if self.faces is not None:
            kept_faces = self.faces[keep[self.faces].all(axis=1)]
            faces = (np.cumsum(keep) - 1)[kept_faces].astype(self.faces.dtype) if len(kept_faces) else None
        return replace(
            self,
            points=self.points[keep],
            faces=faces,
            colors=None if self.colors is None else self.colors[keep],
            normals=None if self.normals is None else self.normals[keep],
            labels=None if self.labels is None else self.labels[keep],
            rows=np.flatnonzero(keep) if self.rows is None else self.rows[keep],
            excluded=self.excluded + len(keep) - int(np.count_nonzero(keep)),
            up=getattr(keep, "up", None) or self.up,
        )

    def scatter_to_file_rows(self, values: np.ndarray, fill: float) -> np.ndarray:
        """Scatter (N, ...) per-point `values` to (row_count, ...), with `fill` in the absent rows."""
        if self.rows is None:
            return values
        row_values = np.full((self.row_count, *values.shape[1:]), fill, values.dtype)
        row_values[self.rows] = values
        return row_values
