"""Rendering a pane to arrays, at any size, with the OpenGL context of the on-screen window."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from typing import Any

import numpy as np
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkFloatArray, vtkUnsignedCharArray
from vtkmodules.vtkRenderingOpenGL2 import vtkOpenGLRenderWindow, vtkOpenGLState

from fgviewer.scene.pane_scene import PaneScene

MAX_TILE_SIZE = 1536
GL_LEQUAL = 0x0203

type Tile = tuple[slice, slice]  # rows and columns of an image


def list_tiles(width: int, height: int) -> list[Tile]:
    """Rectangles of nearly equal size that cover an image."""

    def split_side(side: int) -> list[slice]:
        count = math.ceil(side / MAX_TILE_SIZE)
        return [slice(side * index // count, side * (index + 1) // count) for index in range(count)]

    return list(product(split_side(height), split_side(width)))


@contextmanager
def use_vtk_state(window: vtkOpenGLRenderWindow) -> Iterator[vtkOpenGLState]:
    """Prepare a current OpenGL context, which Qt also uses, for rendering with VTK."""
    state = window.GetState()
    state.Reset()  # Qt has changed the OpenGL state since VTK cached it
    state.Push()
    state.vtkglDepthFunc(GL_LEQUAL)
    try:
        yield state
    finally:
        state.Pop()


class OffscreenRenderer:
    """Renders with `window`, inside `use_vtk_state`. It changes the window's size and the scenes' cameras."""

    def __init__(self, window: vtkOpenGLRenderWindow) -> None:
        self._window = window

    def render_tile(self, scene: PaneScene, tile: Tile) -> np.ndarray:
        """Return the uint8 RGB pixels of `tile`, in the image that the scene's camera was set for."""
        scene.set_draft_quality(False)
        self._window.SetMultiSamples(4)
        # OpenGL discards a point whose center is outside the viewport, so tiles overlap.
        margin = math.ceil(max(layer.point_size for layer in scene.layers) / 2) + 1
        rows, columns = tile
        width, height = columns.stop - columns.start + 2 * margin, rows.stop - rows.start + 2 * margin
        self._window.SetSize(width, height)
        scene.set_tile(columns.start - margin, rows.start - margin, width, height)
        with self._isolate_scene(scene):
            self._window.Render()
        array = vtkUnsignedCharArray()
        self._window.GetPixelData(0, 0, width - 1, height - 1, 0, array, 0)
        return vtk_to_numpy(array).reshape(height, width, 3)[::-1][margin:-margin, margin:-margin].copy()

    def render_surface_depth(self, scene: PaneScene) -> np.ndarray:
        """Return the shape's distance along the camera's axis in each pixel of its pane, top row first."""
        hidden = [layer for layer in scene.layers if layer.is_visible and layer not in scene.surface_layers]
        for layer in hidden:
            layer.hide()
        self._window.SetMultiSamples(0)
        self._window.Render()
        for layer in hidden:
            layer.actor.VisibilityOn()
        (left, bottom), (width, height) = scene.renderer.GetOrigin(), scene.renderer.GetSize()
        array = vtkFloatArray()
        self._window.GetZbufferData(left, bottom, left + width - 1, bottom + height - 1, array)
        near, far = scene.renderer.GetActiveCamera().GetClippingRange()
        return near * far / (far - vtk_to_numpy(array).reshape(height, width)[::-1] * (far - near))

    @contextmanager
    def _isolate_scene(self, scene: PaneScene) -> Iterator[None]:
        """Give `scene` the whole window."""
        renderers: Any = self._window.GetRenderers()  # iterable, which its type stub omits
        viewport = scene.renderer.GetViewport()
        for renderer in renderers:
            renderer.SetDraw(renderer is scene.renderer)
        scene.renderer.SetViewport(0, 0, 1, 1)
        try:
            yield
        finally:
            scene.renderer.SetViewport(viewport)
            for renderer in renderers:
                renderer.DrawOn()
