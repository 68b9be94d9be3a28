"""The Robustness panel: accuracy or mIoU against corruption severity, for one model or several."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent, QShowEvent
from PySide6.QtWidgets import QBoxLayout, QPushButton, QStackedWidget, QWidget

from fgviewer.jobs.runner import Job, describe_error
from fgviewer.robustness.broken_list import BrokenSampleList
from fgviewer.robustness.captioned_figure import CaptionedFigure
from fgviewer.robustness.curves import (
    PLOTTED_SEVERITIES,
    Curve,
    CurveKey,
    PlotScope,
    build_curves,
    format_metric_name,
    list_scopes,
)
from fgviewer.robustness.measurement import Measurement, MeasurementRequest, measure_models
from fgviewer.robustness.model_selector import ModelSelector, make_unique_titles
from fgviewer.widgets.controls import (
    PlaceholderLabel,
    ValueComboBox,
    make_plain_label,
    make_tool_button,
    set_optional_text,
    set_style_role,
)
from fgviewer.widgets.layouts import make_column, make_row, set_panel_layout
from fgviewer.widgets.line_plot import LinePlot, Series
from fgviewer.widgets.vector_export import VECTOR_FILE_FILTER, write_vector_figure

if TYPE_CHECKING:
    from fgviewer.window.main_window import MainWindow

MEASUREMENT_JOB = "robustness"
SUBSET_SIZES = (50, 200, 1000)
DEFAULT_SUBSET_SIZE = 200  # each shape takes 41 predictions
MIN_SCORE_RANGE = 0.1  # so that the axis does not exaggerate a change of one or two shapes
SCORE_PADDING = 0.02  # of the range; room for the ring around a marked point
WIDE_ASPECT_RATIO = 1.4
PROVENANCE_NOTE = "These corruptions are generated here, not the published ModelNet-C archive."
INTRODUCTION = (
    "Choose one model or several, and measure their accuracy under eight corruptions at five severities."
)


class RobustnessPanel(QWidget):
    def __init__(self, window: MainWindow, corrupt_shape: Callable[[], object]) -> None:
        super().__init__()
        self._corrupt_shape = corrupt_shape
        self._window, self._session, self._context = window, window.session, window.session.dataset_context
        self.measurement: Measurement | None = None
        self.curves: list[Curve] = []
        self._job: Job | None = None
        self._max_sample_count: int | None = DEFAULT_SUBSET_SIZE
        self._split_size = 0
        self._scope: PlotScope | None = None  # None: the measurement's default
        self._marked_point: tuple[CurveKey, int] | None = None  # the curve and the severity
        self._build_widgets()
        self._context.changed.connect(self._on_dataset_changed)
        self._session.result_changed.connect(self._update_status)  # the settings or a model may have changed
        self._on_dataset_changed()

    def start_measurement(self) -> None:
        if (dataset := self._context.dataset) is None or not dataset.classes:
            return  # the panel shows the cause
        names, settings = self.model_selector.names, self._session.store.state.pane.settings
        self.model_selector.set_chosen_names(names)  # showing a sample changes the view's model
        request = MeasurementRequest(
            dataset, self._context.split, self._max_sample_count, make_unique_titles(names), settings
        )
        self._job = self._session.jobs.start(
            "Measuring robustness",
            partial(measure_models, session=self._session, request=request),
            self._on_job_ended,
            self._set_measurement,
            self._on_job_failed,
            MEASUREMENT_JOB,
            lambda: self._on_job_ended(self.measurement),
        )
        self._scope = self._marked_point = None
        self._set_measurement(Measurement(request))

    def export_plot(self) -> None:
        if self.measurement is None or not self.curves:
            self._window.show_notice("Robustness curves: nothing to save yet. Measure a data set first.")
            return
        suggested_name = f"{self.measurement.request.dataset.root.name}-robustness.svg"
        if path := self._window.prompt_for_save_path("Robustness curves", suggested_name, VECTOR_FILE_FILTER):
            figure = CaptionedFigure(self.plot, self._list_caption_paragraphs())
            self._window.documents.write_file(path, partial(write_vector_figure, figure, path))

    def showEvent(self, event: QShowEvent) -> None:
        self._update_status()

    def resizeEvent(self, event: QResizeEvent) -> None:
        is_wide = self.width() > WIDE_ASPECT_RATIO * self.height()
        directions = QBoxLayout.Direction
        self._results_layout.setDirection(directions.LeftToRight if is_wide else directions.TopToBottom)

    def _build_widgets(self) -> None:
        self.model_selector = ModelSelector(self._session)
        self.subset_chooser = ValueComboBox("Shapes to measure", self._set_max_sample_count)
        self.subset_chooser.setToolTip("A subset is random, seeded, and keeps the proportions of the classes")
        self.subset_chooser.setMaximumWidth(190)
        self.start_button = QPushButton()
        self.start_button.setMinimumWidth(80)
        self.start_button.clicked.connect(
            lambda: self._job.cancel() if self._job else self.start_measurement()
        )
        self.scope_chooser = ValueComboBox("Curves to plot", self._set_scope)
        self.scope_chooser.setMaximumWidth(260)
        for chooser in (self.subset_chooser, self.scope_chooser):
            chooser.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.export_button = make_tool_button("Export…", self.export_plot, tooltip="The plot as SVG or PDF")
        self.status, self.warnings = (make_plain_label(role=role, wrap=True) for role in ("muted", "warning"))
        self.plot = LinePlot("", "Severity", percent_y=True, integer_x=True)
        self.plot.point_clicked.connect(self._on_point_clicked)
        self.broken_list, self.empty_message = BrokenSampleList(self._session), PlaceholderLabel("")
        scope_row = make_row(
            make_plain_label("Plot", "muted"), (self.scope_chooser, 9), None, self.export_button
        )
        self._results_layout = make_column(
            (make_column(scope_row, (self.plot, 1)), 2), (self.broken_list, 1), spacing=8
        )
        self._results = QWidget()
        self._results.setLayout(self._results_layout)
        corrupt_button = make_tool_button("Corrupt only the shape in the view (Shift+R)", self._corrupt_shape)
        self._empty_page = QWidget()
        self._empty_page.setLayout(
            make_column(None, self.empty_message, make_row(None, corrupt_button, None), None)
        )
        self._pages = QStackedWidget()
        self._pages.addWidget(self._empty_page)
        self._pages.addWidget(self._results)
        controls = make_row(self.model_selector, (self.subset_chooser, 9), self.start_button, None)
        self.provenance = make_plain_label(PROVENANCE_NOTE, "muted", wrap=True)
        set_panel_layout(self, controls, self.status, self.warnings, (self._pages, 1), self.provenance)

    def _on_dataset_changed(self) -> None:
        dataset = self._context.dataset
        if self.measurement is not None and self.measurement.request.dataset is not dataset:
            self._session.jobs.discard(MEASUREMENT_JOB)
            self._job = self.measurement = None
            self.model_selector.set_chosen_names(None)
        self._split_size = len(dataset.split(self._context.split)) if dataset else 0
        self._set_max_sample_count(self._max_sample_count)
        self._set_measurement(self.measurement)
        for control in (self.model_selector, self.subset_chooser, self.start_button):
            control.setEnabled(dataset is not None and bool(dataset.classes))

    def _set_max_sample_count(self, count: int | None) -> None:
        self._max_sample_count, total = count, self._split_size
        subsets = [(size, f"{size:,} of {total:,} shapes") for size in SUBSET_SIZES if size < total]
        current = count if count is not None and count < total else None
        self.subset_chooser.set_items([*subsets, (None, f"All {total:,} shapes")], current)

    def _on_job_ended(self, measurement: Measurement | None) -> None:
        self._job = None
        self._set_measurement(measurement)

    def _on_job_failed(self, error: Exception) -> None:
        self._window.show_error(describe_error(error))
        self._on_job_ended(self.measurement)

    def _set_measurement(self, measurement: Measurement | None) -> None:
        self.measurement = measurement
        self.start_button.setText("Stop" if self._job else "Measure")
        set_style_role(self.start_button, None if self._job else "primary")
        self._update_plot()
        self._update_status()

    def _set_scope(self, scope: PlotScope) -> None:
        self._scope = scope
        self._update_plot()

    def _on_point_clicked(self, curve_index: int, point_index: int) -> None:
        self._marked_point = self.curves[curve_index].key, PLOTTED_SEVERITIES[point_index]
        self._update_marked_point()
        self.broken_list.show_in_gallery()

    def _update_plot(self) -> None:
        self.curves, measurement = [], self.measurement
        has_results = measurement is not None and bool(measurement.models)
        self.empty_message.setText(self._get_empty_message())
        self._pages.setCurrentWidget(self._results if has_results else self._empty_page)
        if measurement is not None:
            scopes = list_scopes(measurement)
            scope = self._scope or next(iter(scopes))
            self.scope_chooser.set_items(scopes.items(), scope)
            self.curves = build_curves(measurement, scope)
            self.plot.title = format_metric_name(self.curves)
        self.plot.set_series([_make_series(curve) for curve in self.curves])
        self.plot.set_ranges(
            (PLOTTED_SEVERITIES[0], PLOTTED_SEVERITIES[-1]), _compute_score_range(self.curves)
        )
        self._update_marked_point()

    def _update_marked_point(self) -> None:
        key, severity = self._marked_point or (None, 0)
        index = next((index for index, curve in enumerate(self.curves) if curve.key == key), None)
        self.plot.set_marked_point(None if index is None else (index, PLOTTED_SEVERITIES.index(severity)))
        self.broken_list.set_point(None if index is None else self.curves[index], severity)

    def _get_empty_message(self) -> str:
        if (dataset := self._context.dataset) is None:
            return "Open a data set's directory (Ctrl+Shift+O) to measure a model's robustness."
        if not dataset.classes:
            return "This needs true labels: put the shapes in one subdirectory for each class."
        return "Measuring…" if self._job else INTRODUCTION

    def _update_status(self) -> None:
        if not self.isVisible():
            return
        status, warnings = "", []
        if (measurement := self.measurement) is not None:
            status = _format_coverage(measurement) if measurement.models else ""
            if self._job is None and not measurement.is_complete:
                status = f"Stopped. {status}"
            if self._is_out_of_date(measurement):
                warnings.append("Out of date: a model, the settings or the split changed. Measure again.")
            warnings += [
                *measurement.errors,
                *(text for model in measurement.models for text in model.warnings),
            ]
        set_optional_text(self.status, status)
        set_optional_text(self.warnings, "\n".join(dict.fromkeys(warnings)))

    def _is_out_of_date(self, measurement: Measurement) -> bool:
        request, settings = measurement.request, self._session.store.state.pane.settings
        return request.split != self._context.split or any(
            self._session.get_model_stamp(model.model) != model.model_stamp
            or not model.matches_settings(settings, request.dataset)
            for model in measurement.models
        )

    def _list_caption_paragraphs(self) -> list[str]:
        from fgcore.analysis.text_summary import format_evaluation_settings

        assert self.measurement is not None
        models = dict.fromkeys(curve.measurement for curve in self.curves)
        return [
            f"{self.scope_chooser.currentText()}. {_format_coverage(self.measurement)}",
            *(f"{model.title}: {format_evaluation_settings(model.robustness.clean)}." for model in models),
            *dict.fromkeys(warning for model in models for warning in model.warnings),
            PROVENANCE_NOTE,
        ]


def _make_series(curve: Curve) -> Series:
    is_partial = not curve.measurement.is_finished
    return Series(curve.name, PLOTTED_SEVERITIES, curve.scores, curve.color, dashed=is_partial, markers=True)


def _compute_score_range(curves: list[Curve]) -> tuple[float, float]:
    scores = [score for curve in curves for score in curve.scores]
    high = max([MIN_SCORE_RANGE, *scores])
    low = min([high - MIN_SCORE_RANGE, *scores])
    padding = SCORE_PADDING * (high - low)
    return low - padding, high + padding


def _format_coverage(measurement: Measurement) -> str:
    """Name the samples behind the curves, and those of the last model if it is unfinished."""
    request, last_model = measurement.request, measurement.models[-1]
    totals = dict.fromkeys(f"{model.robustness.clean.total:,}" for model in measurement.models)
    text = f"{' or '.join(totals)} shapes of {request.dataset.root.name} ({request.split}), original labels."
    done_count = last_model.robustness.clean.done
    return text if last_model.is_finished else f"{text} {last_model.title}: {done_count:,} done."
