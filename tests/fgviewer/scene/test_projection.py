import numpy as np
import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QPolygonF

from fgviewer.scene.projection import DepthTest, ShapeProjection


def make_projection(rng):
    pixels = rng.uniform(0, 100, (500, 2)).astype(np.float32)
    depth_test, depths = DepthTest(np.ones((1, 1)), (100, 100)), rng.uniform(0, 2, 500)
    return ShapeProjection(pixels, depths, np.ones(500, bool), depths <= 1, None, depth_test)


@pytest.mark.parametrize("seed", range(5))
def test_polygon_selection_matches_qt(seed):
    rng = np.random.default_rng(seed)
    projection, vertices = make_projection(rng), rng.integers(0, 100, (3 + 4 * seed, 2)).tolist()
    polygon = QPolygonF([QPointF(*vertex) for vertex in vertices])
    is_inside = np.array(
        [
            polygon.containsPoint(QPointF(*pixel), Qt.FillRule.OddEvenFill)
            for pixel in projection.pixels.tolist()
        ]
    )
    assert np.array_equal(projection.select_polygon(vertices, visible_only=False), np.flatnonzero(is_inside))
    assert np.array_equal(projection.select_polygon(vertices), np.flatnonzero(is_inside & projection.visible))


@pytest.mark.parametrize("end", [(30, 40), (80, 10), (-20, 90)])
def test_stroke_selection_matches_densely_sampled_circles(end):
    projection, centers = make_projection(np.random.default_rng(0)), np.linspace((30, 40), end, 5000)
    distances = np.linalg.norm(projection.pixels[:, None] - centers, axis=2).min(axis=1)
    expected = np.flatnonzero((distances <= 12) & projection.visible)
    assert np.array_equal(projection.select_stroke((30, 40), end, 12), expected)
