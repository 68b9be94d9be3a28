"""Several shapes in one kernel call give the results of one shape at a time."""

from dataclasses import replace

import numpy as np
import pytest

from fgcore import InputError, Settings, Shape, load
from fgcore.datasets import get_default_sample
from fgcore.network.batch import map_leaves
from fgcore.network.sparse_collation import collate_sparse_batch
from fgcore.preprocessing.grid import voxelize_clouds, voxelize_normalized_points
from fgcore.preprocessing.pipeline import (
    as_shape,
    preprocess_shape,
    preprocess_shapes,
    sample_inliers,
    sample_shapes,
)
from fgcore.preprocessing.pose import make_z_rotation
from fgcore.settings import SAMPLERS
from fgcore.system import thread_pool
from fgcore.system.thread_pool import MIN_PARALLEL_ROWS


@pytest.fixture(autouse=True)
def enable_groups(monkeypatch):
    monkeypatch.setattr(thread_pool._thread_state, "is_pool_thread", True, raising=False)


def make_cloud(seed, count=300):
    return np.random.default_rng(seed).random((count, 3)) * (2, 1, 0.5) @ make_z_rotation(7 * seed)


def make_mixed_inputs():
    read_only, with_outlier, with_nan, with_infinity, with_zeros = (make_cloud(seed) for seed in range(5))
    read_only.flags.writeable = False
    with_outlier[7], with_nan[9, 1], with_infinity[0, 2], with_zeros[:2] = 50, np.nan, -np.inf, 0
    unaligned = np.frombuffer(bytearray(b"\0" + make_cloud(5).tobytes()), offset=1).reshape(-1, 3)
    return [
        *(read_only, with_outlier, with_nan, with_infinity, with_zeros, unaligned),
        *(make_cloud(6).astype(dtype) for dtype in (">f4", np.float16)),
        (make_cloud(7) * 100).astype(np.int32),
        np.asfortranarray(make_cloud(8)),
        make_cloud(9).tolist(),
        make_cloud(10, 3000),
        Shape(make_cloud(11)),
        Shape(make_cloud(12), normals=np.tile(np.float32([0, 0, 1]), (300, 1))),
        load(get_default_sample()),
        *(make_cloud(seed, 100 + seed).astype(dtype) for seed in range(9) for dtype in (np.float32, float)),
    ]


@pytest.mark.parametrize("settings", [Settings(), Settings(points=200), Settings(keep_strays=True)])
def test_screened_clouds_equal_the_general_sampling(settings):
    inputs = make_mixed_inputs()
    for source, actual in zip(inputs, sample_shapes(inputs, settings), strict=True):
        np.testing.assert_equal(vars(actual), vars(sample_inliers(as_shape(source), settings)))


@pytest.mark.parametrize("large_count", [0, 1])
def test_a_batch_is_posed_like_each_shape_alone(large_count):
    inputs = make_mixed_inputs() + [make_cloud(3, MIN_PARALLEL_ROWS)] * large_count
    settings = Settings(points=MIN_PARALLEL_ROWS if large_count else 1024, up="-y")
    for source, actual in zip(inputs, preprocess_shapes(inputs, settings), strict=True):
        expected = preprocess_shape(as_shape(source), settings)
        np.testing.assert_equal(vars(actual.frame), vars(expected.frame))
        np.testing.assert_equal(vars(replace(actual, frame=None)), vars(replace(expected, frame=None)))


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize("last_count", [50, MIN_PARALLEL_ROWS])
def test_a_batch_is_voxelized_like_each_cloud_alone(sampler, last_count):
    rng = np.random.default_rng(0)
    clouds = [rng.random((count, 3), np.float32) for count in [*range(1, 2000, 111), last_count]]
    clouds[3].flags.writeable = False
    for cloud, actual in zip(clouds, voxelize_clouds(clouds, 9, 3, sampler, 5, [None] * 20), strict=True):
        np.testing.assert_equal(vars(actual), vars(voxelize_normalized_points(cloud, 9, 3, sampler, 5)))


def test_a_batch_is_collated_as_without_groups(monkeypatch):
    rng = np.random.default_rng(0)
    grids = [voxelize_normalized_points(rng.random((90 + seed, 3)), 16, 1 + seed % 3) for seed in range(19)]
    grids[2] = replace(grids[2], kept=grids[2].kept.astype(np.int64))
    grouped, expected = [], []
    map_leaves(collate_sparse_batch(grids, 5, False), np.ndarray, grouped.append)
    monkeypatch.setattr(thread_pool._thread_state, "is_pool_thread", False)
    map_leaves(collate_sparse_batch(grids, 5, False), np.ndarray, expected.append)
    np.testing.assert_equal(grouped, expected)


def test_a_cloud_without_extent_is_refused_within_a_group():
    clouds = [make_cloud(seed) for seed in range(7)] + [np.ones((40, 3))]
    with pytest.raises(InputError, match="all 40 points are identical"):
        preprocess_shapes(clouds, Settings())
