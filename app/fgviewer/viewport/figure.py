"""Rendering the 3D view as a figure: at any resolution, with a choice of background and overlays."""

from dataclasses import replace
from functools import reduce

import numpy as np
from PySide6.QtCore import QPointF
from PySide6.QtGui import QImage, QPainter

from fgcore.errors import InputError
from fgviewer.jobs.result import PaneResult
from fgviewer.scene.offscreen import OffscreenRenderer, Tile, list_tiles
from fgviewer.scene.pane_scene import REFERENCE_SIDE_PIXELS, PaneScene
from fgviewer.viewport.figure_options import FigureOptions
from fgviewer.viewport.overlays import CAPTION_SIZE, MARGIN, MAX_LEGEND_WIDTH, Caption
from fgviewer.viewport.viewport import Viewport, get_scene_colors
from fgviewer.widgets.controls import PaintedWidget, Painter
from fgviewer.widgets.theme import LIGHT, Theme, get_theme

BLACK = (0.0, 0.0, 0.0)


def render_figure(viewport: Viewport, options: FigureOptions) -> QImage:
    """Render the panes side by side. Dots, lines and text keep their proportions at every size."""
    figure = TiledFigure(viewport, options)
    while not figure.is_complete:
        figure.render_next_tile()
    return figure.image


class TiledFigure:
    """A figure that is rendered one tile at a time. The event loop may run between tiles."""

    def __init__(self, viewport: Viewport, options: FigureOptions) -> None:
        self._viewport, self._options = viewport, options
        self._theme = get_theme() if options.background == "theme" else replace(LIGHT, view="#ffffff")
        width, height = options.size
        self.image = QImage(width, height, QImage.Format.Format_RGBA8888_Premultiplied)
        if self.image.isNull():
            raise InputError(f"figure size {width}x{height}: not enough memory")
        self._restart()

    @property
    def is_complete(self) -> bool:
        return self.rendered_count == len(self.tiles)

    def render_next_tile(self) -> None:
        """If a pane has a new result, start again with it, so that no figure mixes two."""
        canvas, options = self._viewport.canvas, self._options
        if self._get_results() != self._results:
            self._restart()
        scene, pane_pixels, tile = self.tiles[self.rendered_count]
        height, width, _ = pane_pixels.shape
        scale = min(self.image.width() / len(self._results), height) / REFERENCE_SIDE_PIXELS
        try:
            with canvas.render_offscreen() as renderer:
                scene.set_colors(get_scene_colors(self._theme))
                scene.set_camera(self._camera, (width / scale, height / scale), scale)
                scene.show_box(None)
                if "floor" not in options.overlays:
                    scene.floor.hide()
                _render_tile(renderer, scene, tile, pane_pixels[tile], options.background == "transparent")
            self.rendered_count += 1
            if self.is_complete:
                _draw_overlays(
                    self.image, self._viewport, len(self._results), scale, options.overlays, self._theme
                )
        finally:
            canvas.show_box()
            self._viewport.apply_theme()  # also restores the floor and the legends' sizes

    def _get_results(self) -> dict[PaneScene, PaneResult]:
        canvas = self._viewport.canvas
        return {
            scene: scene.result for scene in canvas.scenes[: canvas.pane_count] if scene.result is not None
        }

    def _restart(self) -> None:
        self._results, self._camera = self._get_results(), self._viewport.canvas.camera
        if not self._results:
            raise InputError("there is no shape to draw")
        pixels = np.asarray(self.image.bits()).reshape(self.image.height(), self.image.width(), 4)
        self.rendered_count = 0
        self.tiles = [
            (scene, pane_pixels, tile)
            for scene, pane_pixels in zip(
                self._results, np.array_split(pixels, len(self._results), axis=1), strict=True
            )
            for tile in list_tiles(pane_pixels.shape[1], len(pane_pixels))
        ]


def _render_tile(
    renderer: OffscreenRenderer, scene: PaneScene, tile: Tile, pixels: np.ndarray, transparent: bool
) -> None:
    """Fill the tile's (height, width, 4) uint8 `pixels` with premultiplied RGBA."""
    on_background = renderer.render_tile(scene, tile)
    if not transparent:
        pixels[..., :3], pixels[..., 3] = on_background, 255
        return
    # Blended lines and antialiased edges leave no usable alpha channel. The difference between
    # renderings on white and on black is 1 - alpha, and the one on black is the premultiplied color.
    scene.renderer.SetBackground(BLACK)
    on_black = renderer.render_tile(scene, tile)
    differences = np.maximum(on_background, on_black) - on_black
    alpha = 255 - reduce(np.minimum, differences.transpose(2, 0, 1))  # a reduction over 3 values is slow
    pixels[..., :3], pixels[..., 3] = np.minimum(on_black, alpha[..., None]), alpha


def _draw_overlays(
    image: QImage, viewport: Viewport, pane_count: int, scale: float, overlays: frozenset[str], theme: Theme
) -> None:
    width, height = image.width() / scale, image.height() / scale
    painter = Painter(image)

    def draw_widget(widget: PaintedWidget, x: float, y: float) -> None:
        painter.save()
        painter.translate(QPointF(x, y))
        widget.draw(painter, theme)
        painter.restore()

    with painter:
        painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
        painter.scale(scale, scale)
        for index in range(pane_count):
            left, legend = index * width / pane_count + MARGIN, viewport.legends[index]
            if "caption" in overlays:
                caption = Caption()
                caption.resize(round(width / pane_count) - 2 * MARGIN, CAPTION_SIZE.height())
                caption.show_result(viewport.results[index], "")
                draw_widget(caption, left, MARGIN)
            if "legend" in overlays and legend.rows:
                legend.fit_contents(min(round(width / pane_count) - 2 * MARGIN, MAX_LEGEND_WIDTH))
                draw_widget(legend, left, height - legend.height() - MARGIN)
        if "axes" in overlays:
            draw_widget(viewport.axes, width - viewport.axes.width() - 6, height - viewport.axes.height() - 6)
