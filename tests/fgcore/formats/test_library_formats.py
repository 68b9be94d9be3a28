import os
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import pyvista
import trimesh
from numpy.testing import assert_allclose, assert_array_equal
from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter

from fgcore import InputError, load, voxelize
from fgcore.export import write_grid
from fgcore.formats import off, reader_process

POINTS = np.array([[0, 0, 0], [2, 0, 0], [2, 2, 0], [0, 2, 0], [1, 1, 1.5]])
FACES = [[0, 1, 2], [0, 2, 3], [0, 1, 4]]
COLORS = np.arange(15, dtype=np.uint8).reshape(5, 3)


@pytest.fixture
def polydata():
    mesh = pyvista.PolyData(POINTS, faces=[4, 0, 1, 2, 3], strips=[3, 0, 1, 4])
    mesh.point_data.update({"RGB": COLORS, "label": np.arange(5), "Normals": np.tile([0.0, 0, 1], (5, 1))})
    return mesh


def assert_matches_polydata(shape):
    np.testing.assert_equal((shape.points, shape.faces, shape.colors), (POINTS, FACES, COLORS))
    np.testing.assert_equal((shape.labels, shape.normals[0]), (np.arange(5), [0, 0, 1]))


@pytest.mark.parametrize("name", ["mesh.vtk", "網.VTP"])
@pytest.mark.parametrize("is_binary", [True, False])
def test_vtk_polydata(tmp_path, polydata, name, is_binary, assert_rejected):
    polydata.save(tmp_path / name.lower(), binary=is_binary)
    path = (tmp_path / name.lower()).rename(tmp_path / name)
    assert_matches_polydata(load(path))
    content = path.read_bytes()
    for size in (100, len(content) - 12):
        assert_rejected(f"cut {name}", content[:size], "truncated")


@pytest.mark.parametrize("compressor", ["None", "ZLib", "LZ4", "LZMA"])
def test_vtp_with_appended_data(tmp_path, polydata, compressor):
    writer = vtkXMLPolyDataWriter(file_name=str(tmp_path / "mesh.vtp"), input_data=polydata)
    writer.EncodeAppendedDataOff()
    getattr(writer, f"SetCompressorTypeTo{compressor}")()
    writer.Write()
    assert_matches_polydata(load(tmp_path / "mesh.vtp"))


@pytest.mark.parametrize("suffix", [".vtk", ".vtu"])
def test_exported_grid_is_read_as_its_boundary_surface(tmp_path, suffix, cloud):
    grid = voxelize(cloud, grid=8, k=1)
    write_grid(tmp_path / f"grid{suffix}", grid)
    shape = load(tmp_path / f"grid{suffix}")
    assert trimesh.Trimesh(shape.points, shape.faces).volume == pytest.approx(len(grid.cells) / 8**3)


def test_legacy_vtk_truncations_that_vtk_accepts_are_rejected(load_content, assert_rejected):
    content = "# vtk DataFile Version 3.0\n\nASCII\nDATASET UNSTRUCTURED_GRID\nPOINTS 2 float\n0 0 0 1 2 3\n"
    assert load_content("cloud.vtk", content).points.tolist() == [[0, 0, 0], [1, 2, 3]]
    assert_rejected("points.vtk", content[:-3], "truncated")
    assert_rejected("cells.vtk", content + "CELLS 1 3\n2 0 1\n", "no CELL_TYPES")


def test_vtk_volume_is_rejected(tmp_path):
    pyvista.ImageData(dimensions=(3, 3, 3)).save(tmp_path / "volume.vtk")
    with pytest.raises(InputError, match="vtkStructuredPoints, not points"):
        load(tmp_path / "volume.vtk")


def test_vtk_is_not_imported_into_the_calling_process(tmp_path, polydata):
    polydata.save(tmp_path / "mesh.vtp")
    script = "import sys, fgcore; print(len(fgcore.load('mesh.vtp').points), 'vtkmodules' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).split() == [b"5", b"False"]


def test_reader_process_crash_fails_only_that_file(tmp_path, polydata, monkeypatch):
    (tmp_path / "crashing_reader.py").write_text(
        "import os\ndef read_shape(path):\n    print(1)\n    os._exit(3)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(reader_process, "_readers_by_pid", {})
    polydata.save(tmp_path / "mesh.vtp")
    with pytest.raises(InputError, match="reader exited"):
        reader_process.read_in_subprocess("crashing_reader", tmp_path / "mesh.vtp")
    assert_matches_polydata(load(tmp_path / "mesh.vtp"))
    reader_process._readers_by_pid[os.getpid()].stop()


@pytest.mark.parametrize("error_type", [ZeroDivisionError, RecursionError, MemoryError, BaseException])
def test_any_reader_exception_becomes_an_input_error(assert_rejected, monkeypatch, error_type):
    def raise_error(path):
        raise error_type("\x1b[31m")

    monkeypatch.setattr(off, "read_shape", raise_error)
    assert_rejected("mesh.off", "OFF\n", r"memory|corrupt.*\\x1b")


def test_3mf_components_and_build_items_are_transformed(tmp_path):
    vertices = "".join(f'<vertex x="{x}" y="{y}" z="{z}"/>' for x, y, z in POINTS)
    triangles = "".join(f'<triangle v1="{a}" v2="{b}" v3="{c}"/>' for a, b, c in FACES)
    model = f"""<model xmlns="http://schemas.microsoft.com/3dmanufacturing/core/2015/02"><resources>
        <object id="1"><mesh><vertices>{vertices}</vertices><triangles>{triangles}</triangles></mesh></object>
        <object id="2"><components><component objectid="1" transform="2 0 0 0 2 0 0 0 2 0 0 0"/></components>
        </object></resources>
        <build><item objectid="1"/><item objectid="2" transform="1 0 0 0 1 0 0 0 1 10 0 0"/></build>
        </model>"""
    with zipfile.ZipFile(tmp_path / "plate.3mf", "w") as archive:
        archive.writestr("3D/3dmodel.model", model)
    shape = load(tmp_path / "plate.3mf")
    assert_array_equal(sorted(shape.points.reshape(2, 5, 3), key=np.max), [POINTS, POINTS * 2 + [10, 0, 0]])
    assert (len(shape.faces), shape.up) == (6, "z")


DAE = f"""<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
<asset><up_axis>Z_UP</up_axis></asset>
<library_geometries><geometry id="g"><mesh>
  <source id="p"><float_array id="a" count="15">{" ".join(map(str, POINTS.ravel()))}</float_array>
    <technique_common><accessor source="#a" count="5" stride="3">
    <param name="X" type="float"/><param name="Y" type="float"/><param name="Z" type="float"/>
    </accessor></technique_common></source>
  <vertices id="v"><input semantic="POSITION" source="#p"/></vertices>
  <polylist count="2" material="m"><input semantic="VERTEX" source="#v" offset="0"/>
    <vcount>4 3</vcount><p>0 1 2 3 0 1 4</p></polylist>
</mesh></geometry></library_geometries>
<library_controllers><controller id="c"><skin source="#g">
  <bind_shape_matrix>2 0 0 0 0 2 0 0 0 0 2 0 0 0 0 1</bind_shape_matrix>
  <source id="j"><Name_array id="ja" count="1">root</Name_array><technique_common>
    <accessor source="#ja" count="1"><param name="JOINT" type="name"/></accessor></technique_common></source>
  <source id="b"><float_array id="ba" count="16">1 0 0 0 0 1 0 0 0 0 1 0 0 0 0 1</float_array>
    <technique_common><accessor source="#ba" count="1" stride="16">
    <param name="TRANSFORM" type="float4x4"/></accessor></technique_common></source>
  <source id="w"><float_array id="wa" count="1">1</float_array><technique_common>
    <accessor source="#wa" count="1"><param name="WEIGHT" type="float"/></accessor>
  </technique_common></source>
  <joints><input semantic="JOINT" source="#j"/><input semantic="INV_BIND_MATRIX" source="#b"/></joints>
  <vertex_weights count="5"><input semantic="JOINT" source="#j" offset="0"/>
    <input semantic="WEIGHT" source="#w" offset="1"/><vcount>1 1 1 1 1</vcount><v>{"0 " * 10}</v>
  </vertex_weights>
</skin></controller></library_controllers>
<library_visual_scenes><visual_scene id="s">
  <node><translate>10 0 0</translate><instance_geometry url="#g"><bind_material><technique_common>
    <instance_material symbol="m" target="#missing"/></technique_common></bind_material>
  </instance_geometry></node>
  <node><instance_controller url="#c"/></node>
</visual_scene></library_visual_scenes>
<scene><instance_visual_scene url="#s"/></scene></COLLADA>"""


def test_dae_includes_skinned_meshes_and_ignores_a_missing_material(load_content, assert_rejected):
    shape = load_content("scene.dae", DAE)
    assert_array_equal(shape.points, np.vstack([POINTS + np.array([10, 0, 0]), POINTS * 2]))
    assert_array_equal(shape.faces, np.vstack([FACES, np.add(FACES, 5)]))
    assert shape.up == "z"
    assert_rejected("cut.dae", DAE[:-200], "truncated")
    assert_rejected("reference.dae", DAE.replace('url="#g"', 'url="#other"'), "other")


def test_dae_triangles_with_colors_and_normals(tmp_path):
    mesh = trimesh.Trimesh(POINTS, FACES, vertex_colors=COLORS * 17, process=False)
    mesh.export(tmp_path / "mesh.dae")
    shape = load(tmp_path / "mesh.dae")
    np.testing.assert_equal((shape.points, shape.faces, shape.colors), (POINTS, FACES, COLORS * 17))
    assert_allclose(shape.normals, mesh.vertex_normals, atol=1e-6)


STEP_SPHERE = """ISO-10303-21;
HEADER; FILE_DESCRIPTION((''),'2;1'); FILE_NAME('','',(''),(''),'','',''); FILE_SCHEMA(('AUTOMOTIVE_DESIGN'));
ENDSEC;
DATA;
#1=APPLICATION_CONTEXT(''); #2=PRODUCT_CONTEXT('',#1,'mechanical'); #3=PRODUCT('ball','ball','',(#2));
#4=PRODUCT_DEFINITION_FORMATION('','',#3); #5=PRODUCT_DEFINITION_CONTEXT('part definition',#1,'design');
#6=PRODUCT_DEFINITION('design','',#4,#5); #7=PRODUCT_DEFINITION_SHAPE('','',#6);
#8=(LENGTH_UNIT() NAMED_UNIT(*) SI_UNIT(.MILLI.,.METRE.));
#9=(NAMED_UNIT(*) PLANE_ANGLE_UNIT() SI_UNIT($,.RADIAN.));
#10=(GEOMETRIC_REPRESENTATION_CONTEXT(3) GLOBAL_UNIT_ASSIGNED_CONTEXT((#8,#9)) REPRESENTATION_CONTEXT('',''));
#11=CARTESIAN_POINT('',(0.,0.,20.)); #12=AXIS2_PLACEMENT_3D('',#11,$,$); #13=SPHERICAL_SURFACE('',#12,5.);
#14=CARTESIAN_POINT('',(0.,0.,15.)); #15=VERTEX_POINT('',#14); #16=VERTEX_LOOP('',#15);
#17=FACE_BOUND('',#16,.T.); #18=ADVANCED_FACE('',(#17),#13,.T.); #19=CLOSED_SHELL('',(#18));
#20=MANIFOLD_SOLID_BREP('',#19); #21=ADVANCED_BREP_SHAPE_REPRESENTATION('',(#20),#10);
#22=SHAPE_DEFINITION_REPRESENTATION(#7,#21);
ENDSEC;
END-ISO-10303-21;
"""


def test_step_is_tessellated_in_meters_without_console_output(load_content, assert_rejected, capfd):
    pytest.importorskip("cascadio")
    shape = load_content("ball.step", STEP_SPHERE)
    assert_allclose(np.linalg.norm(shape.points - [0, 0, 0.02], axis=1), 0.005, rtol=1e-4)
    assert_rejected("cut.stp", STEP_SPHERE[:-100], "truncated")
    assert_rejected("corrupt.stp", STEP_SPHERE.replace("=", "?"), "no surface")
    assert capfd.readouterr() == ("", "")
