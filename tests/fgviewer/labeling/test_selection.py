"""Selection on meshes, against ray casting in 3D."""

import numpy as np
import pytest

from fgviewer.labeling.selection import make_selector
from fgviewer.scene.projection import DepthTest, ShapeProjection
from fgviewer.state.camera import Camera

SIZE = (200, 160)
CAMERA = Camera()


def cast_rays(triangles, pixels):
    """Return the (pixel count, triangle count) depths of the intersections, or infinity for a miss."""
    rays = np.array([CAMERA.compute_ray(x, y, SIZE) for x, y in pixels])
    depths = np.full((len(rays), len(triangles)), np.inf)
    for index, (a, b, c) in enumerate(triangles):
        matrices = np.stack(np.broadcast_arrays(b - a, c - a, -rays), axis=2)
        u, v, depth = np.linalg.solve(matrices, CAMERA.position - a).T
        depths[:, index] = np.where((u >= 0) & (v >= 0) & (u + v <= 1), depth, np.inf)
    return depths


def make_triangle_selector(triangles, unclipped=None, depth_limits=None):
    pixels, depths = CAMERA.project(triangles.reshape(-1, 3), SIZE)
    unclipped = np.ones(len(pixels), bool) if unclipped is None else unclipped
    depth_test = DepthTest(np.full((1, 1), np.inf) if depth_limits is None else depth_limits, SIZE)
    visible = unclipped & depth_test.find_visible(pixels, depths)
    faces = np.arange(len(pixels)).reshape(-1, 3)
    return make_selector(ShapeProjection(pixels, depths, unclipped, visible, faces, depth_test))


@pytest.mark.parametrize("seed", range(3))
def test_a_click_selects_the_corners_of_the_faces_that_its_ray_hits(seed):
    random = np.random.default_rng(seed)
    triangles, pixels = random.random((12, 3, 3)), random.uniform((60, 40), (140, 120), (40, 2))
    selector, corners = make_triangle_selector(triangles), np.arange(36).reshape(12, 3)
    all_depths = cast_rays(triangles, pixels)
    assert (np.isfinite(all_depths).sum(axis=1) > 1).any()
    for pixel, depths in zip(map(tuple, pixels), all_depths, strict=True):
        is_hit = np.isfinite(depths)
        for visible_only, expected in ((False, is_hit), (True, is_hit & (depths == depths.min()))):
            assert (
                selector.select_stroke(pixel, pixel, 0, visible_only).tolist()
                == corners[expected].ravel().tolist()
            )


@pytest.mark.parametrize("seed", range(3))
def test_a_lasso_selects_the_vertices_and_face_centers_inside_it(seed):
    triangles = np.random.default_rng(seed).random((40, 3, 3))
    selector = make_triangle_selector(triangles, depth_limits=np.full((1, 1), CAMERA.distance))
    lasso = np.array([(70, 50), (130, 50), (130, 100), (70, 100)])

    def find_inside(positions, max_depth):
        pixels, depths = CAMERA.project(positions, SIZE)
        return ((pixels > lasso[0]) & (pixels < lasso[2])).all(axis=1) & (depths <= max_depth)

    for visible_only, max_depth in ((True, CAMERA.distance), (False, np.inf)):
        is_expected = find_inside(triangles.reshape(-1, 3), max_depth)
        is_expected |= find_inside(triangles.mean(axis=1), max_depth).repeat(3)
        assert selector.select_polygon(lasso, visible_only).tolist() == np.flatnonzero(is_expected).tolist()


def test_strokes_inside_a_large_face_select_it_with_its_duplicate_unless_the_slice_cuts_it():
    face = np.array([(0, 0.5, 0), (1, 0.5, 0), (0, 0.5, 1)], float)
    triangles = np.array([face, face[::-1], face + np.array([0, 0.1, 0])])
    x, y = CAMERA.project(np.array([[0.35, 0.5, 0.55]]), SIZE)[0][0]
    lasso = np.array([(x - 2, y - 2), (x + 2, y - 2), (x, y + 2)])
    selector = make_triangle_selector(triangles)
    assert selector.select_polygon(lasso, True).tolist() == list(range(6))
    assert selector.select_stroke((x - 90, y), (x - 1, y), 1, True)[:6].tolist() == list(range(6))
    assert selector.select_stroke((x, y), (x, y), 1, False).tolist() == list(range(9))
    sliced = make_triangle_selector(triangles, unclipped=triangles[..., 0].ravel() < 0.9)
    assert not len(sliced.select_stroke((x, y), (x, y), 1, False))
