"""The part labels of one shape as an immutable value, and the operations that edit them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fgcore.datasets.part_edits import PartEdit
from fgcore.errors import InputError
from fgcore.names import find_name
from fgcore.shape import Shape

UNLABELED = -1
MAX_NAME_LENGTH = 64


@dataclass(frozen=True, eq=False)
class PartLabels:
    category: str
    part_names: tuple[str, ...]
    labels: np.ndarray  # (N,) int16 indices into `part_names`, or UNLABELED

    @classmethod
    def from_edit(cls, edit: PartEdit, shape: Shape) -> PartLabels:
        return cls(edit.category, edit.part_names, edit.get_labels(shape).astype(np.int16))

    def to_edit(self, shape: Shape) -> PartEdit:
        return PartEdit.from_labels(shape, self.labels, self.category, self.part_names)

    def is_equal(self, other: PartLabels) -> bool:
        has_same_names = (self.category, self.part_names) == (other.category, other.part_names)
        return has_same_names and np.array_equal(self.labels, other.labels)

    def count_points(self) -> np.ndarray:
        """Return (P + 1,) point counts: one for each part, and last the unlabeled points."""
        return np.roll(np.bincount(self.labels + 1, minlength=len(self.part_names) + 1), -1)

    def assign_labels(self, rows: np.ndarray, values: np.ndarray | int) -> PartLabels:
        labels = self.labels.copy()
        labels[rows] = values
        return replace(self, labels=labels)

    def reindex_parts(self, part_names: Sequence[str]) -> PartLabels:
        """Return the labels as indices into `part_names`. A part that it lacks becomes UNLABELED."""
        matches = (find_name(name, part_names) for name in self.part_names)
        lookup = [UNLABELED if match is None else part_names.index(match) for match in matches]
        return replace(self._map_labels(lookup), part_names=tuple(part_names))

    def extend_parts(self, names: Iterable[str]) -> PartLabels:
        """Append those of `names` that are not parts yet."""
        return replace(self, part_names=merge_names(self.part_names, names))

    def add_part(self, name: str) -> PartLabels:
        return replace(self, part_names=(*self.part_names, _validate_part_name(name, self.part_names)))

    def rename_part(self, name: str, new_name: str) -> PartLabels:
        new_name = _validate_part_name(new_name, [other for other in self.part_names if other != name])
        return replace(self, part_names=tuple(new_name if old == name else old for old in self.part_names))

    def remove_part(self, name: str) -> PartLabels:
        """Remove the part `name`. Its points become UNLABELED."""
        return self.reindex_parts([other for other in self.part_names if other != name])

    def swap_parts(self, first_name: str, second_name: str) -> PartLabels:
        first, second = self.part_names.index(first_name), self.part_names.index(second_name)
        lookup = list(range(len(self.part_names)))
        lookup[first], lookup[second] = second, first
        return self._map_labels(lookup)

    def merge_parts(self, source_name: str, target_name: str) -> PartLabels:
        """Give the points of `source_name` the label `target_name`. Both stay in `part_names`."""
        lookup = list(range(len(self.part_names)))
        lookup[self.part_names.index(source_name)] = self.part_names.index(target_name)
        return self._map_labels(lookup)

    def _map_labels(self, lookup: Sequence[int]) -> PartLabels:
        return replace(self, labels=np.array([*lookup, UNLABELED], np.int16)[self.labels])


def merge_names(names: Iterable[str], added_names: Iterable[str]) -> tuple[str, ...]:
    """Return `names`, followed by those of `added_names` that differ from them in more than spelling."""
    merged = list(names)
    for name in added_names:
        if find_name(name, merged) is None:
            merged.append(name)
    return tuple(merged)


def validate_name(name: str) -> str:
    """Return a part's or category's `name` with its white space collapsed, or raise InputError."""
    name = " ".join(name.split())
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise InputError(f"A name needs 1 to {MAX_NAME_LENGTH} characters; this one has {len(name):,}.")
    return name


def _validate_part_name(name: str, existing_names: Sequence[str]) -> str:
    name = validate_name(name)
    if (existing := find_name(name, existing_names)) is not None:
        raise InputError(f"There already is a part named {existing!r}.")
    return name
