import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fgviewer.scene import box_handles
from fgviewer.scene.pane_scene import PaneScene
from fgviewer.state.camera import Camera
from fgviewer.state.view import Box

cameras = st.builds(Camera, st.floats(-180, 180), st.floats(-90, 90), st.floats(2, 8))
sizes = st.sampled_from([(800, 600), (400, 700)])


@given(cameras, sizes)
def test_camera_projection_matches_vtk(camera, size):
    point, scene = np.array([0.9, 0.2, 0.7]), PaneScene()
    scene.set_camera(camera, size, 1.0)
    matrix = scene.renderer.GetActiveCamera().GetCompositeProjectionTransformMatrix(size[0] / size[1], -1, 1)
    x, y, _, w = matrix.MultiplyDoublePoint((*point, 1))
    (pixel,), (depth,) = camera.project(point[None], size)
    assert pixel == pytest.approx([(1 + x / w) / 2 * size[0], (1 - y / w) / 2 * size[1]], abs=0.01)
    assert camera.position + depth * camera.compute_ray(*pixel, size) == pytest.approx(point)


@pytest.mark.parametrize("handle", range(6))
def test_a_face_follows_the_pointer_and_never_crosses_its_opposite(handle):
    box, camera, size = Box((0.2, 0.2, 0.2), (0.8, 0.8, 0.8)), Camera(), (800, 600)
    start = box_handles.compute_handle_positions(box)[handle]
    target = start + 0.1 * (0.5 - start)
    before, after = camera.project(np.array([start, target]), size)[0]
    assert box_handles.find_handle(box, camera, tuple(before), size) == handle
    moved = box_handles.drag_handle(box, handle, *(after - before), camera, size)
    assert box_handles.compute_handle_positions(moved)[handle] == pytest.approx(target, abs=1e-3)
    collapsed = box_handles.drag_handle(box, handle, *(100 * (after - before)), camera, size)
    assert np.less(collapsed.low, collapsed.high).all()
