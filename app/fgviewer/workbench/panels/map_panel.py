"""A 2D map of the evaluated shapes, on which shapes with similar embeddings lie together."""

import numpy as np
from PySide6.QtGui import QColor

from fgcore.analysis.results import Evaluation, get_error_sort_key
from fgviewer import colors
from fgviewer.jobs.runner import Job
from fgviewer.widgets.controls import NameComboBox, make_plain_label
from fgviewer.widgets.layouts import make_row
from fgviewer.widgets.scatter_plot import PointGroup, PointLabel, ScatterPlot
from fgviewer.workbench.controller import WorkbenchController
from fgviewer.workbench.panels.base import WorkbenchPanel
from fgviewer.workbench.selection import SampleFilter

BY_TRUTH, BY_LABEL, BY_ERROR, BY_UNKNOWN = MODES = (
    "True class",
    "Predicted class",
    "Mistakes",
    "Unknown shapes",
)
HINT = (
    "Click a dot to open it, draw around dots to list them, and scroll to zoom. Only proximity has meaning."
)
LOW_IOU = 0.5
UNLISTED_OPACITY = 0.3
MAP_JOB = "map"


class MapPanel(WorkbenchPanel):
    def __init__(self, controller: WorkbenchController) -> None:
        super().__init__(controller)
        self._requested: Evaluation | None = None
        self._mapped: Evaluation | None = None  # against the original labels, which do not move the dots
        self._positions = np.zeros((0, 2))
        self._names: list[str] = []
        self.mode = NameComboBox("Color by", self.refresh, MODES, 13)
        self.scatter_plot = ScatterPlot("Embedding map")
        self.legend = make_plain_label("", "muted")
        self.legend.setMinimumWidth(1)
        self.set_body(
            make_row(self.mode, (self.legend, 1), self.make_export_button("Embedding map")),
            (self.scatter_plot, 1),
            make_plain_label(HINT, "muted", wrap=True),
        )
        self.scatter_plot.describe_point = self._describe_point
        self.scatter_plot.point_clicked.connect(lambda row: controller.show_sample(self._names[row]))
        self.scatter_plot.points_selected.connect(self._list_points)
        self.model.playlist_changed.connect(self.refresh_if_visible)
        self.model.view_changed.connect(self._mark_current_sample)

    def get_empty_message(self) -> str:
        if message := super().get_empty_message():
            return message
        assert self.model.run is not None
        evaluation = self.model.run.evaluation
        if not evaluation.has_embeddings:
            return f"The map needs embeddings, and {evaluation.model} has none. An NPZ file can hold them."
        if self.model.is_evaluating:
            return "The map is drawn when the evaluation ends."
        if self._requested is not evaluation:
            self._start_mapping(evaluation)
        return "" if self._mapped is evaluation else "Drawing the map…"

    def refresh(self) -> None:
        evaluation, dataset, playlist = self.model.evaluation, self.model.scored_dataset, self.model.playlist
        assert evaluation is not None and dataset is not None and playlist is not None
        mode, legend = self.mode.currentText(), ""
        class_indices = evaluation.truth if dataset.classes and mode != BY_LABEL else evaluation.predicted
        if mode in (BY_TRUTH, BY_LABEL):
            present = np.unique(class_indices).tolist()
            masks = [(colors.get_category_color(index), class_indices == index) for index in present]
        elif mode == BY_UNKNOWN:
            is_unknown = np.array([outcome.unknown for outcome in evaluation.outcomes])
            masks = [(colors.NO_VALUE, ~is_unknown), (colors.get_category_color(3), is_unknown)]
            legend = f"Pink: {is_unknown.sum():,} shapes unlike every class"
        else:
            is_wrong = np.array([o.wrong if o.iou is None else o.iou < LOW_IOU for o in evaluation.outcomes])
            masks = [(colors.RIGHT_MUTED, ~is_wrong), (colors.WRONG, is_wrong)]
            criterion = f"with an IoU under {LOW_IOU:.0%}" if evaluation.parts else "mistakes"
            legend = f"Red: {is_wrong.sum():,} {criterion}"
        is_listed = np.array([name in playlist.row_by_name for name in self._names])
        groups = [
            PointGroup(_make_translucent(color), np.flatnonzero(mask & ~is_listed)) for color, mask in masks
        ]
        groups += [PointGroup(QColor(color), np.flatnonzero(mask & is_listed)) for color, mask in masks]
        class_sizes = np.bincount(class_indices)
        labels = [
            PointLabel(evaluation.classes[index], _find_medoid(self._positions[class_indices == index]))
            for index in np.argsort(-class_sizes, kind="stable")[: np.count_nonzero(class_sizes)]
        ]
        self.scatter_plot.set_data(self._positions, groups, labels)
        self.legend.setText(legend)
        self._mark_current_sample()

    def _start_mapping(self, evaluation: Evaluation) -> None:
        def compute_positions(job: Job) -> np.ndarray:
            from fgcore.analysis.embedding_map import map_embeddings

            return map_embeddings(evaluation.embeddings)

        def on_mapped(positions: np.ndarray) -> None:
            self._mapped, self._positions, self._names = evaluation, positions, list(evaluation.by_name)
            self.refresh_if_visible()

        self._requested = evaluation
        self.model.jobs.start(None, compute_positions, on_mapped, key=MAP_JOB)

    def _mark_current_sample(self) -> None:
        sample = self.model.current_sample
        is_mapped = sample is not None and self._mapped is not None and sample.name in self._mapped.by_name
        self.scatter_plot.set_marked_row(self._names.index(sample.name) if sample and is_mapped else None)

    def _describe_point(self, row: int) -> str:
        assert self.model.evaluation is not None
        outcome = self.model.evaluation.outcomes[row]
        if outcome.iou is not None:
            return f"{outcome.sample.name}: {outcome.truth}, IoU {outcome.iou:.0%}"
        return (
            f"{outcome.sample.name}: {outcome.truth} predicted as {outcome.label}, {outcome.confidence:.0%}"
        )

    def _list_points(self, rows: list[int]) -> None:
        assert self.model.evaluation is not None
        outcomes = sorted((self.model.evaluation.outcomes[row] for row in rows), key=get_error_sort_key)
        if outcomes:
            names = tuple(outcome.sample.name for outcome in outcomes)
            self.controller.apply_filter(SampleFilter("Selected on the map", names=names))
        else:
            self.model.update_selection(sample_filter=None)


def _make_translucent(color: str) -> QColor:
    translucent = QColor(color)
    translucent.setAlphaF(UNLISTED_OPACITY)
    return translucent


def _find_medoid(positions: np.ndarray) -> np.ndarray:
    """Return the position nearest the median, so that the label of a split class lies on one of its dots."""
    return positions[np.linalg.norm(positions - np.median(positions, axis=0), axis=1).argmin()]
