import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fgcore import InputError, load
from fgcore.errors import AmbiguousColumnsError

RNG = np.random.default_rng(0)
POINTS = RNG.uniform(-20, 20, (600, 3)).astype(np.float32)
UNIT_VALUES = RNG.random((600, 5)).astype(np.float32)
CLASSES = RNG.integers(4, size=600)


def write_columns(path, *columns):
    values = np.column_stack(columns)
    if path.suffix == ".bin":
        values.astype("<f4").tofile(path)
    elif path.suffix == ".npy":
        np.save(path, values)
    else:
        np.savetxt(path, values, delimiter="," if path.suffix == ".csv" else " ")
    return path


@pytest.mark.parametrize("name", ["a.txt", "a.csv", "a.npy", "a.bin"])
def test_columns_resolve_an_ambiguous_layout(tmp_path, name):
    path = write_columns(tmp_path / name, CLASSES, POINTS)
    with pytest.raises(AmbiguousColumnsError, match="--columns") as raised:
        load(path)
    error = pickle.loads(pickle.dumps(raised.value))
    assert error.preview
    assert all(load(path, candidate).columns.startswith(candidate[:5]) for candidate in error.candidates)
    shape = load(path, "label, X, Y, Z")
    assert_array_equal(shape.points, POINTS)
    assert_array_equal(shape.labels, CLASSES)
    assert shape.columns == "label,x,y,z"


def test_candidates_account_for_text_columns(tmp_path):
    (tmp_path / "a.csv").write_text(
        "".join(f"scan,{i % 3 * 2},{x},{y},{z}\n" for i, (x, y, z) in enumerate(POINTS))
    )
    with pytest.raises(AmbiguousColumnsError) as raised:
        load(tmp_path / "a.csv")
    assert_allclose(load(tmp_path / "a.csv", raised.value.candidates[0]).points, POINTS)


def test_columns_override_a_header_and_are_ignored_by_other_formats(tmp_path):
    (tmp_path / "a.csv").write_text("x,y,z,x,part\n1,2,3,4,leg\n5,6,7,8,leg\n")
    with pytest.raises(AmbiguousColumnsError, match="more than one column is named x"):
        load(tmp_path / "a.csv")
    shape = load(tmp_path / "a.csv", "_,z,y,x,label")
    assert (shape.points.tolist(), shape.label_names) == ([[4, 3, 2], [8, 7, 6]], ("leg",))
    (tmp_path / "a.obj").write_text("v 1 2 3\nv 4 5 6\n")
    assert load(tmp_path / "a.obj", "z,y,x").points[0].tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ("x,y", "missing z"),
        ("x,y,z,x", "more than once"),
        ("x,y,z,lable", "unknown name 'lable'"),
        ("x,y,z,r,g", "missing blue"),
        ("_,_,x,y,z", "names 5 columns, but the data has 3"),
    ],
)
def test_invalid_columns_are_rejected(tmp_path, columns, cause):
    with pytest.raises(InputError, match=cause):
        load(write_columns(tmp_path / "a.xyz", POINTS), columns)


@pytest.mark.parametrize("name", ["a.txt", "a.npy"])
@pytest.mark.parametrize("times", [1.7e9 + np.arange(600) / 1000, 1.7e18 + 1e8 * (np.arange(600) // 100)])
def test_leading_timestamps_are_skipped(tmp_path, name, times):
    assert_array_equal(load(write_columns(tmp_path / name, times, POINTS)).points, POINTS)


@pytest.mark.parametrize("times", [np.arange(600) / 100, 4e5 + np.arange(600) / 7 + UNIT_VALUES[:, 0]])
def test_increasing_first_column_is_ambiguous(tmp_path, times):
    with pytest.raises(AmbiguousColumnsError, match="x or a time"):
        load(write_columns(tmp_path / "a.txt", times, POINTS))


def test_time_beside_an_id_or_before_integer_coordinates(tmp_path):
    ids, times = np.arange(600), np.arange(600) / 100
    for leading in ((ids, 1.7e9 + times), (1.7e9 + times, ids)):
        assert_array_equal(load(write_columns(tmp_path / "a.txt", *leading, POINTS)).points, POINTS)
    for columns in ((ids, times, POINTS), (times, (POINTS * 1000).round()), (np.full(600, 2.5), POINTS)):
        with pytest.raises(AmbiguousColumnsError, match="x or a time"):
            load(write_columns(tmp_path / "a.txt", *columns))


def test_sorted_x_is_not_a_time_before_labels_colors_or_in_a_raster(tmp_path):
    points = POINTS[POINTS[:, 0].argsort()]
    raster = np.column_stack([np.indices((20, 30)).reshape(2, -1).T * 0.25, POINTS[:, 2]])
    for expected, extra in ((points, CLASSES), (points, UNIT_VALUES[:, :3]), (raster, UNIT_VALUES[:, 0])):
        assert_array_equal(load(write_columns(tmp_path / "a.txt", expected, extra)).points, expected)


@pytest.mark.parametrize(
    "extra",
    [UNIT_VALUES[:, 0], np.zeros(600), CLASSES * 60, np.column_stack([CLASSES * 60, np.arange(600) % 32])],
    ids=["kitti", "zero reflectance", "integer intensity", "nuscenes"],
)
@pytest.mark.parametrize("offset", [0, 100])
def test_lidar_bin_layouts(tmp_path, extra, offset):
    shape = load(write_columns(tmp_path / "scan.pcd.bin", POINTS + offset, extra))
    assert_array_equal(shape.points, POINTS + offset)
    assert shape.labels is None


def test_scanobjectnn_bin(tmp_path):
    normals, colors = np.tile([0, 1, 0], (600, 1)), (UNIT_VALUES[:, :3] * 255).round()
    records = np.column_stack([POINTS, normals, colors, np.full(600, 9), CLASSES])
    np.append(600, records).astype("<f4").tofile(tmp_path / "object.bin")
    shape = load(tmp_path / "object.bin")
    np.testing.assert_equal(
        (shape.points, shape.normals, shape.colors, shape.labels), (POINTS, normals, colors, CLASSES)
    )
    assert_array_equal(load(tmp_path / "object.bin", "x,y,z" + ",_" * 8).points, POINTS)


@pytest.mark.parametrize(
    "columns",
    [
        [POINTS],
        [UNIT_VALUES[:, :3]],
        [POINTS[:, 0], UNIT_VALUES[:, 0], POINTS[:, 2], UNIT_VALUES[:, 1:4]],
        [POINTS, UNIT_VALUES],
    ],
    ids=["xyz", "unit cube", "y in the color range", "eight values"],
)
def test_other_bin_widths_are_not_read_as_kitti(tmp_path, columns):
    with pytest.raises(AmbiguousColumnsError):
        load(write_columns(tmp_path / "a.bin", *columns))


def test_invalid_bin_files(assert_rejected):
    assert_rejected("odd.bin", bytes(4801), "multiple of 4")
    assert_rejected("indices.bin", np.arange(1200, dtype="<i4").tobytes(), "float32 coordinates")
    assert_rejected("cloud.bin", b"CCB2" + bytes(60), "CloudCompare")
