"""The dialog that exports the 3D view as a figure."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QRectF, QSize, Qt, QTimer
from PySide6.QtGui import QBrush, QColor, QImage
from PySide6.QtWidgets import QCheckBox, QProgressBar, QSpinBox

from fgcore.errors import InputError
from fgviewer.viewport.figure import TiledFigure, render_figure
from fgviewer.viewport.figure_options import BACKGROUNDS, OVERLAYS, SIDE_RANGE, FigureOptions
from fgviewer.viewport.viewport import Viewport
from fgviewer.widgets.controls import PaintedWidget, Painter, ValueComboBox, make_plain_label
from fgviewer.widgets.form_dialog import FormDialog
from fgviewer.widgets.layouts import make_row
from fgviewer.widgets.theme import Theme
from fgviewer.window.documents import DocumentController, write_png

DEFAULT_WIDTH = 2400
PREVIEW_SIZE = QSize(480, 320)
CHECKER_SIZE = 8
TILE_INTERVAL_MS = 10  # long enough for pending input and repaints


class FigurePreview(PaintedWidget):
    def __init__(self) -> None:
        super().__init__(PREVIEW_SIZE.height())
        self.image = QImage()
        self._checkerboard = QImage(2, 2, QImage.Format.Format_RGB32)
        self._checkerboard.fill(QColor("#ffffff"))
        for index in range(2):
            self._checkerboard.setPixelColor(index, index, QColor("#e3e5e9"))

    def draw(self, painter: Painter, theme: Theme) -> None:
        size = self.image.size().scaled(self.size() - QSize(2, 2), Qt.AspectRatioMode.KeepAspectRatio)
        target = QRectF(0, 0, size.width(), size.height())
        target.moveCenter(QRectF(self.rect()).center())
        painter.fillRect(target.adjusted(-1, -1, 1, 1), QColor(theme.border))
        painter.fillRect(target, QBrush(self._checkerboard.scaled(2 * CHECKER_SIZE, 2 * CHECKER_SIZE)))
        painter.setRenderHint(Painter.RenderHint.SmoothPixmapTransform)
        painter.drawImage(target, self.image)


class FigureDialog(FormDialog):
    def __init__(self, viewport: Viewport, documents: DocumentController) -> None:
        super().__init__(viewport.window(), "Export a figure", "Save…")
        self._viewport, self._documents = viewport, documents
        height = round(DEFAULT_WIDTH * viewport.height() / viewport.width() / 10) * 10
        defaults = FigureOptions((DEFAULT_WIDTH, min(height, SIDE_RANGE[1])))
        self.preview = FigurePreview()
        self.width_field = self._make_size_field("Width", defaults.size[0])
        self.height_field = self._make_size_field("Height", defaults.size[1])
        self.background = ValueComboBox("Background", lambda _: self._update_preview())
        self.background.set_items(BACKGROUNDS.items(), defaults.background)
        self.overlays = {key: QCheckBox(text) for key, text in OVERLAYS.items()}
        for key, check_box in self.overlays.items():
            check_box.setChecked(key in defaults.overlays)
            check_box.toggled.connect(self._update_preview)
        self.form.addRow(self.preview)
        self.form.addRow("Size", make_row(self.width_field, make_plain_label("×"), self.height_field, None))
        self.form.addRow("Background", self.background)
        self.form.addRow("Include", make_row(*self.overlays.values(), None, spacing=14))
        self.progress_bar = QProgressBar(textVisible=False)
        self.form.addRow("Rendering", self.progress_bar)
        self.end_form()
        self._set_rendering(False)
        self._update_preview()

    def get_options(self, size: tuple[int, int] | None = None) -> FigureOptions:
        return FigureOptions(
            size or (self.width_field.value(), self.height_field.value()),
            self.background.values[self.background.currentIndex()],
            frozenset(key for key, check_box in self.overlays.items() if check_box.isChecked()),
        )

    def accept(self) -> None:
        options = self.get_options()
        if (path := self._documents.prompt_for_output_path("Save the figure", "PNG images", ".png")) is None:
            return
        try:
            figure = TiledFigure(self._viewport, options)
        except InputError as error:
            self.show_validation_error(str(error))
            return
        self.show_validation_error("")
        self._set_rendering(True)
        self._render_next_tile(figure, path)

    def done(self, result: int) -> None:
        self._set_rendering(False)
        super().done(result)

    def _set_rendering(self, is_rendering: bool) -> None:
        self._is_rendering = is_rendering
        self.form.setRowVisible(self.progress_bar, is_rendering)
        fields = self.width_field, self.height_field, self.background, *self.overlays.values()
        for widget in (*fields, self.accept_button):
            widget.setEnabled(not is_rendering)
        # Each tile invalidates the view, and redrawing it would cost as much again.
        self._viewport.canvas.setUpdatesEnabled(not is_rendering)

    def _render_next_tile(self, figure: TiledFigure, path: Path) -> None:
        """Only the GUI thread can render. It handles events, such as Cancel, between tiles."""
        if not self._is_rendering:
            return
        try:
            figure.render_next_tile()
        except InputError as error:
            self._set_rendering(False)
            self.show_validation_error(str(error))
            return
        if figure.is_complete:
            self._documents.write_in_background(path, partial(write_png, figure.image, path))
            super().accept()
            return
        self.progress_bar.setRange(0, len(figure.tiles))
        self.progress_bar.setValue(figure.rendered_count)
        QTimer.singleShot(TILE_INTERVAL_MS, self, partial(self._render_next_tile, figure, path))

    def _make_size_field(self, name: str, value: int) -> QSpinBox:
        field = QSpinBox(minimum=SIDE_RANGE[0], maximum=SIDE_RANGE[1], singleStep=100, suffix=" px")
        field.setValue(value)
        field.setAccessibleName(name)
        field.setKeyboardTracking(False)
        field.valueChanged.connect(self._update_preview)
        return field

    def _update_preview(self) -> None:
        bounds = PREVIEW_SIZE * self.devicePixelRatioF()
        size = QSize(*self.get_options().size).scaled(bounds, Qt.AspectRatioMode.KeepAspectRatio)
        size = size.expandedTo(QSize(SIDE_RANGE[0], SIDE_RANGE[0]))
        self.preview.image = render_figure(self._viewport, self.get_options((size.width(), size.height())))
        self.preview.update()
