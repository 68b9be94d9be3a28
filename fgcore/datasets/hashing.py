"""Identifying shapes by their content."""

import hashlib

import numpy as np

from fgcore.shape import Shape


def compute_shape_digest(shape: Shape) -> str:
    """Return a SHA-256 that is equal for shapes with exactly the same points, or triangles, in any order."""
    bits = (np.asarray(shape.points, np.float64) + 0.0).view(np.uint64)  # adding zero turns -0 into 0
    mixed = np.zeros(len(bits), np.uint64)
    for column in bits.T:
        mixed = (mixed ^ column ^ (column >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(29)
    if shape.faces is not None:
        mixed = mixed[shape.faces[:, 0]] + mixed[shape.faces[:, 1]] + mixed[shape.faces[:, 2]]
    return hashlib.sha256(np.sort(mixed).data).hexdigest()
