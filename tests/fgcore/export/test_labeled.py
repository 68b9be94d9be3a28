import csv
import errno
import os
import subprocess
import sys
from dataclasses import replace

import laspy
import numpy as np
import open3d
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fgcore import InputError, Shape, load
from fgcore.export import LABELED_SUFFIXES, create_output_file, write_labelled
from fgcore.inference.model import load_model

NAMES = ("back", "=1+1", 'leg, "left"\nend_header')
RNG = np.random.default_rng(0)
POINTS = RNG.uniform(-1, 1, (50, 3)) + 5_000_000
LABELS = np.arange(50) % 4 - 1
CONFIDENCE = RNG.random(50).astype(np.float32)
CLOUD = Shape(POINTS, colors=RNG.integers(256, size=(50, 3), dtype=np.uint8), normals=np.float32(POINTS % 1))


def export_shape(path, shape=CLOUD, **options):
    count = len(shape.points)
    write_labelled(path, shape, LABELS[:count], CONFIDENCE[:count], NAMES, **options)
    return path


@pytest.mark.parametrize("suffix", LABELED_SUFFIXES)
def test_exports_read_back_with_their_parts(tmp_path, suffix):
    shape = load(export_shape(tmp_path / f"out{suffix.upper()}"))
    assert_allclose(shape.points, POINTS, rtol=0, atol=1e-8 if "la" in suffix else 0)
    assert_array_equal(shape.labels, LABELS)
    assert_array_equal(shape.colors, CLOUD.colors)
    assert_allclose(shape.normals, CLOUD.normals, atol=1e-6)


def test_open3d_reads_the_ply_and_its_faces(tmp_path):
    faces = np.arange(48, dtype=np.int32).reshape(-1, 3)
    path = str(export_shape(tmp_path / "out.ply", replace(CLOUD, faces=faces)))
    assert_array_equal(open3d.io.read_triangle_mesh(path).triangles, faces)
    fields = open3d.t.io.read_point_cloud(path).point
    assert_array_equal(fields.positions.numpy(), POINTS)
    assert_array_equal(fields.part.numpy().ravel(), LABELS)
    assert_array_equal(fields.confidence.numpy().ravel(), CONFIDENCE)


def test_las_has_millimeter_precision_despite_an_outlier(tmp_path):
    points = np.vstack([POINTS[:49], [0, 0, 0]])
    data = laspy.read(export_shape(tmp_path / "out.las", Shape(points)))
    assert_allclose(data.xyz, points, rtol=0, atol=1e-3)
    assert_array_equal(data.part, LABELS)
    assert_array_equal(data.confidence, CONFIDENCE)
    with pytest.raises(InputError, match="far from the others"):
        export_shape(tmp_path / "coarse.las", Shape(np.vstack([POINTS[:49], [1e12, 0, 0]])))


def test_las_source_fields_and_records_are_preserved(tmp_path):
    source = laspy.create(point_format=1)
    source.header.offsets, source.header.scales = [5e6] * 3, [1e-3] * 3
    source.header.vlrs.append(laspy.VLR("surveyor", 7, record_data=b"datum"))
    source.x, source.y, source.z = POINTS.T
    source.intensity, source.classification = np.arange(50), np.full(50, 6)
    source.write(tmp_path / "in.las")
    shape = load(tmp_path / "in.las").subset(np.arange(50) >= 20)
    second_export = export_shape(tmp_path / "again.las", load(export_shape(tmp_path / "out.laz", shape)))
    data = laspy.read(second_export)
    assert_array_equal(data.xyz, shape.points)
    assert data.intensity.tolist() == data.row.tolist() == list(range(20, 50))
    assert (set(data.classification), data.part.tolist()) == ({6}, LABELS[:30].tolist())
    assert data.header.vlrs.get_by_id("surveyor")[0].record_data == b"datum"
    translated = replace(shape, points=shape.points + 1)
    assert_allclose(
        load(export_shape(tmp_path / "moved.las", translated)).points, translated.points, rtol=0, atol=1e-6
    )


@pytest.mark.parametrize("suffix", [".ply", ".csv"])
def test_dropped_rows_keep_their_index(tmp_path, suffix):
    (tmp_path / "in.off").write_text("OFF\n5 1 0\nnan 0 0\n0 0 0\n1 0 0\nnan 0 0\n0 1 0\n3 1 2 4\n")
    source = load(tmp_path / "in.off")
    shape = load(export_shape(tmp_path / f"out{suffix}", source))
    assert (shape.rows.tolist(), shape.labels.tolist()) == ([1, 2, 4], [-1, 0, 1])
    assert suffix == ".csv" or shape.faces.tolist() == [[0, 1, 2]]


def test_csv_of_a_subset_has_source_rows_and_escaped_names(tmp_path):
    with export_shape(tmp_path / "out.csv", CLOUD.subset(np.arange(50) >= 46)).open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["row"] for row in rows] == ["46", "47", "48", "49"]
    assert [row["part_name"] for row in rows] == ["", "back", "'=1+1", 'leg, "left" end_header']


@given(st.lists(st.floats(-1e60, 1e60).filter(lambda value: not 0 < abs(value) < 1e-60), max_size=20))
@example([0.1, 999.9999999999999, 1e22, 1e23, -1e-22, 2.0**53 + 2, 1.2345678901234567e-7])
def test_csv_coordinates_read_back_exactly(tmp_path, values):
    magnitudes = RNG.normal(size=3000) * 10.0 ** RNG.integers(-30, 30, 3000)
    doubles = np.append(values, magnitudes).repeat(3).reshape(-1, 3)
    for points in (doubles, doubles[len(values) :].astype(np.float32)):
        zeros = np.zeros(len(points))
        write_labelled(tmp_path / "out.csv", Shape(points), zeros, zeros, ["a"], overwrite=True)
        parsed = np.loadtxt(tmp_path / "out.csv", points.dtype, delimiter=",", skiprows=1, usecols=(0, 1, 2))
        assert_array_equal(parsed, points)


def test_csv_numbers_have_minimal_length(tmp_path):
    write_labelled(tmp_path / "out.csv", Shape(np.array([[0.1, -5000000.25, 0]])), [0], [2 / 3], ["Rücken"])
    assert (tmp_path / "out.csv").read_text("utf-8").split()[1] == "0.1,-5000000.25,0,0,0.6666667,Rücken"


def test_las_exported_again_keeps_its_earlier_parts(tmp_path):
    shape = load(export_shape(tmp_path / "first.las"))
    write_labelled(tmp_path / "second.las", shape, np.zeros(50), CONFIDENCE, NAMES)
    assert_array_equal(laspy.read(tmp_path / "second.las").source_label, LABELS)


def test_overwrite_is_explicit_and_excludes_the_source(tmp_path):
    path = export_shape(tmp_path / "out.ply")
    original = path.read_bytes()
    with pytest.raises(InputError, match="already exists"):
        export_shape(path, Shape(POINTS))
    with pytest.raises(InputError, match="source file"):
        export_shape(path, load(path), overwrite=True)
    assert path.read_bytes() == original
    assert load(export_shape(path, Shape(POINTS), overwrite=True)).colors is None

    contested_path = tmp_path / "late.txt"
    with (
        pytest.raises(InputError, match="already exists"),
        create_output_file(contested_path) as temporary_path,
    ):
        temporary_path.write_text("ours")
        contested_path.write_text("theirs")
    assert contested_path.read_text() == "theirs"


WRITE_SCRIPT = """
import os, signal, sys
import numpy as np
from fgcore import InputError, Shape
from fgcore.export import write_labelled

def progress(done, total):
    if sys.argv[1] == "kill" and done:
        os.kill(os.getpid(), signal.SIGKILL)

if sys.argv[1] == "full":
    import resource
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
points = np.random.default_rng(0).random((600_000, 3))
for path in sys.argv[2:]:
    try:
        write_labelled(path, Shape(points), points[:, 0] > 0.5, points[:, 1], "ab", True, progress=progress)
    except InputError as error:
        print(error)
"""


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")
def test_sigkill_or_full_disk_preserves_the_previous_export(tmp_path):
    paths = [export_shape(tmp_path / f"out{suffix}") for suffix in LABELED_SUFFIXES]
    original = [path.read_bytes() for path in paths]
    messages = subprocess.check_output([sys.executable, "-c", WRITE_SCRIPT, "full", *paths], text=True)
    assert messages.count("could not be written") == len(paths)
    assert set(tmp_path.iterdir()) == set(paths)
    for path in paths:
        assert subprocess.call([sys.executable, "-c", WRITE_SCRIPT, "kill", path]) == -9
    assert [path.read_bytes() for path in paths] == original


def test_read_only_directory_raises_and_preserves_the_previous_export(tmp_path, monkeypatch):
    path = export_shape(tmp_path / "out.ply")
    original = path.read_bytes()

    def raise_read_only(*_, **__):  # permissions do not bind a superuser, whom containers run tests as
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    with monkeypatch.context() as patch, pytest.raises(InputError, match=r"out\.ply: .*Read-only"):
        patch.setattr(type(path), "open", raise_read_only)
        export_shape(path, overwrite=True)
    assert path.read_bytes() == original


def test_large_offset_preserves_prediction_and_exported_coordinates(tmp_path):
    from fgcore.datasets import get_default_sample
    from fgcore.preprocessing.sampling import sample_points

    points = sample_points(load(get_default_sample()), 3000, seed=0)[0]
    np.savetxt(tmp_path / "near.xyz", points, "%.4f")
    np.savetxt(tmp_path / "far.xyz", points.round(4) + 5_000_000, "%.4f")
    model, far_shape = load_model("modelnet10", "cpu"), load(tmp_path / "far.xyz")
    expected = model.predict(load(tmp_path / "near.xyz")).probabilities
    assert model.predict(far_shape).probabilities == pytest.approx(expected, abs=1e-3)
    for suffix in LABELED_SUFFIXES:
        write_labelled(
            tmp_path / f"out{suffix}", far_shape, np.zeros(len(points)), np.ones(len(points)), ["all"]
        )
        assert_allclose(load(tmp_path / f"out{suffix}").points, points + 5_000_000, rtol=0, atol=1e-3)


def write_las_source(path, withheld_count=0):
    source = laspy.create(point_format=1, file_version="1.2")
    source.header.offsets, source.header.scales = [5e6] * 3, [1e-3] * 3
    source.x, source.y, source.z = POINTS.T
    source.intensity, source.withheld = np.arange(50), np.arange(50) < withheld_count
    source.write(path)
    return source


def test_withheld_las_points_are_exported_unlabeled(tmp_path):
    source = write_las_source(tmp_path / "in.las", withheld_count=10)
    data = laspy.read(export_shape(tmp_path / "out.las", load(tmp_path / "in.las")))
    assert_array_equal(data.xyz, source.xyz)
    assert_array_equal(data.withheld, source.withheld)
    assert data.part.tolist() == [-1] * 10 + LABELS[:40].tolist()


@pytest.mark.parametrize("suffix", [".las", ".laz"])
def test_las_1_0_source_is_exported_with_its_fields(tmp_path, suffix):
    source = write_las_source(tmp_path / "in.las")
    content = bytearray((tmp_path / "in.las").read_bytes())
    content[25] = 0  # the minor version
    (tmp_path / "in.las").write_bytes(content)
    data = laspy.read(export_shape(tmp_path / f"out{suffix}", load(tmp_path / "in.las")))
    assert_array_equal(data.xyz, source.xyz)
    assert_array_equal(data.intensity, source.intensity)
    assert_array_equal(data.part, LABELS)


@pytest.mark.parametrize("suffix", LABELED_SUFFIXES)
def test_no_return_rows_keep_their_coordinates_and_label(tmp_path, suffix):
    points = np.where(LABELS[:, None] < 0, 0, POINTS - 5_000_000)
    shape = load(export_shape(tmp_path / f"out{suffix}", Shape(points)))
    assert_allclose(shape.points, points, rtol=0, atol=1e-8)
    assert_array_equal(shape.labels, LABELS)
