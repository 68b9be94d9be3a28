"""Plots and heat maps as SVG and PDF files."""

from pathlib import Path
from typing import Protocol

from PySide6.QtCore import QBuffer, QIODevice, QMarginsF, QPoint, QRect, QSize, QSizeF
from PySide6.QtGui import QPageSize, QPaintDevice, QPainter, QPdfWriter

from fgcore.errors import InputError
from fgcore.system.atomic_write import atomic_path

VECTOR_FILE_FILTER = "SVG (*.svg);;PDF (*.pdf)"
PIXELS_PER_INCH = 96


class VectorFigure(Protocol):
    def get_export_size(self) -> QSize:
        """Return the figure's size in pixels at `PIXELS_PER_INCH`."""

    def paint_export(self, painter: QPainter) -> None:
        """Paint the whole figure at `get_export_size()` in the light theme, without selection marks."""


def write_vector_figure(figure: VectorFigure, path: Path) -> None:
    """Write `figure` as SVG or PDF, by the suffix of `path`. Call it on the GUI thread."""
    create_device = {".svg": _create_svg_device, ".pdf": _create_pdf_device}.get(path.suffix.lower())
    if create_device is None:
        raise InputError(f"{path}: the suffix must be .svg or .pdf, not {path.suffix!r}")
    # Encode into memory, because Qt does not report why a file write failed.
    buffer = QBuffer()
    buffer.open(QIODevice.OpenModeFlag.WriteOnly)
    device = create_device(buffer, figure.get_export_size())
    with QPainter(device) as painter:
        figure.paint_export(painter)
    with atomic_path(path) as temporary_path:
        temporary_path.write_bytes(buffer.data().data())


def _create_svg_device(buffer: QBuffer, size: QSize) -> QPaintDevice:
    from PySide6.QtSvg import QSvgGenerator

    generator = QSvgGenerator(QSvgGenerator.SvgVersion.Svg11)  # SVG Tiny has no clip paths
    generator.setOutputDevice(buffer)
    generator.setResolution(PIXELS_PER_INCH)
    generator.setSize(size)
    generator.setViewBox(QRect(QPoint(), size))
    return generator


def _create_pdf_device(buffer: QBuffer, size: QSize) -> QPaintDevice:
    writer = QPdfWriter(buffer)
    writer.setResolution(PIXELS_PER_INCH)
    writer.setPageSize(
        QPageSize(
            QSizeF(size) / PIXELS_PER_INCH, QPageSize.Unit.Inch, "", QPageSize.SizeMatchPolicy.ExactMatch
        )
    )
    writer.setPageMargins(QMarginsF())
    return writer
