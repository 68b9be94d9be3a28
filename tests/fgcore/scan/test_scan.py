from dataclasses import replace

import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

from benchmarks.room_views import measure_best_ious
from fgcore import InputError, Shape, load
from fgcore.datasets import bundled_samples
from fgcore.preprocessing.frame import fit_frame
from fgcore.preprocessing.pose import UP_ROTATIONS, make_z_rotation
from fgcore.preprocessing.sampling import sample_points
from fgcore.scan import crop_mask, find_room, split_objects
from fgcore.scan.patches import build_patches
from fgcore.scan.segment_graph import build_segment_graph


def make_boxes(*corners):
    return trimesh.util.concatenate([trimesh.creation.box(bounds=np.reshape(box, (2, 3))) for box in corners])


LEGS = [(x, y, 0, x + 0.06, y + 0.06, 0.7) for x in (0, 1.14) for y in (0, 0.74)]
FURNITURE = {
    "table": make_boxes((0, 0, 0.7, 1.2, 0.8, 0.75), *LEGS),
    "cabinet": make_boxes((0, 0, 0, 0.9, 0.45, 1.3)),
    "bench": make_boxes((0, 0, 0, 1.4, 0.7, 0.4), (0, 0.55, 0.4, 1.4, 0.7, 0.85)),
}
POSITIONS = [(0.6, 0.6, 0), (3.2, 0.08, 0), (1.8, 2.6, 0)]
X, Y, Z = np.diag([5, 4, 2.6])
SURFACES = [(0, X, Y), (0, X, Z), (0, Y, Z), (Y, X, Z), (X, Y, Z), (Z, X, Y)]  # floor, walls, ceiling
SURFACE, OUTLIER = -1, -2


def sample_mesh(mesh, point_count=4000):
    return sample_points(Shape(mesh.vertices, mesh.faces), point_count, seed=0)[0]


def sample_furniture(name, height, point_count):
    """A bundled sample, `height` meters tall and standing on the origin."""
    points = sample_points(load(bundled_samples() / f"{name}.ply"), point_count, seed=0)[0]
    low, high = points.min(axis=0), points.max(axis=0)
    return (points - (*(low + high)[:2] / 2, low[2])) * height / (high - low)[2]


def make_room(surface_count, noise):
    """Points, and for each the index of its furniture, SURFACE or OUTLIER."""
    random = np.random.default_rng(0)
    parts = [
        sample_mesh(mesh) + position for mesh, position in zip(FURNITURE.values(), POSITIONS, strict=True)
    ]
    parts.append(
        np.vstack([start + random.random((9000, 2)) @ [a, b] for start, a, b in SURFACES[:surface_count]])
    )
    parts.append(random.uniform(-20, 20, (60, 3)))
    points = np.vstack(parts)
    instances = np.repeat([0, 1, 2, SURFACE, OUTLIER], list(map(len, parts)))
    return points + random.normal(0, noise, points.shape), instances


def split_room(shape):
    room = find_room(shape)
    keep = room.contents(shape)
    objects = np.full(len(keep), -1)
    objects[keep] = split_objects(shape.subset(keep))
    return room, keep, objects


@pytest.mark.parametrize(
    ("surface_count", "noise", "tilt", "up", "unit", "offset"),
    [
        (1, 0, 0, "z", 1, 0),
        (1, 0.01, 12, "y", 1000, 0),
        (3, 0.005, 4, "z", 1, 5e6),
        (3, 0.005, 25, "-y", 0.01, 0),
        (3, 0.005, 0, "x", 3.28, 0),
        (3, 0.005, 0, "-x", 100, 0),
        (3, 0.005, 0, "-z", 1, 0),
        (6, 0.003, 2, "z", 39.4, 0),
        (6, 0.003, 0, "y", 1, 0),
        (1, 0.005, 40, "y", 1, 0),
        (6, 0.005, 40, "z", 1, 0),
    ],
)
def test_room_splits_into_three_objects_in_any_frame(surface_count, noise, tilt, up, unit, offset):
    level_points, instances = make_room(surface_count, noise)
    rotation = UP_ROTATIONS[up].T @ Rotation.from_euler("zx", [7 * tilt, tilt], degrees=True).as_matrix()
    room, keep, objects = split_room(Shape(level_points @ rotation.T * unit + offset))
    expected = (up, min(surface_count - 1, 4), surface_count == 6)
    assert (room.up, len(room.walls), room.ceiling is not None) == expected
    assert room.tilt == pytest.approx(tilt, abs=0.5)
    assert_allclose(room.floor.normal, rotation[:, 2], atol=0.01)
    assert keep[instances == SURFACE].mean() < 0.005
    assert objects.max() == 2
    assert (objects[instances == OUTLIER] == -1).all()
    assert min(measure_best_ious(np.where(keep, instances, -1), objects).values()) > 0.97


def test_bent_and_mostly_hidden_floor_is_removed_with_partial_walls():
    points, instances = make_room(3, 0.004)
    x, y, z = points.T
    is_floor = (instances == SURFACE) & (z < 0.02)
    is_visible = np.where(is_floor, np.sin(2 * x) * np.sin(2 * y) > 0.15, z < 1.5 + 0.1 * x) & (
        instances != OUTLIER
    )
    points[:, 2] += 0.07 * np.sin(0.9 * x) * np.cos(0.7 * y)
    points[:, 1] += 0.04 * np.sin(x)
    points, instances, is_floor = points[is_visible], instances[is_visible], is_floor[is_visible]
    room, keep, objects = split_room(Shape(points))
    assert is_floor.mean() < 0.15 and len(room.walls) == 2
    assert keep[is_floor].mean() < 0.01 and keep[instances == SURFACE].mean() < 0.02
    assert min(measure_best_ious(instances, objects).values()) > 0.7


def test_chairs_that_touch_a_table_are_separate_objects():
    table = sample_furniture("table/test/farmhouse-table", 0.75, 6000)
    table = table @ make_z_rotation(90 * (np.ptp(table[:, 1]) > np.ptp(table[:, 0]))).T
    chair = sample_furniture("chair/test/ladder-back-chair", 0.95, 2000)
    back_x, back_y, _ = chair[chair[:, 2] > 0.8].mean(axis=0)
    chair = chair @ make_z_rotation(np.degrees(np.arctan2(back_x, back_y))).T  # its back toward +Y
    distance = table[:, 1].max() - chair[chair[:, 2] > 0.7, 1].min() + 0.02
    chairs = [
        (chair + np.array([x, distance, 0])) * side for x in (-0.3, 0.3) for side in ((1, 1, 1), (-1, -1, 1))
    ]
    floor = np.random.default_rng(0).uniform((-2, -2, 0), (2, 2, 0), (20_000, 3))
    instances = np.repeat([0, 1, 2, 3, 4, SURFACE], [len(part) for part in (table, *chairs, floor)])
    objects = split_room(Shape(np.vstack([table, *chairs, floor])))[2]
    assert min(measure_best_ious(instances, objects).values()) > 0.6


def test_result_is_repeatable_and_independent_of_the_unit():
    points = make_room(3, 0.005)[0]
    first, second, scaled = (split_room(Shape(points * unit))[2] for unit in (1, 1, 1000))
    assert_array_equal(first, second)
    assert np.mean(first == scaled) > 0.999


@pytest.mark.parametrize("height", [0.3, 0.6, 0.9])
def test_low_furniture_on_a_wide_floor_is_not_a_ceiling(height):
    floor = np.random.default_rng(0).random((60_000, 3)) * [6, 6, 0]
    benches = [sample_mesh(FURNITURE["bench"]) * [1, 1, height] + position for position in POSITIONS]
    shape = Shape(np.vstack([floor, *benches]))
    room = find_room(shape)
    assert room.ceiling is None
    assert room.contents(shape)[shape.points[:, 2] > 0.08].all()


@pytest.mark.parametrize(
    ("length", "width", "outlier_count"),
    [(16, 2.4, 0), (30, 20, 0), (6, 6, 6000)],
    ids=["corridor", "hall", "dust"],
)
def test_closed_room_of_unusual_size_or_with_many_outliers(length, width, outlier_count):
    random = np.random.default_rng(0)
    surfaces = sample_mesh(make_boxes((0, 0, 0, length, width, 2.6)), 90_000)
    bench = sample_mesh(FURNITURE["bench"]) + np.array([length / 2, width / 3, 0])
    outliers = random.uniform(-1, [length + 1, width + 1, 3.6], (outlier_count, 3))
    shape = Shape(np.vstack([surfaces, bench[: 4000 if length < 30 else 700], outliers]))
    keep = find_room(shape).contents(shape)
    assert keep[: len(surfaces)].mean() < 0.001
    assert keep[len(surfaces) :][:700][bench[:700, 2] > 0.1].all()


def test_contents_mask_passes_the_up_direction_on_and_acts_as_a_plain_array():
    shape = Shape(make_room(1, 0)[0] @ UP_ROTATIONS["-y"])
    keep = find_room(shape).contents(shape)
    assert (shape.up, shape.subset(keep).up, shape.subset(~keep).up) == (None, "-y", None)
    assert (type(keep.sum()), type(keep.mean()), type(keep & keep)) == (np.int64, np.float64, np.ndarray)


def test_keep_walls_removes_only_the_floor():
    points, instances = make_room(3, 0)
    keep = find_room(Shape(points)).contents(Shape(points), keep_walls=True)
    assert keep[(instances == SURFACE) & (points[:, 2] > 0.06)].all()
    assert not keep[points[:, 2] == 0].any()


def test_explicit_up_is_obeyed_and_validated():
    shape = Shape(make_room(3, 0.005)[0] @ UP_ROTATIONS["-y"])
    assert find_room(shape, "-y").up == "-y"
    assert find_room(shape, "y") is None
    with pytest.raises(InputError, match="up must be one of"):
        find_room(shape, "sideways")


@pytest.mark.parametrize("name", FURNITURE)
@pytest.mark.parametrize("up", ["z", "y"])
def test_lone_object_has_no_floor_and_stays_whole(name, up):
    shape = Shape(sample_mesh(FURNITURE[name], 30_000) @ UP_ROTATIONS[up])
    assert find_room(shape) is None
    assert (split_objects(shape) == 0).all()


def test_no_bundled_sample_has_a_floor():
    assert [path.name for path in bundled_samples().glob("*/*/*.ply") if find_room(load(path))] == []


@pytest.mark.parametrize(
    "points",
    [
        np.eye(3),
        np.ones((99, 3)),
        np.outer(np.arange(99), [1, 2, 3]),
        np.mgrid[:30, :30, :1].reshape(3, -1).T,
    ],
    ids=["three points", "one position", "line", "plane"],
)
def test_degenerate_input_has_no_floor_and_is_one_object(points):
    shape = Shape(points.astype(float))
    assert find_room(shape) is None
    assert (split_objects(shape) == 0).all()


def test_mesh_room_keeps_the_legs_that_end_on_its_floor():
    floor = trimesh.Trimesh([[-1, -1, 0], [5, -1, 0], [5, 4, 0], [-1, 4, 0]], [[0, 1, 2], [0, 2, 3]])
    bench = FURNITURE["bench"].copy().apply_translation([2, 2, 0])
    mesh = trimesh.util.concatenate([floor, FURNITURE["table"], bench])
    shape = Shape(np.array(mesh.vertices), np.array(mesh.faces))
    contents = shape.subset(find_room(shape).contents(shape))
    assert len(contents.faces) == len(mesh.faces) - 2
    assert split_objects(contents).tolist() == [1] * 40 + [0] * 16


def test_merged_graph_equals_the_graph_built_from_the_merged_patches():
    points, instances = make_room(1, 0.005)
    patches = build_patches(points[instances >= 0])
    groups = np.arange(patches.indices.max() + 1) // 7
    merged = build_segment_graph(patches).merge_segments(groups)
    expected = build_segment_graph(replace(patches, indices=groups[patches.indices]))
    assert_array_equal(merged.edges, expected.edges)
    assert_allclose(merged.describe_edges(), expected.describe_edges(), atol=1e-4)


def test_crop_in_file_and_in_view_coordinates():
    points = np.random.default_rng(0).random((500, 3)) * 10 + 5e6
    low, high = np.array([1, 2, 3]) + 5e6, np.array([6, 9, 8]) + 5e6
    expected = [all(low <= point) and all(point <= high) for point in points]
    assert_array_equal(crop_mask(points, low, high), expected)
    frame = fit_frame(points, UP_ROTATIONS["y"])
    assert_array_equal(crop_mask(points, *frame.to_unit([low, high]), frame), expected)
