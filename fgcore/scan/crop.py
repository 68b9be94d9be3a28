"""Cropping to a box."""

import numpy as np
from numpy.typing import ArrayLike

from fgcore.preprocessing.frame import UnitBoxTransform
from fgcore.scan.sample import map_blocks


def crop_mask(
    points: np.ndarray, low: ArrayLike, high: ArrayLike, frame: UnitBoxTransform | None = None
) -> np.ndarray:
    """(N,) mask of the (N, 3) `points` in a box, given in file coordinates or in `frame`'s unit box."""
    low, high = np.minimum(low, high), np.maximum(low, high)

    def is_inside(block: np.ndarray) -> np.ndarray:
        block = block if frame is None else frame.to_unit(block)
        within = (block >= low) & (block <= high)
        return within[:, 0] & within[:, 1] & within[:, 2]

    return map_blocks(is_inside, points)
