"""The categories and part names that the shapes of a data set share."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from fgcore.datasets.part_edits import PartEdit
from fgcore.names import find_name, normalize_name
from fgviewer.labeling.part_labels import merge_names
from fgviewer.state.view import Source

if TYPE_CHECKING:
    from fgcore.datasets import Dataset


class CategoryParts(NamedTuple):
    category: str
    part_names: tuple[str, ...]


def get_store_root(source: Source) -> Path:
    """Return the directory under which the edits of `source` are stored."""
    return source.dataset or source.path.parent


@dataclass(frozen=True)
class PartCatalog:
    root: Path | None = None
    dataset_parts: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # by category
    edited_parts: Mapping[str, CategoryParts] = field(default_factory=dict)  # by sample name
    corrected_classes: Mapping[str, str] = field(default_factory=dict)  # by sample name, from verdicts

    def get_class(self, source: Source) -> str | None:
        """Return the class that the data set or a verdict gives `source`. It is the category of its edit."""
        is_listed = get_store_root(source) == self.root
        return (self.corrected_classes.get(source.name) if is_listed else None) or source.truth

    def collect_parts(self, source: Source) -> dict[str, tuple[str, ...]]:
        """Return the part names by category, from the data set and the edits of all shapes but `source`."""
        if get_store_root(source) != self.root:
            return {}
        parts = dict(self.dataset_parts)
        edited = dict.fromkeys(entry for name, entry in self.edited_parts.items() if name != source.name)
        for category, part_names in edited:
            category = find_name(category, parts) or category
            parts[category] = merge_names(parts.get(category, ()), part_names)
        return parts

    def with_edit(self, source: Source, edit: PartEdit | None) -> PartCatalog:
        if get_store_root(source) != self.root:
            return self
        edited_parts = {name: entry for name, entry in self.edited_parts.items() if name != source.name}
        if edit is not None:
            edited_parts[source.name] = CategoryParts(edit.category, edit.part_names)
        return replace(self, edited_parts=edited_parts)


def read_catalog(dataset: Dataset) -> PartCatalog:
    """Read the data set's stored corrections. Call on a worker thread."""
    from fgcore.datasets.corrected import apply_corrections
    from fgcore.datasets.correction_store import CorrectionStore

    corrections = CorrectionStore(dataset).read()
    corrected = apply_corrections(dataset, corrections)
    classes = {
        name: corrected.by_name[name].truth
        for name, verdict in corrections.verdicts.items()
        if verdict.corrected_label
    }
    edited_parts = {
        name: CategoryParts(edit.category, edit.part_names)
        for name, edit in corrections.part_edits.items()
        if normalize_name(classes.get(name, edit.category)) == normalize_name(edit.category)
    }
    return PartCatalog(dataset.root, dataset.parts, edited_parts, classes)
