"""The interface that every data set layout implements."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from fgcore import formats
from fgcore.settings import check_choice
from fgcore.shape import Shape

SPLITS = ("train", "val", "test")


@dataclass(frozen=True, slots=True)
class Sample:
    name: str  # unique in its data set; may change when files are added
    path: Path
    truth: str  # class or category; empty in a data set without classes
    split: str  # one of SPLITS; empty in a data set without splits
    row: int | None = None  # index in `path`, if that file holds many shapes


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """A list of samples whose shapes are read on demand."""

    root: Path
    samples: tuple[Sample, ...]
    kind: str = "folder"  # or "modelnet10", "modelnet40", "shapenetpart", "shapenetcore", "scanobjectnn"
    up: str = "auto"
    terms: str = ""
    skipped: tuple[Path, ...] = ()  # shape files that belong to no sample

    @cached_property
    def classes(self) -> tuple[str, ...]:
        return tuple(sorted({sample.truth for sample in self.samples} - {""}))

    @cached_property
    def parts(self) -> dict[str, tuple[str, ...]]:
        """Part names in label order, for each category that has part labels."""
        return {}

    @cached_property
    def by_name(self) -> dict[str, Sample]:
        return {sample.name: sample for sample in self.samples}

    def split(self, name: str) -> list[Sample]:
        """Return the samples of split `name`: one of `SPLITS`, "all", or "" for those without a split."""
        check_choice("split", name, (*SPLITS, "all") if name else ("",))
        return [sample for sample in self.samples if name in (sample.split, "all")]

    def as_category(self, name: str) -> Dataset:
        """Return a copy in which every sample has the category `name`."""
        return replace(self, samples=tuple(replace(sample, truth=name) for sample in self.samples))

    def load(self, sample: Sample) -> Shape:
        """Read the shape in file coordinates. Its (N,) labels index `parts[sample.truth]`; -1 is no label."""
        return formats.load(sample.path)

    def get_label_path(self, sample: Sample) -> Path | None:
        """Return the file other than `sample.path` that `load` reads part labels from, if there is one."""
        return None

    def get_edit_digest(self, sample: Sample) -> bytes:
        """Return a digest, for cache keys, of the corrections that `load` applies; empty if none apply."""
        return b""

    def __repr__(self) -> str:
        return f"Dataset({self.root}, {self.kind}, {len(self.samples)} samples, {len(self.classes)} classes)"
