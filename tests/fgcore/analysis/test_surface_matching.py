import numpy as np
import pytest
from scipy.spatial import KDTree

from fgcore.analysis.surface_matching import (
    FREQUENCIES,
    compute_moments,
    have_same_surface,
    quantize_points,
    sort_cloud,
)


def sample_sphere(count, seed, radius=0.5):
    directions = np.random.default_rng(seed).normal(size=(count, 3))
    return 0.5 + radius * directions / np.linalg.norm(directions, axis=1, keepdims=True)


def test_moments_equal_their_definition():
    points = sample_sphere(700, 0)
    basis = np.einsum("ni,nj,nk->nijk", *np.cos(np.pi * points.T[..., None] * FREQUENCIES)).reshape(700, -1)
    moments, variance = compute_moments(points)
    np.testing.assert_allclose(moments, basis.mean(axis=0), atol=1e-5)
    assert variance == pytest.approx(basis.var(axis=0).sum() / 700, rel=1e-4)


@pytest.mark.parametrize("count", [2, 30, 4096])
def test_spacing_equals_that_of_a_kd_tree(count):
    cloud = sort_cloud(quantize_points(sample_sphere(count, count)))
    assert cloud.spacing == pytest.approx(KDTree(cloud.points).query(cloud.points, 2)[0][:, 1].mean())


@pytest.mark.parametrize(("radius", "expected"), [(0.5, True), (0.499, True), (0.49, False), (0.1, False)])
def test_only_draws_from_one_surface_match(radius, expected):
    first, second = map(quantize_points, (sample_sphere(4096, 0), sample_sphere(3000, 1, radius)))
    assert have_same_surface(sort_cloud(first), sort_cloud(second)) == expected
