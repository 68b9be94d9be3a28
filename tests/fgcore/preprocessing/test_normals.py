import numpy as np

from fgcore.preprocessing.normals import estimate_normals


def test_normals_of_a_sphere_point_outwards():
    directions = np.random.default_rng(0).normal(size=(2000, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    assert (estimate_normals(directions / 2 + 0.5) * directions).sum(1).min() > 0.95
