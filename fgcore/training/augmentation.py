"""Random changes to Z-up training points that are centered and have a longest side of 1."""

import numpy as np
from scipy.spatial import KDTree

from fgcore.preprocessing.pose import UP_ROTATIONS, make_z_rotation

# Stored headings hint at the class in a data set, but not in users' files. At 0.5, others lost 4 points.
_STORED_HEADING_PROBABILITY = 0.25
# The upright output learns to accept a tilt below the first angle and to reject one above the second.
_MAX_UPRIGHT_TILT_DEGREES, _MIN_TIPPED_TILT_DEGREES = 6.0, 14.0
_SCAN_TILT_FACTOR = 2.0
# Upside down is the hardest to tell from upright, so it is drawn twice as often.
_TIPPED_DIRECTIONS = ("x", "-x", "y", "-y", "-z", "-z")
_INTERPOLATION_NEIGHBORS = 6


def sample_linear_transform(rng: np.random.Generator, is_scan: bool, is_upright: bool) -> np.ndarray:
    """A (3, 3) matrix that stretches, mirrors and rotates, and keeps Z up only if `is_upright`."""
    transform = np.diag(np.exp(rng.uniform(-1, 1, 3) * (0.2 if is_scan else 0.14)))
    if is_upright and not is_scan and rng.random() < _STORED_HEADING_PROBABILITY:
        return transform
    # The pose search compares axis-aligned candidates, so most tipped samples are axis-aligned too.
    is_aligned = rng.random() < (0.4 * (not is_scan) if is_upright else 0.7)
    heading = 90 * int(rng.integers(4)) if is_aligned else rng.uniform(0, 360)
    transform = make_z_rotation(heading) @ transform * [rng.choice([-1, 1]), 1, 1]
    tilt_factor = _SCAN_TILT_FACTOR if is_scan else 1.0
    if is_upright:
        is_tilted = rng.random() < (0.5 if is_scan else 0.15)
        return _sample_tilt(rng, 0, _MAX_UPRIGHT_TILT_DEGREES * tilt_factor * is_tilted) @ transform
    if rng.random() < 0.25:
        return (
            _sample_tilt(rng, _MIN_TIPPED_TILT_DEGREES * tilt_factor, float(rng.choice([35, 60, 180])))
            @ transform
        )
    return UP_ROTATIONS[_TIPPED_DIRECTIONS[rng.integers(len(_TIPPED_DIRECTIONS))]].T @ transform


def _sample_tilt(rng: np.random.Generator, min_degrees: float, max_degrees: float) -> np.ndarray:
    """A rotation about a random horizontal axis."""
    to_axis = UP_ROTATIONS["x"] @ make_z_rotation(rng.uniform(0, 360))
    return to_axis.T @ make_z_rotation(rng.uniform(min_degrees, max_degrees)) @ to_axis


def apply_point_cutmix(
    points: np.ndarray, mix_points: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    """Replace a ball of up to half of `points` by as many `mix_points`. Also returns that fraction."""
    center, fraction = points[rng.integers(len(points))], rng.uniform(0, 0.5)
    count = int(fraction * min(len(points), len(mix_points)))

    def find_nearest_rows(cloud: np.ndarray) -> np.ndarray:
        return np.einsum("ij,ij->i", cloud - center, cloud - center).argpartition(count)[:count]

    mixed = points.copy()
    mixed[find_nearest_rows(points)] = mix_points[find_nearest_rows(mix_points)]
    return mixed, count / len(points)


def densify_points(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """`points` in random order, followed by points between near neighbors until there are `count`."""
    points, missing_count = rng.permutation(points), count - len(points)
    if missing_count <= 0 or len(points) <= _INTERPOLATION_NEIGHBORS:
        return points
    neighbors = KDTree(points).query(points, _INTERPOLATION_NEIGHBORS + 1)[1]
    starts = rng.integers(len(points), size=missing_count)
    ends = neighbors[starts, rng.integers(1, _INTERPOLATION_NEIGHBORS + 1, missing_count)]
    weights = rng.uniform(0.15, 0.85, (missing_count, 1)).astype(points.dtype)
    return np.concatenate([points, points[starts] + weights * (points[ends] - points[starts])])
