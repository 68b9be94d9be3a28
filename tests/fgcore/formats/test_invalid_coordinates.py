import laspy
import numpy as np
import pytest
from laspy.vlrs.known import GeoKeyDirectoryVlr, GeoKeyEntryStruct, WktCoordinateSystemVlr
from numpy.testing import assert_allclose, assert_array_equal

from fgcore import InputError, load
from fgcore.export import write_labelled
from fgcore.shape import compute_bounds

GEOGRAPHIC_WKT = 'GEOGCS["WGS 84",DATUM["WGS_1984"],UNIT["degree",0.0174532925199433]]'
FEET_AND_METERS_WKT = (
    f'COMPD_CS["a",PROJCS["b",{GEOGRAPHIC_WKT},UNIT["foot",0.3048]],VERT_CS["c",UNIT["metre",1]]]'
)


def load_array(tmp_path, points):
    np.save(tmp_path / "a.npy", points)
    return load(tmp_path / "a.npy")


def write_las(path, points, records=(), withheld=0):
    data = laspy.create(point_format=6)
    data.header.scales = [1e-6] * 3
    data.header.vlrs.extend(records)
    data.x, data.y, data.z = points.T
    data.withheld[:] = withheld
    data.write(path)
    return path


def make_geo_keys(values_by_id):
    record = GeoKeyDirectoryVlr()
    record.geo_keys = [GeoKeyEntryStruct(key, 0, 1, value) for key, value in values_by_id.items()]
    record.geo_keys_header.number_of_keys = len(values_by_id)
    return record


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("sentinel", [-9999, -999.99, 9999, -32768, -3.4e38, 1.70141e38])
@pytest.mark.parametrize("axes", [2, slice(None)])
def test_sentinel_rows_are_dropped_and_counted(tmp_path, cloud, dtype, sentinel, axes):
    points = cloud.astype(dtype)
    points[:30, axes], points[0] = sentinel, np.nan
    shape = load_array(tmp_path, points)
    assert_array_equal(shape.points, points[30:])
    assert (shape.dropped, shape.rows.tolist()) == (30, list(range(30, 40)))


def test_sentinel_values_inside_the_data_range_are_coordinates(tmp_path, cloud):
    box = np.indices((2, 2, 2)).reshape(3, -1).T * [9999, 999, 999]
    for points in (box, np.vstack([cloud * 450, [-9999, 9999, 999]]), cloud * [1, 1, 0] - [0, 0, 9999]):
        assert_array_equal(load_array(tmp_path, points).points, points)


@pytest.mark.parametrize("origin", [(8.5, 51.3, 100), (-122.4, 37.8, 0), (35.7, 139.7, 40)])
@pytest.mark.parametrize("size", [1, 1000])
def test_degrees_are_detected_by_their_values(tmp_path, cloud, origin, size):
    with pytest.raises(InputError, match="degrees"):
        load_array(tmp_path, cloud * [size / 111e3, size / 111e3, size**0.5] + origin)


def test_thin_objects_in_meters_are_not_degrees(tmp_path, cloud):
    for points in (cloud * [1e-5, 1e-5, 1], cloud * [0.01, 0.01, 1] + [30, 40, 0]):
        assert_array_equal(load_array(tmp_path, points).points, points)


@pytest.mark.parametrize("record", [WktCoordinateSystemVlr(GEOGRAPHIC_WKT), make_geo_keys({1024: 2})])
def test_geographic_las_is_rejected_unless_its_values_are_not_angles(tmp_path, cloud, record):
    with pytest.raises(InputError, match="reference system is geographic"):
        load(write_las(tmp_path / "a.las", cloud, [record]))
    assert_allclose(load(write_las(tmp_path / "b.las", cloud + 1000, [record])).points, cloud + 1000)


@pytest.mark.parametrize(
    "record", [WktCoordinateSystemVlr(FEET_AND_METERS_WKT), make_geo_keys({1024: 1, 3076: 9002, 4099: 9001})]
)
def test_las_heights_are_converted_and_exported_in_the_source_unit(tmp_path, cloud, record):
    shape = load(write_las(tmp_path / "a.las", cloud, [record]))
    assert_allclose(shape.points, cloud / [1, 1, 0.3048], atol=1e-5)
    write_labelled(tmp_path / "b.las", shape, np.zeros(40), np.ones(40), ["all"])
    assert_allclose(laspy.read(tmp_path / "b.las").xyz, cloud, atol=1e-5)


def test_withheld_las_points_are_dropped_and_counted(tmp_path, cloud):
    shape = load(write_las(tmp_path / "a.laz", cloud, withheld=np.arange(40) % 2))
    assert_allclose(shape.points, cloud[::2], atol=1e-5)
    assert shape.dropped == 20
    with pytest.raises(InputError, match="all 40 points are flagged as withheld"):
        load(write_las(tmp_path / "b.las", cloud, withheld=1))


@pytest.mark.parametrize(
    ("header", "z_scale"),
    [
        ("x (m),y (m),z (mm)", 1e-3),
        ("X [cm] Y [cm] Z [in m]", 100),
        ("x_m,y_m,z_ft", 0.3048),
        ("Easting (ft),Northing (ft),Elevation (metres)", 1 / 0.3048),
        ("x,y,z\nmm,mm,µm", 1e-3),
        ("Rechts (m),Hoch (m),Höhe (cm)", 1e-2),
        ("x (mm),y (mm),z (mm)", 1),
    ],
)
def test_mixed_units_are_converted_to_the_unit_of_x(tmp_path, cloud, header, z_scale):
    delimiter = "," if "," in header else " "
    np.savetxt(tmp_path / "a.txt", cloud, delimiter=delimiter, header=header, comments="", encoding="utf-8")
    assert_allclose(load(tmp_path / "a.txt").points, cloud * [1, 1, z_scale])


def test_angle_units_in_a_header_are_rejected(assert_rejected):
    assert_rejected("a.csv", "x (deg),y (deg),z (m)\n1,2,3\n4,5,6\n", "angles")


@pytest.mark.parametrize("count", [1, 1023, 1024, 2500])
def test_compute_bounds_matches_numpy(count):
    points = np.random.default_rng(count).normal(size=(count, 3))
    assert_array_equal(compute_bounds(points), [points.min(axis=0), points.max(axis=0)])
