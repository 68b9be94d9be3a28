"""A view of a data set with class corrections and part edits applied."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from fgcore.datasets.corrections import Corrections, read_corrections
from fgcore.datasets.dataset import Dataset, Sample
from fgcore.datasets.part_edits import PartEdit
from fgcore.names import find_name, normalize_name
from fgcore.shape import Shape


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CorrectedDataset(Dataset):
    """Has the names, paths, splits and order of `original`."""

    original: Dataset
    corrections: Corrections

    @cached_property
    def relabeled(self) -> frozenset[str]:
        """Names of the samples whose class differs from that in `original`."""
        pairs = zip(self.samples, self.original.samples, strict=True)
        return frozenset(sample.name for sample, original in pairs if sample.truth != original.truth)

    @cached_property
    def parts(self) -> dict[str, tuple[str, ...]]:
        """The original part names, followed by those that only edits use, so that indices stay valid."""
        parts = {name: self.original.parts[name] for name in self.classes if name in self.original.parts}
        for sample in self.samples:
            if sample.truth and (edit := self._get_part_edit(sample)):
                known = parts.get(sample.truth, ())
                added = (name for name in edit.part_names if find_name(name, known) is None)
                parts[sample.truth] = (*known, *added)
        return parts

    def load(self, sample: Sample) -> Shape:
        sample = self.by_name[sample.name]
        shape = self.original.load(self.original.by_name[sample.name])
        if edit := self._get_part_edit(sample):
            return edit.apply(shape, self.parts.get(sample.truth))
        if self._has_stale_labels(sample):
            return replace(shape, labels=None, label_names=())
        return shape

    def as_category(self, name: str) -> Dataset:
        return apply_corrections(self.original.as_category(name), self.corrections)

    def get_label_path(self, sample: Sample) -> Path | None:
        return self.original.get_label_path(self.original.by_name[sample.name])

    def get_edit_digest(self, sample: Sample) -> bytes:
        sample = self.by_name[sample.name]
        if edit := self._get_part_edit(sample):
            names = ascii((edit.part_names, self.parts.get(sample.truth)))
            return hashlib.sha256(names.encode() + edit.packed_labels).digest()
        return b"no part labels" if self._has_stale_labels(sample) and sample.truth in self.parts else b""

    def _get_part_edit(self, sample: Sample) -> PartEdit | None:
        edit = self.corrections.part_edits.get(sample.name)
        if edit and sample.name in self.relabeled and find_name(edit.category, [sample.truth]) is None:
            return None  # it labels the parts of the previous category
        return edit

    def _has_stale_labels(self, sample: Sample) -> bool:
        """Whether labels in the sample's files would not index `parts[sample.truth]`."""
        has_only_edits = sample.truth in self.parts and sample.truth not in self.original.parts
        return sample.name in self.relabeled or has_only_edits


def apply_corrections(dataset: Dataset, corrections: Corrections | str | Path) -> CorrectedDataset:
    """Return `dataset` with corrected classes in `sample.truth` and edited labels in `parts` and `load`.

    `corrections` may be the path of a verdicts file. A sample without a class takes the category of its
    part edit. A relabeled sample has no part labels unless it was edited for its new category.
    """
    if isinstance(dataset, CorrectedDataset):
        dataset = dataset.original
    if not isinstance(corrections, Corrections):
        corrections = read_corrections(Path(corrections), dataset)
    spellings = {normalize_name(name): name for name in dataset.classes}

    def correct_sample(sample: Sample) -> Sample:
        verdict, edit = corrections.verdicts.get(sample.name), corrections.part_edits.get(sample.name)
        corrected_label = (verdict.corrected_label or "").strip() if verdict else ""
        truth = corrected_label or sample.truth or (edit.category if edit else "")
        if truth == sample.truth:
            return sample
        return replace(sample, truth=spellings.setdefault(normalize_name(truth), truth))

    return CorrectedDataset(
        dataset.root,
        tuple(map(correct_sample, dataset.samples)),
        dataset.kind,
        dataset.up,
        dataset.terms,
        dataset.skipped,
        original=dataset,
        corrections=corrections,
    )
