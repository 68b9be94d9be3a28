"""The base of layouts whose part names come from `fgdataset.json`, or else from their label values."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property

from fgcore.datasets.dataset import Dataset, Sample
from fgcore.datasets.description import DESCRIPTION_FILE, Description
from fgcore.datasets.labels import index_labels
from fgcore.errors import InputError
from fgcore.shape import Shape


@dataclass(frozen=True, eq=False, repr=False)
class DescribedDataset(Dataset, ABC):
    description: Description = field(default_factory=Description)
    _part_names: dict[str, dict[int, str]] = field(default_factory=dict, init=False)

    @cached_property
    def parts(self) -> dict[str, tuple[str, ...]]:
        return {name: tuple(parts.values()) for name in self.classes if (parts := self._get_part_names(name))}

    def load(self, sample: Sample) -> Shape:
        shape = self._load_stored(sample)
        if shape.labels is None or not sample.truth:
            return shape
        if not (names := self._get_part_names(sample.truth)):
            return replace(shape, labels=None, label_names=())
        return index_labels(shape, names, sample.truth)

    def check_description(self) -> None:
        """Raise InputError if the description names parts, but for none of the classes."""
        if self.samples and self.description.parts and not any(map(self.description.get_parts, self.classes)):
            categories = " or ".join(self.description.parts)
            raise InputError(f"{self.root / DESCRIPTION_FILE}: the data set has no class {categories}")

    def _get_part_names(self, category: str) -> dict[int, str]:
        if self.description.parts:
            return self.description.get_parts(category)
        if category not in self._part_names:
            samples = [sample for sample in self.samples if sample.truth == category]
            self._part_names[category] = self._read_part_names(samples)
        return self._part_names[category]

    @abstractmethod
    def _load_stored(self, sample: Sample) -> Shape:
        """Read the shape with its label values as stored."""

    @abstractmethod
    def _read_part_names(self, samples: list[Sample]) -> dict[int, str]:
        """Return part names by ascending label value for one category's samples; empty if unlabeled."""
