"""Finding the sample that a name in another program's output refers to."""

import unicodedata
from collections import defaultdict
from pathlib import PurePosixPath

from fgcore.datasets import Dataset, Sample


class SampleMatcher:
    """Matches a sample's name, or its file's path from any machine, with or without the suffix."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._suffixes = {sample.path.suffix.casefold() for sample in dataset.samples} - {""}
        self._group_names = {
            name.casefold() for name in (*dataset.classes, *(s.split for s in dataset.samples))
        }
        # By last component: every sample, with each sequence of components that may name it.
        self._candidates: dict[str, list[tuple[tuple[str, ...], Sample]]] = defaultdict(list)
        for sample in dataset.samples:
            spellings = {sample.name, f"{sample.truth}/{sample.name.rpartition('/')[2]}"}
            if sample.row is None and sample.path.is_relative_to(dataset.root):
                spellings.add(sample.path.relative_to(dataset.root).as_posix())
            for components in filter(None, map(self._split_name, spellings)):
                self._candidates[components[-1]].append((components, sample))

    def find_sample(self, name: str) -> Sample | None:
        """None if no sample fits `name`, or several fit equally well."""
        if sample := self._dataset.by_name.get(name):
            return sample
        if not (components := self._split_name(name)):
            return None
        matches: dict[int, set[Sample]] = defaultdict(set)
        for known, sample in self._candidates.get(components[-1], ()):
            length = min(len(known), len(components))
            if known[-length:] == components[-length:] and not self._contradicts(components, length, sample):
                matches[length].add(sample)
        best = matches[max(matches, default=0)]
        return best.pop() if len(best) == 1 else None

    def _contradicts(self, components: tuple[str, ...], length: int, sample: Sample) -> bool:
        """Whether the last two directories, unless they matched, name another class or split."""
        directories = set(components[-3:-length]) & self._group_names
        return bool(directories - {sample.truth.casefold(), sample.split})

    def _split_name(self, name: str) -> tuple[str, ...]:
        path = PurePosixPath(unicodedata.normalize("NFC", name).casefold().replace("\\", "/"))
        components = (path.with_suffix("") if path.suffix in self._suffixes else path).parts
        # A spreadsheet drops the leading zeros of a name such as 007.
        return tuple(part.lstrip("0") if part.isdecimal() else part for part in components if part != "/")
