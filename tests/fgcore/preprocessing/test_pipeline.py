import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from fgcore import InputError, Settings, Shape, load
from fgcore.datasets import get_default_sample
from fgcore.preprocessing.outliers import compute_inlier_bounds, compute_inlier_mask, find_inlier_masks
from fgcore.preprocessing.pipeline import as_shape, preprocess_shape
from fgcore.preprocessing.pose import UP_ROTATIONS, make_z_rotation
from fgcore.preprocessing.principal_frame import estimate_principal_frame
from fgcore.preprocessing.sampling import sample_points


def make_l_shape(count, seed=0):
    points = np.random.default_rng(seed).random((4 * count, 3)) * (2, 1.4, 0.8)
    return points[(points[:, 0] < 0.5) | (points[:, 1] < 0.5)][:count]


@given(st.integers(17, 5000), st.integers(0, 2**32 - 1))
def test_a_longer_sample_starts_with_the_shorter_and_never_repeats(total, seed):
    cloud = Shape(np.zeros((total, 3)))
    short, long = sample_points(cloud, total // 2, seed)[1], sample_points(cloud, total - 1, seed)[1]
    assert (long[: len(short)] == short).all()
    assert len(set(long)) == total - 1
    assert long.min() >= 0 and long.max() < total


def test_a_sample_is_spread_over_the_whole_file():
    rows = sample_points(Shape(np.zeros((100_000, 3))), 5000, 0)[1]
    assert np.abs(np.bincount(rows // 10_000) - 500).max() < 80


def test_meshes_are_sampled_by_area_and_unused_vertices_do_not_count():
    vertices = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 3], [90, 90, 90.0]])
    mesh = Shape(vertices, np.array([[0, 0, 1], [0, 1, 2], [0, 1, 3]]))
    points, faces = sample_points(mesh, 4000, 1)
    np.testing.assert_allclose(np.bincount(faces) / 4000, [0, 0.25, 0.75], atol=0.005)
    np.testing.assert_allclose(points[faces == 2].mean(0), [1 / 3, 0, 1], atol=0.04)
    assert (points[:100] == sample_points(mesh, 100, 1)[0]).all()
    assert preprocess_shape(mesh, Settings()).frame.scale == pytest.approx(1 / 3, rel=0.05)


@given(
    st.floats(0, 360),
    st.sampled_from(list(UP_ROTATIONS)),
    st.sampled_from([1e-3, 1, 2e5]),
    st.sampled_from([0, 5e6]),
)
def test_any_heading_axis_unit_and_offset_give_an_aligned_unit_box(heading, up, unit, offset):
    stored = make_l_shape(3000) @ make_z_rotation(heading).T @ UP_ROTATIONS[up] * unit + offset
    prepared = preprocess_shape(Shape(stored), Settings(up=up, points=2000))
    extent = np.ptp(prepared.points, axis=0)
    np.testing.assert_allclose([*sorted(extent[:2]), extent[2]], [0.7, 1, 0.4], atol=0.03)
    np.testing.assert_allclose(
        prepared.frame.to_source(prepared.points), stored[prepared.rows], atol=1e-5 * unit, rtol=0
    )


@pytest.mark.parametrize("up", ["y", "z", "-y", "-x"])
def test_a_tilted_floor_is_leveled_unless_another_axis_is_chosen(up):
    box = np.random.default_rng(0).random((2000, 3)) * [4, 2, 1]
    rotation = UP_ROTATIONS[up].T @ Rotation.from_euler("zxy", [20, 25, -15], degrees=True).as_matrix()
    shape, level = Shape(box @ rotation.T + 5e6), tuple(rotation[:, 2])
    sides = np.ptp(preprocess_shape(shape, Settings(up=up, level=level)).points, axis=0)
    np.testing.assert_allclose(sides, [1, 0.5, 0.25], atol=0.02)
    leveled, plain = (preprocess_shape(shape, Settings(up="x", level=normal)) for normal in (level, None))
    np.testing.assert_array_equal(leveled.points, plain.points)


def test_a_square_shape_keeps_its_heading_and_the_user_can_override_it():
    shape = Shape(make_l_shape(1000))
    assert preprocess_shape(shape, Settings()).heading == 0
    rotated = preprocess_shape(shape, Settings(heading=90))
    assert np.ptp(rotated.points, axis=0).argmax() == 1


@pytest.mark.parametrize("count", [256, 3000])
@pytest.mark.parametrize("distance", [2, 1e6])
def test_far_outliers_change_nothing(count, distance):
    points = make_l_shape(count)
    outliers = points.mean(0) + distance * np.array([[2, 0, 0], [2.1, 0.3, 0], [0, -1, -1]])
    settings = Settings(points=4096)
    clean, dirty = (
        preprocess_shape(Shape(points), settings),
        preprocess_shape(Shape(np.vstack([outliers, points])), settings),
    )
    assert (clean.strays, dirty.strays) == (0, 3)
    np.testing.assert_allclose(dirty.points, clean.points, atol=1e-6)
    assert dirty.rows.tolist() == list(range(3, count + 3))
    assert (
        preprocess_shape(Shape(np.vstack([outliers, points])), Settings(points=4096, keep_strays=True)).strays
        == 0
    )


@pytest.mark.parametrize(
    "outliers",
    [np.zeros((300, 3)), np.zeros((40_000, 3)), make_l_shape(400) * 0.3 + (40, 0, 9)],
    ids=["no returns", "mostly no returns", "a far cluster"],
)
def test_many_outliers_change_nothing(outliers):
    points = make_l_shape(1500) + np.array([1, 2, 1])
    clean, dirty = (
        preprocess_shape(Shape(cloud), Settings()) for cloud in (points, np.vstack([outliers, points]))
    )
    np.testing.assert_allclose(dirty.points, clean.points, atol=1e-6)
    assert dirty.strays == len(outliers)
    assert (dirty.rows == clean.rows + len(outliers)).all()


@pytest.mark.parametrize("corners", [[0, 1, 300], [300, 301, 302]], ids=["a spike", "a huge far face"])
def test_faces_at_far_vertices_change_nothing(corners):
    vertices = np.vstack([make_l_shape(300), 1e4 * np.eye(3)])
    faces = np.arange(300).reshape(-1, 3)
    clean = preprocess_shape(Shape(vertices, faces), Settings())
    dirty = preprocess_shape(Shape(vertices, np.vstack([corners, faces])), Settings())
    np.testing.assert_array_equal(dirty.points, clean.points)
    assert dirty.strays == 1
    assert (dirty.rows == clean.rows + 1).all()


@pytest.mark.parametrize("cluster_fraction", [0.005, 0.019, 0.021, 0.2, 0.26])
def test_the_histogram_shortcut_equals_the_sorted_bounds_at_every_gap(cluster_fraction):
    generator, results = np.random.default_rng(0), set()
    for gap in np.geomspace(0.05, 8, 120) * generator.choice([-1, 1], 120):
        points = generator.random((600, 3)) * generator.permutation([1, 0.5, generator.choice([0, 0.2])])
        cluster = points[: int(600 * cluster_fraction)]
        cluster *= generator.choice([0.01, 1])
        cluster[:, generator.integers(3)] += gap
        others = np.vstack([points, generator.normal(size=(200, 3))])
        bounds = compute_inlier_bounds(points)
        for array, mask in zip((points, others), find_inlier_masks(points, others), strict=True):
            np.testing.assert_array_equal(True if mask is None else mask, compute_inlier_mask(array, bounds))
            results.add(mask is None)
    assert results == {False, True}


def test_the_tip_of_a_tall_cone_is_no_outlier():
    angles = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    vertices = np.vstack([np.column_stack([np.cos(angles), np.sin(angles), 0 * angles]), [0, 0, 30]])
    faces = np.column_stack([np.arange(200), np.roll(np.arange(200), 1), np.full(200, 200)])
    assert preprocess_shape(Shape(vertices, faces), Settings()).strays == 0


def test_a_thin_cord_is_no_outlier():
    cord = np.linspace((0.2, 0.2, 0.8), (0.2, 0.2, 5), 30)
    assert preprocess_shape(Shape(np.vstack([make_l_shape(2000), cord])), Settings()).strays == 0


def test_rows_that_are_not_finite_are_dropped_from_arrays():
    shape = as_shape(np.array([[0, 0, 0], [np.nan, 0, 0], [1, 1, 1]]))
    assert shape.scatter_to_file_rows(np.array([7, 8]), -1).tolist() == [7, -1, 8]


@pytest.mark.parametrize(
    ("shape", "cause"),
    [(Shape(np.ones((9, 3))), "identical"), (Shape(np.eye(3), np.array([[0, 0, 1]])), "no area")],
)
def test_degenerate_shapes_are_refused(shape, cause):
    with pytest.raises(InputError, match=cause):
        preprocess_shape(shape, Settings())


@given(st.integers(0, 10_000))
def test_the_principal_frame_of_a_rotated_chair_has_its_vertical_axis(seed):
    rotation = Rotation.random(rng=seed).as_matrix()
    frame, _ = estimate_principal_frame(
        sample_points(load(get_default_sample()), 2048, 0)[0] @ rotation.T + 5e6
    )
    np.testing.assert_allclose(frame @ frame.T, np.eye(3), atol=1e-9)
    assert np.abs(frame @ rotation[:, 2]).max() > np.cos(np.radians(3))


def test_a_files_normals_are_sampled_and_rotated_with_its_points():
    directions = Rotation.random(3000, rng=0).apply([0, 0, 1])
    sphere = Shape(directions * 7 + 100, normals=directions.astype(np.float32))
    prepared = preprocess_shape(sphere, Settings(up="-y", heading=30))
    np.testing.assert_allclose(prepared.normals, 2 * prepared.points - 1, atol=0.02)
