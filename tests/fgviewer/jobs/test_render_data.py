from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fgcore import Shape
from fgviewer import colors
from fgviewer.jobs.coloring import CategoricalScale, CellGrid, Ramp
from fgviewer.jobs.render_data import build_color_volume, compute_cell_edges
from fgviewer.jobs.surface import Surface, sample_stratified_rows


@given(st.sets(st.tuples(*[st.integers(0, 7)] * 3), min_size=1, max_size=60))
def test_merged_lines_cover_every_cell_edge_once(cells):
    expected = {
        (axis, *(np.add(cell, corner)).tolist())
        for cell, corner, axis in product(cells, product((0, 1), repeat=3), range(3))
        if corner[axis] == 0
    }
    drawn = []
    for start, end in (
        (compute_cell_edges(np.array(sorted(cells)), 8) * 8).round().astype(int).reshape(-1, 2, 3)
    ):
        (axis,) = np.flatnonzero(start != end)
        steps = np.arange(end[axis] - start[axis])[:, None] * np.eye(3, dtype=int)[axis]
        drawn += [(axis, *corner) for corner in (start + steps).tolist()]
    assert sorted(drawn) == sorted(expected)


@given(st.integers(1, 5000), st.integers(1, 300))
def test_stratified_rows_are_distinct_and_cover_the_file(count, limit):
    rows = sample_stratified_rows(count, limit)
    assert len(rows) == min(count, limit)
    assert (np.diff(rows) > 0).all()
    assert np.diff(rows, prepend=-1, append=count).max() <= 2 * (count // limit + 1)


def test_survey_coordinates_keep_millimeter_precision():
    points = np.random.default_rng(0).random((100, 3)) + 5_000_000
    surface = Surface.from_shape(Shape(points))
    restored = surface.vertices @ surface.to_source[:3, :3] + surface.to_source[:3, 3]
    assert np.abs(restored - points).max() < 1e-5


def test_values_outside_a_scale_are_gray():
    gray = colors.to_rgb(colors.NO_VALUE).tolist()
    mapped = CategoricalScale(("a", "b")).map_colors(np.array([1, -1, 7])).tolist()
    assert mapped == [colors.to_rgb(colors.get_category_color(1)).tolist(), gray, gray]
    mapped = Ramp(-2, 2, "", "", diverging=True).map_colors(np.array([-9, 2, np.nan])).tolist()
    assert mapped == [colors.DIVERGING[0].tolist(), colors.DIVERGING[-1].tolist(), gray]


@pytest.mark.parametrize("size", [8, 6.5])
def test_color_volume_has_each_cell_s_color_and_is_gray_far_from_all(size):
    grid = CellGrid(size, np.array([[0, 0, 0], [1, 0, 2], [5, 1, 0]]))
    cell_colors = np.array([[255, 0, 0], [0, 255, 0], [0, 0, 255]], np.uint8)
    volume = build_color_volume(grid, cell_colors)
    assert volume[tuple((grid.centers * len(volume)).astype(int).T)].tolist() == cell_colors.tolist()
    assert volume[-1, -1, -1].tolist() == colors.to_rgb(colors.NO_VALUE).tolist()


def test_splats_are_flat_on_a_plane_and_darker_inside_a_box():
    rng = np.random.default_rng(0)
    box = rng.uniform(-1, 1, (6000, 3))
    box[np.arange(6000), rng.integers(3, size=6000)] = rng.choice((-1, 1), 6000)
    shelf = np.column_stack([rng.uniform(-0.5, 0.5, (400, 2)), np.zeros(400)])
    diagonals = Surface.from_shape(Shape(np.vstack([box, shelf]))).splats.diagonals
    assert np.median(diagonals[6000:, 2] / diagonals[6000:, :2].min(axis=1)) < 0.1
    assert diagonals[6000:, 3].mean() < 0.5 * diagonals[:6000, 3].mean()


@pytest.mark.parametrize(
    "points", [np.eye(3)[:2], np.outer(np.arange(50), (1, 2, 3)), np.repeat(np.eye(3), 40, axis=0)]
)
def test_splats_of_degenerate_clouds_are_finite(points):
    splats = Surface.from_shape(Shape(points.astype(float))).splats
    assert np.isfinite(np.column_stack([splats.diagonals, splats.off_diagonals])).all()
    assert splats.radius > 0
