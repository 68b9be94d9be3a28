"""The line plot, the scatter plot, the heat map and their vector exports."""

from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QColor

from fgcore.errors import InputError
from fgviewer.widgets.heat_map import MIN_CELL_SIZE, HeatMap, HeatMapCell
from fgviewer.widgets.line_plot import LinePlot, Series
from fgviewer.widgets.scatter_plot import PointGroup, PointLabel, ScatterPlot
from fgviewer.widgets.vector_export import write_vector_figure

LEFT_BUTTON = Qt.MouseButton.LeftButton
MARKUP_NAME = "<b>desk</b>"


def show_widget(qtbot, widget, width=500, height=400):
    qtbot.addWidget(widget)
    widget.resize(width, height)
    with qtbot.waitExposed(widget):
        widget.show()
    widget.grab()
    return widget


def make_line_plot():
    plot = LinePlot("Accuracy", "severity", percent_y=True, integer_x=True)
    plot.set_series(
        [
            Series("baseline", [0, 1, 2], [0.9, 0.5, 0.3], "#3a8fd9"),
            Series(MARKUP_NAME, [0, 1, 2], [0.8, 0.7, np.nan], "#e69f00", markers=True),
        ]
    )
    return plot


def make_scatter_plot():
    plot, positions = ScatterPlot("map"), np.random.default_rng(0).random((200, 2))
    labels = [PointLabel(MARKUP_NAME, position) for position in positions[:60]]
    plot.set_data(positions, [PointGroup(QColor("red"), np.arange(200))], labels)
    return plot


def make_heat_map():
    heat_map, names = HeatMap("matrix"), [MARKUP_NAME, *(f"class number {index}" for index in range(39))]
    heat_map.set_data(names, names, lambda row, column: HeatMapCell("12" * (row == column), "#ff0000"))
    return heat_map


def test_only_markers_of_a_line_plot_are_clickable(qtbot):
    plot, clicks = show_widget(qtbot, make_line_plot()), []
    plot.point_clicked.connect(lambda *point: clicks.append(point))
    for series_index in (0, 1):
        qtbot.mouseClick(plot.viewport(), LEFT_BUTTON, pos=plot.get_point_position(series_index, 1))
    assert clicks == [(1, 1)]
    assert plot.get_tooltip(plot.get_point_position(1, 1)) == f"{MARKUP_NAME}: 70% at severity 1"


def test_scatter_labels_do_not_overlap_and_a_lasso_selects_the_points_inside(qtbot):
    plot = show_widget(qtbot, make_scatter_plot())
    rects = [rect for _, rect in plot.layout_labels()]
    assert len(rects) > 30
    assert not any(first.intersects(second) for first, second in combinations(rects, 2))

    qtbot.mousePress(plot.viewport(), LEFT_BUTTON, pos=QPoint(1, 1))
    for corner in (QPoint(250, 1), QPoint(250, 399)):
        qtbot.mouseMove(plot.viewport(), corner)
    with qtbot.waitSignal(plot.points_selected) as selection:
        qtbot.mouseRelease(plot.viewport(), LEFT_BUTTON, pos=QPoint(1, 399))
    assert selection.args[0] == np.flatnonzero(plot.get_pixel_positions()[:, 0] < 250).tolist()


def test_large_heat_map_scrolls_to_the_marked_cell(qtbot):
    heat_map = show_widget(qtbot, make_heat_map(), 790, 180)
    heat_map.set_marked_cell((37, 38))
    rect = heat_map.get_cell_rect(37, 38)
    assert rect.height() == MIN_CELL_SIZE.height()
    assert heat_map.horizontalScrollBar().maximum() == 0
    assert heat_map.viewport().rect().contains(rect)
    with qtbot.waitSignal(heat_map.cell_clicked) as click:
        qtbot.mouseClick(heat_map.viewport(), LEFT_BUTTON, pos=rect.center())
    assert click.args == [37, 38]


@pytest.mark.parametrize("make_figure", [make_line_plot, make_scatter_plot, make_heat_map])
def test_export_is_vector_graphics_with_names_as_plain_text(qtbot, tmp_path, make_figure):
    figure = show_widget(qtbot, make_figure())
    for suffix in ("svg", "pdf"):
        write_vector_figure(figure, tmp_path / f"figure.{suffix}")
    root = ElementTree.parse(tmp_path / "figure.svg").getroot()
    assert MARKUP_NAME in {element.text for element in root.findall(".//{*}text")}
    assert not root.findall(".//{*}image")
    pdf = (tmp_path / "figure.pdf").read_bytes()
    assert pdf.startswith(b"%PDF") and b"/Subtype /Image" not in pdf
    with pytest.raises(InputError, match=r"\.svg or \.pdf"):
        write_vector_figure(figure, tmp_path / "figure.png")
