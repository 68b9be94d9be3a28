"""Helpers for comparing rendered frames."""

import numpy as np
from PySide6.QtGui import QImage

from fgviewer import colors


def frames_differ(first, second):
    return np.count_nonzero(np.abs(first - second).max(axis=2) > 20) > 200


def to_array(image):
    """Return the (height, width, 4) RGBA pixels of a QImage or an image file."""
    image = QImage(image if isinstance(image, QImage) else str(image))
    image = image.convertToFormat(QImage.Format.Format_RGBA8888)
    return np.array(image.constBits()).reshape(image.height(), image.width(), 4).astype(int)


def match_hue(pixels, color):
    """Return a mask of the pixels that have `color` under some lighting."""
    pixels, expected = pixels[..., :3].astype(float), colors.to_rgb(color).astype(float)
    cosines = pixels @ expected / np.linalg.norm(expected) / np.maximum(np.linalg.norm(pixels, axis=-1), 1)
    return cosines > 0.99


def get_pixel(window, frame, position):
    canvas = window.view.canvas
    x, y = canvas.camera.project(np.array([position], float), canvas.pane_size)[0][0].astype(int)
    return frame[y, x]
