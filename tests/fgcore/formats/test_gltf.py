import base64
import json
import struct

import DracoPy
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

POINTS = np.float32([[0, 0, 0], [2, 0, 0], [2, 1, 0], [0, 1, 3]])
FACES = np.uint16([[0, 1, 2], [0, 2, 3]])
Z_ROTATION = Rotation.from_euler("z", 90, degrees=True)
COMPONENT_TYPES = {"int8": 5120, "uint8": 5121, "int16": 5122, "uint16": 5123, "float32": 5126}
ACCESSOR_TYPES = {1: "SCALAR", 3: "VEC3", 4: "VEC4", 16: "MAT4"}


class Asset:
    """A glTF asset with one node and one primitive, which a test then modifies."""

    def __init__(self):
        self.root = {"asset": {"version": "2.0"}, "accessors": [], "bufferViews": [], "buffers": []}
        self.attributes = {"POSITION": self.add_accessor(POINTS)}
        self.primitive = {"attributes": self.attributes, "indices": self.add_accessor(FACES.reshape(-1, 1))}
        self.mesh, self.node = {"primitives": [self.primitive]}, {"mesh": 0}
        self.root |= {"meshes": [self.mesh], "nodes": [self.node], "scenes": [{"nodes": [0]}]}

    def add_buffer_view(self, data, **properties):
        index = len(self.root["buffers"])
        uri = "data:application/octet-stream;base64," + base64.b64encode(data).decode()
        self.root["buffers"].append({"uri": uri, "byteLength": len(data)})
        self.root["bufferViews"].append({"buffer": index, "byteLength": len(data), **properties})
        return index

    def add_accessor(self, values, **properties):
        accessor = {
            "componentType": COMPONENT_TYPES[values.dtype.name],
            "type": ACCESSOR_TYPES[values.shape[1]],
        }
        accessor |= {"count": len(values), "bufferView": self.add_buffer_view(values.tobytes())}
        self.root["accessors"].append(accessor | properties)
        return len(self.root["accessors"]) - 1


@pytest.fixture
def asset():
    return Asset()


@pytest.fixture
def load_asset(asset, load_content):
    return lambda: load_content("scene.gltf", json.dumps(asset.root))


def test_instances_are_transformed_before_their_node(asset, load_asset):
    attributes = {
        "TRANSLATION": asset.add_accessor(np.float32([[0, 0, 0], [10, 0, 0]])),
        "ROTATION": asset.add_accessor(np.float32([[0, 0, 0, 1], Z_ROTATION.as_quat()])),
        "SCALE": asset.add_accessor(np.float32([[1, 1, 1], [-1, 1, 1]])),
    }
    asset.node |= {"scale": [1, 2, 1], "extensions": {"EXT_mesh_gpu_instancing": {"attributes": attributes}}}
    shape = load_asset()
    second = Z_ROTATION.apply(POINTS * [-1, 1, 1]) + np.array([10, 0, 0])
    assert_allclose(shape.points, np.vstack([POINTS, second]) * [1, 2, 1], atol=1e-6)
    assert_array_equal(shape.faces, np.vstack([FACES, FACES[:, ::-1] + 4]))


def test_skin_uses_its_joints_and_ignores_the_mesh_node(asset, load_asset):
    weights = np.uint8([[255, 0, 0, 0], [0, 255, 0, 0], [51, 204, 0, 0], [255, 0, 0, 0]])
    asset.attributes["JOINTS_0"] = asset.add_accessor(np.uint8([[0, 1, 0, 0]] * 4))
    asset.attributes["WEIGHTS_0"] = asset.add_accessor(weights, normalized=True)
    inverse_bind = np.float32([np.eye(4), np.eye(4)])
    inverse_bind[1, 3, :3] = [0, -1, 0]  # column-major
    asset.root["skins"] = [
        {"joints": [1, 2], "inverseBindMatrices": asset.add_accessor(inverse_bind.reshape(2, 16))}
    ]
    asset.root["nodes"] += [
        {"translation": [0, 0, 5], "children": [2]},
        {"rotation": list(Z_ROTATION.as_quat())},
    ]
    asset.node |= {"skin": 0, "scale": [0.01] * 3}
    fraction = weights[:, 1:2] / 255
    expected = (1 - fraction) * POINTS + fraction * Z_ROTATION.apply(POINTS - [0, 1, 0]) + [0, 0, 5]
    assert_allclose(load_asset().points, expected, atol=1e-6)


def test_node_morph_weights_override_those_of_the_mesh(asset, load_asset):
    asset.primitive["targets"] = [{"POSITION": asset.add_accessor(np.ones_like(POINTS))}]
    assert_array_equal(load_asset().points, POINTS)
    asset.mesh["weights"] = [0.5]
    asset.root["nodes"].append({"mesh": 0, "weights": [2]})
    asset.root["scenes"][0]["nodes"].append(1)
    assert_array_equal(load_asset().points, np.vstack([POINTS + 0.5, POINTS + 2]))


@pytest.mark.parametrize("has_base", [True, False])
def test_sparse_accessor(asset, load_asset, has_base):
    indices = {"bufferView": asset.add_buffer_view(bytes([1, 2])), "componentType": 5121}
    values = {"bufferView": asset.add_buffer_view((POINTS[1:3] * 7).tobytes())}
    asset.root["accessors"][0]["sparse"] = {"count": 2, "indices": indices, "values": values}
    if not has_base:
        del asset.root["accessors"][0]["bufferView"]
    assert_array_equal(load_asset().points, POINTS * [[has_base], [7], [7], [has_base]])


def test_interleaved_quantized_positions_and_colors(asset, load_asset):
    records = np.int16(np.column_stack([POINTS * 10_000, np.full(4, 99)]))
    view = asset.add_buffer_view(records.tobytes(), byteStride=8)
    asset.attributes["POSITION"] = asset.add_accessor(records[:, :3], bufferView=view, normalized=True)
    asset.attributes["COLOR_0"] = asset.add_accessor(np.uint16([[65535, 13107, 0, 1]] * 4), normalized=True)
    shape = load_asset()
    assert_allclose(shape.points, POINTS * 10_000 / 32767, rtol=1e-6)
    assert_array_equal(shape.colors, [[255, 51, 0]] * 4)


@pytest.mark.parametrize(("mode", "faces"), [(6, FACES), (5, [[0, 1, 2], [3, 2, 1]]), (0, None)])
def test_fans_strips_and_points_without_indices(asset, load_asset, mode, faces):
    del asset.primitive["indices"]
    asset.primitive["mode"] = mode
    np.testing.assert_equal(load_asset().faces, faces)


def test_draco(asset, load_asset):
    data = DracoPy.encode(POINTS, FACES, quantization_bits=20, preserve_order=True)
    extension = {"bufferView": asset.add_buffer_view(data), "attributes": {"POSITION": 0}}
    asset.primitive["extensions"] = {"KHR_draco_mesh_compression": extension}
    asset.root["extensionsRequired"] = ["KHR_draco_mesh_compression"]
    for accessor in asset.root["accessors"]:
        del accessor["bufferView"]
    shape = load_asset()
    assert_allclose(shape.points[shape.faces], POINTS[FACES], atol=1e-5)


def test_only_visible_nodes_of_the_default_scene_are_read(asset, load_asset):
    hidden = {"children": [3], "extensions": {"KHR_node_visibility": {"visible": False}}}
    asset.root["nodes"] += [{"mesh": 0, "translation": [5, 0, 0]}, hidden, {"mesh": 0}]
    asset.root |= {"scene": 1, "scenes": [{"nodes": [0]}, {"nodes": [1, 2]}]}
    assert_array_equal(load_asset().points, POINTS + np.array([5, 0, 0]))


def test_up_is_y_unless_the_generator_keeps_its_input_axes(asset, load_asset):
    assert load_asset().up == "y"
    asset.root["asset"]["generator"] = "https://github.com/mikedh/trimesh"
    assert load_asset().up is None


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"asset": {"version": "1.0"}}, "version '1.0' is not supported"),
        ({"extensionsRequired": ["KHR_meshopt_compression"]}, "KHR_meshopt_compression"),
        ({"buffers": [{"extensions": {"EXT_meshopt_compression": {}}}]}, "EXT_meshopt_compression"),
        ({"buffers": [{"uri": "../outside.bin"}]}, "not in the file's directory"),
        ({"nodes": [{"mesh": 0, "children": [0]}]}, "not a tree"),
        ({"nodes": [{"mesh": -1}]}, "out of range"),
        ({"nodes": [{}]}, "no triangles or points"),
    ],
)
def test_unsupported_assets_are_rejected_by_name(asset, assert_rejected, changes, cause):
    assert_rejected("scene.gltf", json.dumps(asset.root | changes), cause)


def test_binary_gltf_1_is_rejected_by_name(assert_rejected):
    assert_rejected("old.glb", b"glTF" + struct.pack("<4I", 1, 22, 2, 0) + b"{}", "version '1.0'")
