"""Edited part labels of one shape."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fgcore.errors import InputError
from fgcore.names import normalize_name
from fgcore.shape import Shape

_LABEL_DTYPE = np.dtype("<i2")


@dataclass(frozen=True)
class PartEdit:
    """A complete labeling of a shape, which replaces the labels in its files."""

    category: str
    part_names: tuple[str, ...]
    packed_labels: bytes = field(repr=False)  # zlib of one little-endian int16 for each row of the file

    def __post_init__(self) -> None:
        names = (self.category, *self.part_names)
        if not all(isinstance(name, str) and name.strip() for name in names):
            raise InputError(f"category and part_names must be non-empty strings, not {names!r}")
        if len(set(map(normalize_name, self.part_names))) < len(self.part_names):
            raise InputError(f"part_names must be distinct, not {self.part_names!r}")

    @classmethod
    def from_labels(
        cls, shape: Shape, labels: np.ndarray, category: str, part_names: Sequence[str]
    ) -> PartEdit:
        """Pack (N,) integer `labels` for `shape.points`. They index `part_names`; -1 is no label."""
        if labels.shape != (len(shape.points),):
            raise InputError(f"labels has shape {labels.shape}; expected ({len(shape.points)},)")
        _check_range(labels, len(part_names))
        file_labels = shape.scatter_to_file_rows(labels.astype(_LABEL_DTYPE), -1)
        return cls(category, tuple(part_names), zlib.compress(file_labels.tobytes(), 1))

    def get_labels(self, shape: Shape) -> np.ndarray:
        """Return (N,) int32 labels for `shape.points`. They index `part_names`; -1 is no label."""
        expected_size = shape.row_count * _LABEL_DTYPE.itemsize
        decompressor = zlib.decompressobj()
        try:
            data = decompressor.decompress(self.packed_labels, expected_size + 1)
        except zlib.error as error:
            raise InputError(f"{shape.path}: the edited part labels are corrupt: {error}") from None
        if len(data) != expected_size or not decompressor.eof:
            raise InputError(f"{shape.path}: the edited part labels are not for {shape.row_count:,} points")
        labels = np.frombuffer(data, _LABEL_DTYPE).astype(np.int32)
        _check_range(labels, len(self.part_names))
        return labels if shape.rows is None else labels[shape.rows]

    def apply(self, shape: Shape, part_names: Sequence[str] | None = None) -> Shape:
        """Return `shape` with the edited labels as indices into `part_names` (default: the edit's).

        Parts are matched by name. A part that `part_names` lacks becomes -1.
        """
        names = self.part_names if part_names is None else tuple(part_names)
        index_by_name = {normalize_name(name): index for index, name in enumerate(names)}
        indices = [index_by_name.get(normalize_name(name), -1) for name in self.part_names]
        labels = np.array([*indices, -1], np.int32)[self.get_labels(shape)]
        return replace(shape, labels=labels, label_names=names)


def _check_range(labels: np.ndarray, part_count: int) -> None:
    low, high = labels.min(initial=-1), labels.max(initial=-1)
    if low < -1 or high >= min(part_count, np.iinfo(_LABEL_DTYPE).max):
        raise InputError(f"part labels range from {low} to {high}; expected -1 to {part_count - 1}")
