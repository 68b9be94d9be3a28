"""Resizing and moving a box by its seven handles: one on each face and one at its center."""

import numpy as np

from fgviewer.state.camera import Camera, Size
from fgviewer.state.view import Box, as_point

HIT_RADIUS_PIXELS = 14
MIN_THICKNESS = 0.005
CENTER_HANDLE = 6


def compute_handle_positions(box: Box) -> np.ndarray:
    """Return (7, 3) positions: the low x, y and z faces, the high ones, and the center."""
    center, offsets = np.add(box.low, box.high) / 2, np.diag(np.subtract(box.high, box.low) / 2)
    return np.vstack([center - offsets, center + offsets, center])


def find_handle(box: Box, camera: Camera, pixel: tuple[float, float], size: Size) -> int | None:
    distances = np.linalg.norm(camera.project(compute_handle_positions(box), size)[0] - pixel, axis=1)
    return int(distances.argmin()) if distances.min() <= HIT_RADIUS_PIXELS else None


def drag_handle(box: Box, handle: int, right: float, down: float, camera: Camera, size: Size) -> Box:
    """Return `box` after the pointer has dragged `handle` by `right` and `down` pixels."""
    low, high = np.array(box.low), np.array(box.high)
    if handle == CENTER_HANDLE:
        translation = camera.unproject_drag(right, down, size)
        return Box(as_point(low + translation), as_point(high + translation))
    axis, position, epsilon = handle % 3, compute_handle_positions(box)[handle], 0.01
    start, end = camera.project(np.array([position, position + epsilon * np.eye(3)[axis]]), size)[0]
    screen_axis = end - start
    # An axis that points at the camera is short on screen. The lower bound limits the face's speed.
    step = epsilon * (screen_axis @ (right, down)) / max(screen_axis @ screen_axis, 0.5)
    if handle < 3:
        low[axis] = min(low[axis] + step, high[axis] - MIN_THICKNESS)
    else:
        high[axis] = max(high[axis] + step, low[axis] + MIN_THICKNESS)
    return Box(as_point(low), as_point(high))
