import json
import struct

import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose, assert_array_equal

from fgcore import InputError, load

# A pyramid on a square.
POINTS = np.array([[0, 0, 0], [2, 0, 0], [2, 2, 0], [0, 2, 0], [1, 1, 1.5]])
POLYGONS = [[0, 1, 4], [3, 2, 1, 0], [1, 2, 4], [2, 3, 4], [3, 0, 4]]
FACES = np.array([[0, 1, 4], [3, 2, 1], [3, 1, 0], [1, 2, 4], [2, 3, 4], [3, 0, 4]])


def format_lines(rows, prefix="", suffix=""):
    return "".join(f"{prefix}{' '.join(map(str, row))}{suffix}\n" for row in rows)


def format_counted_faces(faces, suffix=""):
    return format_lines([[len(face), *face] for face in faces], suffix=suffix)


def format_obj_faces(pattern, shift=1):
    return format_lines([[pattern.format(index + shift) for index in face] for face in POLYGONS], "f ")


def encode_ply(encoding, kind="float", faces=POLYGONS, line_end="\n", extra_property=""):
    header = f"ply\nformat {encoding} 1.0\ncomment by é\nelement vertex 5\n"
    header += "".join(f"property {kind} {axis}\n" for axis in "xyz")
    header += (
        f"element face {len(faces)}\nproperty list uchar int vertex_indices\n{extra_property}end_header\n"
    )
    if encoding == "ascii":
        return (header + format_lines(POINTS) + format_counted_faces(faces)).replace("\n", line_end).encode()
    order = ">" if "big" in encoding else "<"
    body = POINTS.astype(order + ("f4" if kind == "float" else "f8")).tobytes()
    extra = struct.pack(order + "B2f", 2, 0.5, 0.5) if extra_property else b""
    body += b"".join(struct.pack(f"{order}B{len(face)}i", len(face), *face) + extra for face in faces)
    return header.replace("\n", line_end).encode() + body


def encode_binary_stl(title):
    facets = [
        bytes(12) + format_obj_faces.astype("<f4").tobytes() + bytes(2) for format_obj_faces in POINTS[FACES]
    ]
    return title.ljust(80) + struct.pack("<I", len(FACES)) + b"".join(facets)


OFF = f"OFF\n5 5 0\n{format_lines(POINTS)}{format_counted_faces(POLYGONS)}"
VERTICES = format_lines(POINTS, "v ")
OBJ = VERTICES + format_obj_faces("{}")
FACETS = [
    f"facet normal 0 0 1\n outer loop\n{format_lines(c, '  vertex ')} endloop\nendfacet\n"
    for c in POINTS[FACES]
]
TEXT_STL = f"solid a part\n{''.join(FACETS)}endsolid a part\n"
TEXTURE = "property list uchar float texcoord\n"

EQUIVALENT_MESHES = {
    "plain.off": OFF,
    "glued.off": OFF.replace("OFF\n", "OFF"),
    "one line.off": OFF.replace("OFF\n", "OFF "),
    "comments.off": "# made by hand\n" + OFF.replace("\n", " # note\n\n# more\n"),
    "face colors.off": f"OFF\n5 5 0\n{format_lines(POINTS)}{format_counted_faces(POLYGONS, ' 255 0 0')}",
    "colors.off": f"COFF\n5 5\n{format_lines(POINTS, suffix=' 9 8 7 255')}{format_counted_faces(POLYGONS)}",
    "windows.OFF": "\ufeff" + OFF.replace("\n", "\r\n"),
    "old mac.off": OFF.replace("\n", "\r"),
    "no last line end.off": OFF.strip(),
    "стол 椅子.off": OFF.replace(" ", "\t"),
    "no vertex colors.off": f"COFF\n5 5 0\n{format_lines(POINTS)}{format_counted_faces(POLYGONS)}",
    "no keyword.off": OFF.removeprefix("OFF\n"),
    "face over several lines.off": OFF.replace("4 3 2 1 0", "4 3\n2\n1 0\n"),
    "one number per line.off": "OFF\n5 5 0\n" + "\n".join(OFF.split()[4:]),
    "commas.off": OFF.replace(" ", ","),
    "two-corner face.off": OFF.replace("5 5 0", "5 6 0") + "2 0 1\n",
    "two-corner face.obj": OBJ.replace("f 4 3", "f 1 2\nf\nf 4 3") + "f 1 2\n",
    "face over several lines.ply": encode_ply("ascii").replace(b"4 3 2 1 0", b"4 3\n2 1 0"),
    "commas.ply": encode_ply("ascii").replace(b".0 ", b".0, ").replace(b"\n1.0, 1.0, 1.5", b"\n1.0,1.0,1.5"),
    "unknown type.ply": encode_ply("ascii", "real"),
    "long type name.ply": encode_ply("binary_big_endian").replace(b"uchar", b"unsigned char"),
    "plain.obj": OBJ,
    "negative.obj": VERTICES + format_obj_faces("{}", -5),
    "seams.obj": VERTICES + "vt 0 0\nvt 1 1\n" + format_obj_faces("{}/1").replace("5/1\n", "5/2\n", 2),
    "normals.obj": VERTICES + "vn 0 0 1\n" + format_obj_faces("{}//1"),
    "materials.obj": "mtllib missing.mtl\n" + OBJ.replace("f ", 'g 12" pipe\nusemtl 2\ns off\nf '),
    "continued.obj": OBJ.replace("f 4 3", "f 4 \\\n 3"),
    "decimal comma.obj": OBJ.replace("1.5", "1,500").replace(".", ","),
    "text.ply": encode_ply("ascii"),
    "text crlf.ply": encode_ply("ascii", line_end="\r\n"),
    "little.ply": encode_ply("binary_little_endian"),
    "big.PLY": encode_ply("binary_big_endian"),
    "crlf.ply": encode_ply("binary_little_endian", line_end="\r\n"),
    "doubles.ply": encode_ply("binary_big_endian", "double"),
    "triangles.ply": encode_ply("binary_big_endian", faces=FACES),
    "texture.ply": encode_ply("binary_little_endian", extra_property=TEXTURE),
    "texture triangles.ply": encode_ply("binary_little_endian", faces=FACES, extra_property=TEXTURE),
}


@pytest.mark.parametrize("name", EQUIVALENT_MESHES)
def test_every_variant_yields_the_same_mesh(load_content, name):
    shape = load_content(name, EQUIVALENT_MESHES[name])
    assert_array_equal(shape.points, POINTS)
    assert_array_equal(shape.faces, FACES)


@pytest.mark.parametrize(
    "content",
    [
        TEXT_STL,
        TEXT_STL.upper(),
        encode_binary_stl(b"exported"),
        encode_binary_stl(b"solid a part"),
        encode_binary_stl(b"OFF\n"),
    ],
    ids=range(5),
)
def test_stl_keeps_every_triangle(load_content, content):
    shape = load_content("part.stl", content)
    assert_array_equal(shape.points[shape.faces], POINTS[FACES])


@pytest.mark.parametrize("attribute_sizes", [[4] * 6, [0, 2, 0, 50, 0, 1], [25] * 6])
def test_stl_attribute_bytes_are_skipped(load_content, attribute_sizes):
    records = [
        bytes(12) + triangle.astype("<f4").tobytes() + struct.pack("<H", size) + b"\xff" * size
        for triangle, size in zip(POINTS[FACES], attribute_sizes, strict=True)
    ]
    shape = load_content("part.stl", bytes(80) + struct.pack("<I", 6) + b"".join(records))
    assert_array_equal(shape.points[shape.faces], POINTS[FACES])


def test_stl_trailing_data_is_ignored_unless_it_may_be_attribute_bytes(load_content, assert_rejected):
    content = bytearray(encode_binary_stl(b"part") + b"\xff" * 77)
    assert_array_equal(load_content("padded.stl", bytes(content)).points, POINTS[FACES].reshape(-1, 3))
    content[132] = 20  # the attribute byte count of the first triangle
    assert_rejected("attributes.stl", bytes(content), "do not match the declared 6 triangles")


@pytest.mark.parametrize("encoding", ["ascii", "binary_little_endian"])
@pytest.mark.parametrize("lengths", [[2] * 5, [0, 1, 2, 3, 1]])
def test_ply_vertices_with_bool_and_list_properties(load_content, encoding, lengths):
    properties = ["bool kept", "float x", "list uchar int views", "float y", "float z"]
    header = f"ply\nformat {encoding} 1.0\nelement vertex 5\n"
    header += "".join(f"property {item}\n" for item in properties) + "end_header\n"
    rows = [[1, x, n, *range(n), y, z] for (x, y, z), n in zip(POINTS, lengths, strict=True)]
    if encoding == "ascii":
        body = format_lines(rows).encode()
    else:
        body = b"".join(struct.pack(f"<BfB{row[2]}i2f", *row) for row in rows)
    assert_array_equal(load_content("views.ply", header.encode() + body).points, POINTS)


def test_obj_negative_indices_are_relative_to_their_line(load_content):
    shape = load_content("two.obj", (VERTICES + format_obj_faces("{}", -5)) * 2)
    assert_array_equal(shape.faces, np.concatenate([FACES, FACES + 5]))


def test_obj_without_faces_is_a_cloud_with_colors_and_normals(load_content):
    shape = load_content("cloud.obj", format_lines(POINTS, "v ", " 1 0.2 0") + "vn 0 1 0\n" * 5)
    assert shape.faces is None
    assert_array_equal(shape.colors, [[255, 51, 0]] * 5)
    assert_array_equal(shape.normals, [[0, 1, 0]] * 5)


def test_obj_truncated_inside_a_face_is_rejected(load_content, assert_rejected):
    quads = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nvn 0 0 1\n" + "f 1//1 2//1 3//1 4//1\n" * 30
    assert len(load_content("whole.obj", quads + "f 1//1 2//1 3//1").faces) == 61
    assert_rejected("cut.obj", quads + "f 1//1 2//1 3/", "truncated")


def test_obj_normals_are_assigned_by_face_references(load_content):
    shape = load_content(
        "a.obj", format_lines(POINTS[:3], "v ") + "vn 1 0 0\nvn 0 1 0\nvn 0 0 1\nf 1//3 2/7/1 3//-2\n"
    )
    assert_array_equal(shape.normals, [[0, 0, 1], [1, 0, 0], [0, 1, 0]])


@pytest.mark.parametrize("start", range(6))
def test_a_concave_face_keeps_its_area(load_content, start):
    ring = np.roll([[0, 0, 0], [3, 0, 0], [3, 1, 0], [1, 1, 0], [1, 3, 0], [0, 3, 0]], start, axis=0)
    shape = load_content("desk.off", f"OFF\n6 1 0\n{format_lines(ring)}6 0 1 2 3 4 5\n")
    assert trimesh.triangles.area(shape.points[shape.faces]).sum() == pytest.approx(5)


def test_ply_triangle_strips(load_content):
    text = encode_ply("ascii", faces=[[0, 1, 3, 2, -1, 0, 1, 4]]).replace(
        b"element face", b"element tristrips"
    )
    assert_array_equal(load_content("strips.ply", text).faces, [[0, 1, 3], [2, 3, 1], [0, 1, 4]])


def test_faces_of_a_nonfinite_vertex_are_dropped(load_content):
    shape = load_content("hole.off", OFF.replace("2.0 0.0 0.0", "nan 0 0"))
    assert (shape.dropped, shape.rows.tolist()) == (1, [0, 2, 3, 4])
    assert_array_equal(shape.points[shape.faces], POINTS[FACES[4:]])


@pytest.fixture
def scene():
    scene = trimesh.Scene()
    rotation = trimesh.transformations.rotation_matrix(np.pi / 2, [0, 0, 1])
    scene.graph.update("parent", matrix=trimesh.transformations.translation_matrix([5e6, 0, 0]))
    scene.add_geometry(trimesh.Trimesh(POINTS, FACES, process=False), "a", "mesh", "parent", rotation)
    scene.graph.update("b", "parent", matrix=np.diag([2.0, 2, 2, 1]), geometry="mesh")
    return scene


@pytest.mark.parametrize("name", ["scene.glb", "scene.gltf"])
def test_gltf_applies_nested_transforms_to_every_instance(scene, tmp_path, name):
    scene.export(tmp_path / name)
    shape = load(tmp_path / name)
    copies = sorted(shape.points.reshape(2, 5, 3) - [5e6, 0, 0], key=np.max)
    assert_allclose(copies, [POINTS[:, [1, 0, 2]] * [-1, 1, 1], POINTS * 2], atol=1e-6)
    assert_array_equal(shape.faces, np.concatenate([FACES, FACES + 5]))


def test_incomplete_gltf_is_rejected(scene, tmp_path, assert_rejected):
    scene.export(tmp_path / "a.gltf")
    header = json.loads((tmp_path / "a.gltf").read_text())
    assert_rejected(
        "b.gltf", json.dumps(header | {"extensionsRequired": ["EXT_meshopt_compression"]}), "meshopt"
    )
    assert_rejected("c.glb", scene.export(file_type="glb")[:-9], "truncated")
    next(tmp_path.glob("*.bin")).unlink()
    with pytest.raises(InputError, match=r"\.bin' is not in the file's directory"):
        load(tmp_path / "a.gltf")


BAD_MESHES = {
    "empty.off": ("", "empty"),
    "cut.off": (OFF[: OFF.rindex("3 3")], "declares 5 faces, but contains 4"),
    "cut in a line.off": (OFF[:-3], "line 12 is truncated"),
    "overcount.off": (OFF.replace("5 5 0", "9000000000 5 0"), "declares 9,000,000,000 vertices"),
    "undercount.off": (OFF.replace("5 5 0", "5 4 0"), "counts are wrong"),
    "index.off": (OFF.replace("3 0 1 4", "3 0 1 5"), "out of range"),
    "word.off": (OFF.replace("1.5", "tall"), "line 7 has 'tall'"),
    "flat.off": ("OFF\n3 1 0\n0 0 0\n1 1 1\n2 2 2\n3 0 1 2\n", "degenerate"),
    "page.off": ("<html>Not found</html>", "not an OFF file"),
    "zero.obj": (OBJ + "f 0 1 2\n", "out of range"),
    "before the first.obj": (OBJ + "f -6 1 2\n", "out of range"),
    "cut.obj": (OBJ[:-3], "truncated"),
    "zero filled.obj": (OBJ + "\0" * 40, "binary data"),
    "nurbs.obj": (VERTICES + "cstype bezier\nsurf 0 1 0 1 1 2 3 4\n", "free-form"),
    "binary.off": ("OFF BINARY\n", "binary and n-dimensional"),
    "words.obj": ("hello\n", "no vertices"),
    "cut.ply": (encode_ply("binary_little_endian")[:-1], "truncated"),
    "cut text.ply": (encode_ply("ascii")[:-8], "truncated"),
    "wrong type.ply": (
        encode_ply("binary_big_endian", "double", []).replace(b"double", b"float"),
        "header is wrong",
    ),
    "cut header.ply": (encode_ply("ascii")[:60], "end_header"),
    "index.ply": (encode_ply("binary_big_endian", faces=[[0, 1, -2]]), "out of range"),
    "mesh.ply": (OFF, "contents are OFF"),
    "mesh.xyz": (encode_ply("ascii"), "contents are PLY"),
    "mesh.txt": ("# exported\n" + OBJ, "contents are OBJ"),
    "cut.stl": (encode_binary_stl(b"solid")[:-20], "declares 6 triangles, but contains 5"),
    "cut text.stl": (TEXT_STL[: TEXT_STL.rindex("facet normal")], "truncated"),
    "mesh.fbx": ("Kaydara FBX Binary", "unknown file type"),
}


@pytest.mark.parametrize("name", BAD_MESHES)
def test_invalid_mesh_is_rejected_with_its_cause(assert_rejected, name):
    assert_rejected(name, *BAD_MESHES[name])


@pytest.mark.parametrize("name", ["colors.off", "normals.obj", "text.ply", "texture.ply", "triangles.ply"])
def test_fuzzed_meshes_raise_only_input_error(run_fuzzer, name):
    run_fuzzer(name, EQUIVALENT_MESHES[name])


def test_fuzzed_stl_and_gltf_raise_only_input_error(run_fuzzer, scene):
    run_fuzzer("text.stl", TEXT_STL)
    run_fuzzer("binary.stl", encode_binary_stl(b"solid"))
    run_fuzzer("scene.glb", scene.export(file_type="glb"))
