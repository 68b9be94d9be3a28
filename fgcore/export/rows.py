"""The rows of a labeled export, in blocks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fgcore.formats.fields import COLOR, NORMAL, POSITION
from fgcore.shape import Shape

ProgressCallback = Callable[[int, int], None]  # receives (written rows, total rows); may raise to cancel


@dataclass(frozen=True)
class LabeledRows:
    shape: Shape
    fields: Mapping[str, np.ndarray]  # scalar fields, (N,) each
    part_names: Sequence[str]
    progress: ProgressCallback | None = None

    @property
    def includes_dropped_rows(self) -> bool:
        """Whether dropped rows are written too, so that row indices equal those of the source."""
        return self.shape.rows is not None and not self.shape.excluded

    def __len__(self) -> int:
        return self.shape.row_count if self.includes_dropped_rows else len(self.shape.points)

    @property
    def faces(self) -> np.ndarray | None:
        faces, rows = self.shape.faces, self.shape.rows
        return rows[faces] if faces is not None and rows is not None and self.includes_dropped_rows else faces

    def collect_columns(self, include_row_index: bool) -> dict[str, np.ndarray]:
        """Return an (N,) array for each field name."""
        shape = self.shape
        columns: dict[str, np.ndarray] = {}
        for names, values in ((POSITION, shape.points), (NORMAL, shape.normals), (COLOR, shape.colors)):
            if values is not None:
                columns.update(zip(names, values.T, strict=True))
        columns.update(self.fields)
        if shape.labels is not None:
            columns["source_label"] = shape.labels.astype(np.int32, copy=False)
        if include_row_index and shape.rows is not None:
            columns["row"] = shape.rows.astype(np.int32)
        return columns

    def iterate_slices(self, count: int, size: int) -> Iterator[slice]:
        """Split `count` rows into slices of at most `size`, and report progress before each."""
        for start in range(0, count, size):
            if self.progress:
                self.progress(start, count)
            yield slice(start, min(start + size, count))

    def iterate_records(self, size: int) -> Iterator[np.ndarray]:
        """Yield little-endian structured arrays. A dropped row has NaN coordinates and part -1."""
        columns = self.collect_columns(include_row_index=not self.includes_dropped_rows)
        dtype = np.dtype([(name, values.dtype.newbyteorder("<")) for name, values in columns.items()])
        dropped_record = np.zeros((), dtype)
        for name, values in columns.items():
            dropped_record[name] = np.nan if name in POSITION else -1 if values.dtype.kind == "i" else 0
        for row_slice in self.iterate_slices(len(self), size):
            block = np.empty(row_slice.stop - row_slice.start, dtype)
            target_rows: slice | np.ndarray = slice(None)
            if self.includes_dropped_rows and self.shape.rows is not None:
                block[:] = dropped_record
                point_slice = slice(*np.searchsorted(self.shape.rows, [row_slice.start, row_slice.stop]))
                target_rows, row_slice = self.shape.rows[point_slice] - row_slice.start, point_slice
            for name, values in columns.items():
                block[name][target_rows] = values[row_slice]
            yield block
