import io
import locale
import shutil
import subprocess
import sys

import h5py
import laspy
import numpy as np
import open3d
import pye57
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pye57 import libe57

from fgcore import InputError, load
from fgcore.formats import limits

SURVEY_OFFSET = np.array([500_000, 5_000_000, 100])
COLORS = np.arange(120, dtype=np.uint8).reshape(40, 3) * 2
LABELS = np.arange(40, dtype=np.int32) % 5
NORMALS = np.tile(np.float32([0, 0.6, 0.8]), (40, 1))
PCD_ENCODINGS = [{"write_ascii": True}, {}, {"compressed": True}]


def serialize_arrays(save, *arrays, **keywords):
    file = io.BytesIO()
    save(file, *arrays, **keywords)
    return file.getvalue()


def write_pcd(path, points, encoding):
    normals = NORMALS.astype(points.dtype)  # with mixed types, Open3D writes a header that misstates them
    fields = {"positions": points, "colors": COLORS, "normals": normals, "label": LABELS[:, None]}
    assert open3d.t.io.write_point_cloud(str(path), open3d.t.geometry.PointCloud(fields), **encoding)
    return path


def write_las(path, points):
    data = laspy.create(point_format=3)
    data.header.offsets, data.header.scales = SURVEY_OFFSET, [1e-4] * 3
    data.x, data.y, data.z = points.T
    data.red, data.green, data.blue = COLORS.T.astype(np.uint16) * 257
    data.classification = LABELS
    data.write(path)
    return path


def assert_all_attributes(shape, points, normals=True):
    assert_allclose(shape.points, points, rtol=0, atol=1e-3)
    assert_array_equal(shape.colors, COLORS)
    assert_array_equal(shape.labels, LABELS)
    if normals:
        assert_allclose(shape.normals, NORMALS)


@pytest.mark.parametrize("encoding", PCD_ENCODINGS)
def test_pcd_as_open3d_writes_it(tmp_path, cloud, encoding, assert_rejected, run_fuzzer):
    path = write_pcd(tmp_path / "scan.pcd", cloud + SURVEY_OFFSET, encoding)
    assert_all_attributes(load(path), cloud + SURVEY_OFFSET)
    assert_rejected("cut.pcd", path.read_bytes()[:-30], "truncated")
    run_fuzzer("fuzzed.pcd", path.read_bytes())


def test_organized_pcd_with_padding_and_nan_rows(load_content):
    header = (
        "VERSION .7\nFIELDS x y z _ rgb\nSIZE 4 4 4 1 4\nTYPE F F F U F\nCOUNT 1 1 1 4 1\nWIDTH 2\nHEIGHT 2\n"
    )
    rows = np.float32([[1, 2, 3, 0, 0], [np.nan] * 5, [4, 5, 6, 0, 0], [7, 8, 9, 0, 0]])
    rows.view(np.uint32)[:, 4] = 0xFF90_2010  # a NaN, when taken for a float
    shape = load_content("depth.pcd", f"{header}DATA binary\n".encode() + rows.tobytes())
    assert (shape.points[:, 0].tolist(), shape.dropped) == ([1, 4, 7], 1)
    assert_array_equal(shape.colors, [[0x90, 0x20, 0x10]] * 3)


@pytest.mark.parametrize("name", ["scan.las", "скан.LAZ"])
def test_las(tmp_path, cloud, name, assert_rejected, run_fuzzer):
    path = write_las(tmp_path / name, cloud + SURVEY_OFFSET)
    assert_all_attributes(load(path), cloud + SURVEY_OFFSET, normals=False)
    for size in (-40, 300, 50):
        assert_rejected(f"cut {name}", path.read_bytes()[:size], "truncated")
    run_fuzzer(f"fuzzed {name}", path.read_bytes())


def test_e57_scans_are_merged_at_their_poses(tmp_path, cloud, assert_rejected):
    path = tmp_path / "скан.e57"
    fields = dict(zip(("cartesianX", "cartesianY", "cartesianZ"), cloud.T, strict=True))
    fields |= dict(zip(("colorRed", "colorGreen", "colorBlue"), COLORS.T, strict=True))
    with pye57.E57(str(path), "w") as file:
        file.write_scan_raw(fields)
        fields["cartesianInvalidState"] = np.int8(np.arange(40) == 39)
        file.write_scan_raw(
            fields, rotation=np.array([0.0, 0, 0, 1]), translation=SURVEY_OFFSET.astype(float)
        )
    shape = load(path)
    assert_allclose(shape.points, [*cloud, *(cloud[:39] * [-1, -1, 1] + SURVEY_OFFSET)], rtol=0, atol=1e-4)
    assert_array_equal(shape.colors[:40], COLORS)
    assert shape.dropped == 1
    assert_rejected("cut.e57", path.read_bytes()[:-1024], "truncated")


def test_gaussian_splats_yield_centers_and_colors(load_content, cloud):
    names = [
        "x",
        "y",
        "z",
        "nx",
        "ny",
        "nz",
        "f_dc_0",
        "f_dc_1",
        "f_dc_2",
        *(f"f_rest_{i}" for i in range(45)),
    ]
    rows = np.zeros((40, len(names)), "<f4")
    rows[:, :3], rows[:, 6:9] = cloud, (COLORS / 255 - 0.5) / 0.2820948
    header = "".join(f"property float {name}\n" for name in names)
    header = f"ply\nformat binary_little_endian 1.0\nelement vertex 40\n{header}end_header\n"
    shape = load_content("splat.ply", header.encode() + rows.tobytes())
    assert_array_equal(shape.points, rows[:, :3])
    assert_array_equal(shape.colors, COLORS)
    assert shape.normals is None


def test_numpy_layouts(load_content, cloud):
    points = cloud + SURVEY_OFFSET
    keywords = np.rec.fromarrays(points.T[::-1], names="z,y,x")
    for array in (points, points.T, points[None], np.asfortranarray(points), points.astype(">f8"), keywords):
        assert_array_equal(load_content("a.npy", serialize_arrays(np.save, array)).points, points)
    for arrays in (
        {"anything": points},
        dict(zip("xyz", points.T, strict=True)),
        {"pc": points, "label": "desk"},
    ):
        assert_array_equal(load_content("a.npz", serialize_arrays(np.savez, **arrays)).points, points)
    assert_all_attributes(
        load_content("b.npy", serialize_arrays(np.save, np.column_stack([points, COLORS, NORMALS, LABELS]))),
        points,
    )
    archive = serialize_arrays(
        np.savez_compressed, points=points, rgb=COLORS / 255, normals=NORMALS, labels=LABELS
    )
    assert_all_attributes(load_content("b.npz", archive), points)


def test_bad_numpy_files(assert_rejected, run_fuzzer, cloud):
    assert_rejected("pickle.npy", serialize_arrays(np.save, np.array([{"x": 1}])), "never loaded")
    assert_rejected("pickle.npz", serialize_arrays(np.savez, points=np.array([{"x": 1}])), "never loaded")
    assert_rejected("cut.npy", serialize_arrays(np.save, cloud)[:-8], "truncated")
    assert_rejected("batch.npy", serialize_arrays(np.save, cloud.reshape(4, 10, 3)), r"shape \(4, 10, 3\)")
    assert_rejected(
        "depth.npy", serialize_arrays(np.save, np.arange(48.0 * 64).reshape(48, 64)), r"shape \(48, 64\)"
    )
    assert_rejected(
        "uneven.npz", serialize_arrays(np.savez, points=cloud, labels=LABELS[:9]), "40 points but 9"
    )
    assert_rejected("other.npz", serialize_arrays(np.savez, a=cloud, b=cloud), "no array named points")
    run_fuzzer("fuzzed.npy", serialize_arrays(np.save, cloud[:4]))
    run_fuzzer("fuzzed.npz", serialize_arrays(np.savez, points=cloud[:4], faces=[[0, 1, 2]]))


def test_missing_path_and_directory_are_rejected(tmp_path):
    with pytest.raises(InputError, match=r"gone\.ply: No such file"):
        load(tmp_path / "gone.ply")
    with pytest.raises(InputError, match="directory"):
        load(str(tmp_path))


def test_point_count_above_the_limit_is_rejected(assert_rejected, monkeypatch):
    assert limits.MAX_COUNT >= 50_000_000
    monkeypatch.setattr(limits, "MAX_COUNT", 2)
    assert_rejected("big.xyz", "1 2 3\n4 5 6\n7 8 9\n", "the limit is 2")


def test_parsing_is_independent_of_the_locale(tmp_path, cloud, monkeypatch):
    path = write_pcd(tmp_path / "scan.pcd", cloud, PCD_ENCODINGS[0])
    if shutil.which("localedef"):
        subprocess.run(["localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "de_DE"], check=False)
        monkeypatch.setenv("LOCPATH", str(tmp_path))
    previous = locale.setlocale(locale.LC_NUMERIC)
    try:
        locale.setlocale(locale.LC_NUMERIC, "de_DE")  # as starting Qt does for a German user
    except locale.Error:
        pytest.skip("the de_DE locale is not installed")
    try:
        assert locale.localeconv()["decimal_point"] == ","
        assert_all_attributes(load(path), cloud)
    finally:
        locale.setlocale(locale.LC_NUMERIC, previous)


def test_small_files_do_not_import_large_libraries(tmp_path):
    (tmp_path / "a.off").write_text("OFF\n3 1 0\n0 0 0\n1 0 0\n0 1 0\n3 0 1 2\n")
    (tmp_path / "a.xyz").write_text("0 0 0\n1 2 3\n")
    script = "import sys, fgcore; fgcore.load('a.off'); fgcore.load('a.xyz'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).split()
    assert not {"torch", "open3d", "numba", "scipy", "trimesh"} & set(modules)


def test_arrays_with_point_ids_or_transposed_faces(load_content, cloud):
    assert_array_equal(
        load_content("a.npy", serialize_arrays(np.save, np.column_stack([np.arange(40), cloud]))).points,
        cloud,
    )
    faces = np.arange(39).reshape(13, 3)
    assert_array_equal(load_content("a.npz", serialize_arrays(np.savez, v=cloud.T, f=faces.T)).faces, faces)


def test_archive_faces_may_be_records(load_content, cloud):
    faces = np.arange(39).reshape(13, 3)
    records = np.rec.fromarrays(faces.T, names="v1,v2,v3")
    assert_array_equal(
        load_content("a.npz", serialize_arrays(np.savez, points=cloud, mesh=records)).faces, faces
    )


def test_hdf5_with_one_shape(tmp_path, cloud):
    with h5py.File(tmp_path / "shape.h5", "w") as file:
        file.update({"scan/data": cloud[None], "label": [[7]], "pid": LABELS[None], "normal": NORMALS})
        file.update({"rgb": COLORS, "title": "desk"})
    assert_all_attributes(load(tmp_path / "shape.h5"), cloud)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"data": np.ones((4, 20, 3))}, "4 shapes, open its directory as a data set"),
        ({"a/points": np.eye(3), "b/points": np.eye(3)}, "2 groups"),
        ({"weights": np.eye(3), "bias": np.ones(3)}, "no array named points"),
    ],
)
def test_hdf5_without_exactly_one_shape_is_rejected(tmp_path, arrays, cause):
    with h5py.File(tmp_path / "other.hdf5", "w") as file:
        file.update(arrays)
    with pytest.raises(InputError, match=cause):
        load(tmp_path / "other.hdf5")


@pytest.mark.parametrize(
    ("kind", "value"),
    [("F", "4.2108e+06"), ("U", str(0x8080E0)), ("F", str(np.uint32(0x8080E0).view(np.float32)))],
)
def test_ascii_pcd_rgb_is_interpreted_by_its_type(load_content, kind, value):
    header = f"FIELDS x y z rgb\nSIZE 4 4 4 4\nTYPE F F F {kind}\nPOINTS 2\nDATA ascii\n"
    shape = load_content("a.pcd", f"{header}0 0 0 {value}\n1 2 3 {value}\n")
    assert_array_equal(shape.colors, [[0x80, 0x80, 0xE0]] * 2)


@pytest.mark.parametrize("line_end", ["\r", "\r\n"])
def test_pcd_line_endings(load_content, line_end):
    content = "FIELDS x y z\nPOINTS 2\nDATA ascii\n0 0 0\n1 2 3\n".replace("\n", line_end)
    assert load_content("a.pcd", content).points.tolist() == [[0, 0, 0], [1, 2, 3]]


def test_pcd_with_a_zero_count_field_or_no_points(load_content, assert_rejected, cloud):
    header = "FIELDS x y _ z rgb\nSIZE 8 8 1 8 8\nTYPE F F U F F\nCOUNT 1 1 0 1 1\nPOINTS {}\nDATA binary\n"
    body = np.column_stack([cloud, np.zeros(40)]).tobytes()
    assert_array_equal(load_content("ros.pcd", header.format(40).encode() + body).points, cloud)
    assert_rejected("empty.pcd", header.format(0), "no points")


def write_raw_e57(path, points, color_maximum, has_color_limits):
    """Write a scan whose pose fields are in reverse order, and whose colors are a third of the maximum."""
    with pye57.E57(str(path), "w") as file:
        image = file.image_file

        def make_structure(**children):
            node = libe57.StructureNode(image)
            for name, child in children.items():
                node.set(name, libe57.FloatNode(image, child) if isinstance(child, float) else child)
            return node

        columns = {f"cartesian{axis}": values.copy() for axis, values in zip("XYZ", points.T, strict=True)}
        channels = ["colorRed", "colorGreen", "colorBlue"]
        integer_maximum = 65535 if has_color_limits else color_maximum
        prototype = make_structure(
            **dict.fromkeys(columns, 0.0),
            **{name: libe57.IntegerNode(image, 0, 0, integer_maximum) for name in channels},
        )
        columns |= {name: np.full(len(points), color_maximum / 3) for name in channels}
        records = libe57.CompressedVectorNode(image, prototype, libe57.VectorNode(image, True))
        rotation = make_structure(z=0.5**0.5, y=0.0, x=0.0, w=0.5**0.5)
        pose = make_structure(rotation=rotation, translation=make_structure(z=3.0, y=2.0, x=1.0))
        scan = make_structure(guid=libe57.StringNode(image, "scan"), pose=pose, points=records)
        if has_color_limits:
            limits = {f"{name}Maximum": float(color_maximum) for name in channels}
            scan.set("colorLimits", make_structure(**limits, **{f"{name}Minimum": 0.0 for name in channels}))
        file.data3d.append(scan)
        buffers = libe57.VectorSourceDestBuffer()
        for name, values in columns.items():
            buffers.append(libe57.SourceDestBuffer(image, name, values, len(points), True, True))
        writer = records.writer(buffers)
        writer.write(len(points))
        writer.close()


@pytest.mark.parametrize(("color_maximum", "has_color_limits"), [(4095, False), (4095, True), (63, True)])
def test_e57_pose_is_read_by_name_and_colors_by_their_limits(
    tmp_path, cloud, color_maximum, has_color_limits
):
    write_raw_e57(tmp_path / "scan.e57", cloud, color_maximum, has_color_limits)
    shape = load(tmp_path / "scan.e57")
    assert_allclose(shape.points, cloud[:, [1, 0, 2]] * [-1, 1, 1] + [1, 2, 3], atol=1e-5)
    assert_array_equal(shape.colors, np.full((40, 3), 85))
    assert shape.up == "z"
