"""The edits that a user can make, and the options of the painting tools."""

from dataclasses import replace
from enum import Enum
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QObject, Signal

from fgcore.errors import InputError
from fgcore.names import find_name
from fgviewer.labeling.color_mode import EditableShape, Origin
from fgviewer.labeling.editor import LabelEditor
from fgviewer.labeling.part_labels import UNLABELED, PartLabels, validate_name

BRUSH_RADIUS_RANGE = (2, 120)  # pixels
DEFAULT_BRUSH_RADIUS = 18


class SpecialLabel(Enum):
    NONE = "No label"
    PREDICTED = "Prediction"


type Label = str | SpecialLabel  # a string is a part's name


class Assignment(NamedTuple):
    rows: np.ndarray  # of the pane's points
    labels: np.ndarray  # their new labels


class LabelCommands(QObject):
    changed = Signal()  # an option, or the editor's state

    def __init__(self, editor: LabelEditor, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.editor = editor
        self.brush_radius, self.visible_only = DEFAULT_BRUSH_RADIUS, True
        self._label: Label | None = None
        self._replaced_label: Label | None = None
        editor.changed.connect(self.changed)

    @property
    def part_names(self) -> tuple[str, ...]:
        return self.editor.editable.part_labels.part_names if self.editor.editable else ()

    @property
    def label(self) -> Label:
        """What the tools paint: the chosen label if this shape has it, or else its first part."""
        return self._resolve_label(self._label) or next(iter(self.part_names), SpecialLabel.NONE)

    @property
    def part_name(self) -> str | None:
        return label if isinstance(label := self.label, str) else None

    @property
    def replaced_label(self) -> Label | None:
        """The only label that the tools paint over; None for any."""
        return self._resolve_label(self._replaced_label)

    def set_label(self, label: Label) -> None:
        self._label = label
        self.changed.emit()

    def set_replaced_label(self, label: Label | None) -> None:
        self._replaced_label = label
        self.changed.emit()

    def set_brush_radius(self, radius: int) -> None:
        self.brush_radius = min(max(radius, BRUSH_RADIUS_RANGE[0]), BRUSH_RADIUS_RANGE[1])
        self.changed.emit()

    def scale_brush(self, steps: float) -> None:
        """Change the radius by 15% for each step, and by at least one pixel."""
        change = max(abs(self.brush_radius * (1.15**steps - 1)), 1)
        self.set_brush_radius(self.brush_radius + round(change * np.sign(steps)))

    def set_through_shape(self, is_through: bool) -> None:
        self.visible_only = not is_through
        self.changed.emit()

    def pick_label(self, row: int) -> None:
        """Choose the label of the pane's point `row`."""
        if (editable := self.editor.editable) is not None:
            self.set_label((*self.part_names, SpecialLabel.NONE)[editable.shown_labels[row]])

    def plan_assignment(self, editable: EditableShape, rows: np.ndarray, label: Label) -> Assignment:
        """Return those of the pane's `rows` that painting `label` would change, with their new labels."""
        original_rows = editable.get_original_rows(rows)
        current = editable.part_labels.labels[original_rows]
        if label is SpecialLabel.PREDICTED:
            predicted = replace(editable.predicted, labels=editable.predicted.labels[original_rows])
            labels = predicted.reindex_parts(self.part_names).labels
            labels = np.where(labels == UNLABELED, current, labels)
        else:
            labels = np.full_like(current, self._get_index(label))
        is_changed = labels != current
        if self.replaced_label is not None:
            is_changed &= current == self._get_index(self.replaced_label)
        return Assignment(rows[is_changed], labels[is_changed])

    def paint_rows(self, undo_label: str, rows: np.ndarray, label: Label) -> int:
        """Paint the pane's points `rows`, and return how many of them changed."""
        if (editable := self.editor.editable) is None or self._resolve_label(label) != label:
            return 0
        changed_rows, labels = self.plan_assignment(editable, rows, label)
        original_rows = editable.get_original_rows(changed_rows)
        self.editor.apply_edit(
            undo_label, lambda part_labels: part_labels.assign_labels(original_rows, labels)
        )
        return len(changed_rows)

    def accept_prediction(self) -> None:
        """Label every point as predicted. This also saves the labels that an unlabeled shape starts with."""
        if (editable := self.editor.editable) is None:
            return
        part_labels, predicted = editable.part_labels, editable.predicted
        if not editable.get_shared_names(part_labels.category):  # else the category's parts are settled
            part_labels = part_labels.extend_parts(predicted.part_names)
        labels = predicted.reindex_parts(part_labels.part_names).labels
        rows = np.flatnonzero(labels != UNLABELED)
        accepted = part_labels.assign_labels(rows, labels[rows])
        if not len(rows):
            self.editor.session.failed.emit(
                f"The model predicts no part of the category {accepted.category!r}."
            )
        elif editable.origin is Origin.PREDICTION or not accepted.is_equal(editable.part_labels):
            self.editor.save_labels("Accept the prediction", accepted)

    def clear_labels(self) -> None:
        """Remove every label, and the parts that only this shape has."""
        if (editable := self.editor.editable) is not None:
            names = editable.get_shared_names(editable.part_labels.category)
            self.editor.apply_edit(
                "Clear the labels", lambda labels: labels.reindex_parts(()).extend_parts(names)
            )

    def add_part(self, name: str) -> bool:
        is_added = self.editor.apply_edit("Add a part", lambda labels: labels.add_part(name))
        if is_added:
            self.set_label(validate_name(name))
        return is_added

    def rename_part(self, new_name: str) -> None:
        if (name := self.part_name) and self.editor.apply_edit(
            f"Rename {name}", lambda labels: labels.rename_part(name, new_name)
        ):
            self.set_label(validate_name(new_name))

    def remove_part(self) -> None:
        if name := self.part_name:
            self.editor.apply_edit(f"Remove {name}", lambda labels: labels.remove_part(name))

    def swap_part_with(self, other: str) -> None:
        if name := self.part_name:
            self.editor.apply_edit(f"Swap {name} and {other}", lambda labels: labels.swap_parts(name, other))

    def merge_part_into(self, other: str) -> None:
        if name := self.part_name:
            self.editor.apply_edit(
                f"Merge {name} into {other}", lambda labels: labels.merge_parts(name, other)
            )

    def set_category(self, name: str) -> None:
        """Set the category of a shape without a class. One without labels starts over with its parts."""
        editable, store = self.editor.editable, self.editor.session.store
        if editable is None:
            return
        if editable.has_class:
            self.editor.session.failed.emit(
                "The category is this sample's class. Relabel the sample to change it."
            )
            return
        try:
            name = validate_name(name)
        except InputError as error:
            self.editor.session.failed.emit(str(error))
            return
        category = find_name(name, [*editable.shared_parts, *editable.model_parts]) or name
        has_labels = editable.origin in (Origin.EDIT, Origin.FILE)
        if category in editable.model_parts and not has_labels:
            store.change_pane("Change category", self.editor.pane_index, category=category)
            return
        shared_names = editable.get_shared_names(category)

        def change_category(labels: PartLabels) -> PartLabels:
            if category == labels.category:
                return labels
            if shared_names and not has_labels:
                labels = labels.reindex_parts(shared_names)
            return replace(labels, category=category)

        self.editor.apply_edit("Change category", change_category)

    def _resolve_label(self, label: Label | None) -> Label | None:
        return find_name(label, self.part_names) if isinstance(label, str) else label

    def _get_index(self, label: Label) -> int:
        return self.part_names.index(label) if isinstance(label, str) else UNLABELED
