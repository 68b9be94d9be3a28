"""The color mode that shows the labels being edited. It prepares them on the pipeline's worker thread."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import count
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np

from fgcore.datasets.part_edits import PartEdit
from fgcore.errors import InputError
from fgcore.names import find_name
from fgcore.shape import Shape
from fgviewer import colors
from fgviewer.jobs.coloring import CategoricalScale, Coloring
from fgviewer.jobs.pane_data import PaneData
from fgviewer.jobs.resource_cache import ResourceCache
from fgviewer.labeling.catalog import PartCatalog
from fgviewer.labeling.part_labels import UNLABELED, PartLabels, merge_names
from fgviewer.labeling.predicted_labels import transfer_prediction
from fgviewer.state.view import Mask, Source

if TYPE_CHECKING:
    from fgcore.inference.prediction import Prediction

LABELS_COLOR = "labels"
DEFAULT_CATEGORY = "object"

# The nearest-neighbor search would otherwise be repeated after every stroke.
_predicted_labels_cache: WeakKeyDictionary[Prediction, np.ndarray] = WeakKeyDictionary()


class Origin(Enum):
    EDIT = auto()
    FILE = auto()
    PREDICTION = auto()
    NONE = auto()


LEGEND_TITLES = {
    Origin.EDIT: "Labels (edited)",
    Origin.FILE: "Labels",
    Origin.PREDICTION: "Labels (from the prediction)",
    Origin.NONE: "No labels yet",
}


@dataclass(frozen=True, eq=False)
class EditableShape:
    """A shape with its current labels. Labels are for all points of `original`, also under a mask."""

    source: Source
    original: Shape
    file_stamp: int  # of the file when `original` was read
    mask: Mask | None
    shown_rows: np.ndarray | None  # the rows of `original` that `mask` keeps; None for all
    part_labels: PartLabels
    origin: Origin
    stored_edit: PartEdit | None
    predicted: PartLabels
    has_class: bool  # whether the data set or a verdict determines the category
    shared_parts: Mapping[str, tuple[str, ...]]  # see `PartCatalog.collect_parts`
    model_parts: Mapping[str, Sequence[str]]

    @property
    def shown_labels(self) -> np.ndarray:
        return self.select_shown(self.part_labels.labels)

    @property
    def part_colors(self) -> list[str]:
        """A part has the color of the predicted part of its name, or else one that no predicted part has."""
        names, predicted_names = self.part_labels.part_names, self.predicted.part_names
        matches = [find_name(name, predicted_names) for name in names]
        free_indices = count(len(predicted_names) if any(matches) else 0)
        indices = (predicted_names.index(match) if match else next(free_indices) for match in matches)
        return [colors.get_category_color(index) for index in indices]

    def select_shown(self, values: np.ndarray) -> np.ndarray:
        """Select from per-point `values` of `original` those of the points in the pane."""
        return values if self.shown_rows is None else values[self.shown_rows]

    def get_original_rows(self, rows: np.ndarray) -> np.ndarray:
        return rows if self.shown_rows is None else self.shown_rows[rows]

    def get_shared_names(self, category: str) -> tuple[str, ...]:
        return self.shared_parts.get(find_name(category, self.shared_parts) or "", ())

    def with_labels(self, part_labels: PartLabels) -> EditableShape:
        """Replace the labels, and list after their parts those that other shapes of the category have."""
        return replace(
            self, part_labels=part_labels.extend_parts(self.get_shared_names(part_labels.category))
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class LabelColoring(Coloring):
    editable: EditableShape


def color_by_editable_labels(data: PaneData, resources: ResourceCache, catalog: PartCatalog) -> LabelColoring:
    editable = build_editable_shape(data, resources, catalog)
    scale = CategoricalScale(editable.part_labels.part_names, editable.part_colors)
    return LabelColoring(
        LEGEND_TITLES[editable.origin], scale, shape=editable.shown_labels, editable=editable
    )


def build_editable_shape(data: PaneData, resources: ResourceCache, catalog: PartCatalog) -> EditableShape:
    """The labels are the first that exist of: the edited ones, the file's, and the predicted ones."""
    pane, source = data.pane, data.pane.source
    assert source is not None
    if pane.corruption is not None and pane.corruption.severity:
        raise InputError("The labels of a corrupted shape cannot be edited.")
    shown_rows = None if pane.mask is None else np.flatnonzero(pane.mask.to_array())
    edit = pane.part_edit or resources.load_part_edit(source)
    predicted = _predict_labels(data, shown_rows)
    class_name, shared_parts = catalog.get_class(source), catalog.collect_parts(source)
    is_relabeled = class_name != source.truth
    category = class_name or predicted.category or next(reversed(shared_parts), DEFAULT_CATEGORY)
    category = find_name(category, shared_parts) or category
    if edit is not None and (not is_relabeled or find_name(edit.category, [category])):
        part_labels, origin = PartLabels.from_edit(edit, data.original), Origin.EDIT
    elif not is_relabeled and (part_labels := _read_file_labels(data, category)).part_names:
        origin = Origin.FILE
    else:
        part_labels = replace(predicted, category=category)
        part_labels = part_labels.reindex_parts(shared_parts.get(category) or predicted.part_names)
        origin = Origin.PREDICTION if (part_labels.labels != UNLABELED).any() else Origin.NONE
    return EditableShape(
        source=source,
        original=data.original,
        file_stamp=resources.load_shape(source).stamp,
        mask=pane.mask,
        shown_rows=shown_rows,
        part_labels=part_labels,
        origin=origin,
        stored_edit=edit,
        predicted=predicted,
        has_class=class_name is not None,
        shared_parts=shared_parts,
        model_parts=data.info.parts or resources.get_model(pane.parts_model).info.parts,
    ).with_labels(part_labels)


def _predict_labels(data: PaneData, shown_rows: np.ndarray | None) -> PartLabels:
    """The category is empty, and every point is UNLABELED, if the shape fits none of the model's."""
    prediction, segmentation = data.part_prediction, data.segmentation
    assert prediction is not None and segmentation is not None
    if prediction not in _predicted_labels_cache:
        labels = np.full(len(data.original.points), UNLABELED, np.int16)
        shown_labels = transfer_prediction(data.shape, lambda positions: prediction.parts_at(positions)[0])
        labels[slice(None) if shown_rows is None else shown_rows] = shown_labels
        _predicted_labels_cache[prediction] = labels
    labels = _predicted_labels_cache[prediction]
    return PartLabels(segmentation.category or "", tuple(segmentation.names), labels)


def _read_file_labels(data: PaneData, category: str) -> PartLabels:
    """Name the file's labels as the "truth" color mode does. There are no parts if it has no part labels."""
    from fgviewer.jobs.part_scores import name_labels

    assert data.segmentation is not None
    labels = data.original.labels
    names = name_labels(labels, data.true_parts, data.segmentation.names)
    if labels is None or not names:
        return PartLabels(category, (), np.empty(0, np.int16))
    file_labels = PartLabels(category, names, np.maximum(labels, UNLABELED).astype(np.int16))
    return file_labels.reindex_parts(merge_names((), names))  # "Leg" and "leg" are one part
