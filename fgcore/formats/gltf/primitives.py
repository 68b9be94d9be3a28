"""Decoding a glTF mesh primitive and applying its morph targets and skin."""

from collections.abc import Sequence

import numpy as np

from fgcore.errors import InputError
from fgcore.formats.gltf.document import DRACO_EXTENSION, Document, JsonObject, get_extension
from fgcore.formats.polygons import triangulate_strips
from fgcore.formats.scene_builder import Primitive, compute_normal_matrices

_POINTS, _TRIANGLES, _TRIANGLE_STRIP, _TRIANGLE_FAN = 0, 4, 5, 6


def has_geometry(primitive: JsonObject) -> bool:
    """Return whether the primitive has positions and consists of points or triangles, not lines."""
    modes = (_POINTS, _TRIANGLES, _TRIANGLE_STRIP, _TRIANGLE_FAN)
    return "POSITION" in primitive.get("attributes", {}) and primitive.get("mode", _TRIANGLES) in modes


class PrimitiveReader:
    """Reads the attributes of one primitive, from its accessors or its Draco stream."""

    def __init__(self, document: Document, primitive: JsonObject) -> None:
        self._document = document
        self._primitive = primitive
        self._draco = get_extension(primitive, DRACO_EXTENSION)
        if self._draco:
            import DracoPy

            self._draco_mesh = DracoPy.decode(bytes(document.read_buffer_view(self._draco["bufferView"])))

    @property
    def has_joints(self) -> bool:
        return {"JOINTS_0", "WEIGHTS_0"} <= set(self._primitive["attributes"])

    def read_primitive(self, morph_weights: Sequence[float], joint_matrices: np.ndarray | None) -> Primitive:
        """Return the morphed primitive. With (J, 4, 4) `joint_matrices` it is skinned, in world space."""
        points = self._read_morphed_attribute("POSITION", morph_weights)
        normals = self._read_morphed_attribute("NORMAL", morph_weights)
        assert points is not None
        if joint_matrices is not None:
            matrices = self._blend_joint_matrices(joint_matrices, len(points))
            points = np.matvec(matrices[:, :, :3], points) + matrices[:, :, 3]
            if normals is not None:
                normals = np.matvec(compute_normal_matrices(matrices[:, :, :3]), normals)
        return Primitive(points, self._read_faces(len(points)), self._read_colors(), normals)

    def _read_attribute(self, name: str) -> np.ndarray | None:
        if name not in self._primitive["attributes"]:
            return None
        decoded = None
        if name in self._draco.get("attributes", {}):
            decoded = self._draco_mesh.get_attribute_by_unique_id(self._draco["attributes"][name])["data"]
        return self._document.read_accessor(self._primitive["attributes"][name], decoded)

    def _read_morphed_attribute(self, name: str, morph_weights: Sequence[float]) -> np.ndarray | None:
        if (values := self._read_attribute(name)) is None:
            return None
        for weight, target in zip(morph_weights, self._primitive.get("targets", []), strict=False):
            if weight and name in target:
                values = values + weight * self._document.read_accessor(target[name]).astype(np.float64)
        return values

    def _read_colors(self) -> np.ndarray | None:
        if (values := self._read_attribute("COLOR_0")) is None:
            return None
        maximum = 1 if values.dtype.kind == "f" else np.iinfo(values.dtype).max
        return (values[:, :3] * (255 / maximum)).round().clip(0, 255).astype(np.uint8)

    def _blend_joint_matrices(self, joint_matrices: np.ndarray, vertex_count: int) -> np.ndarray:
        """Return each vertex's (3, 4) skinning matrix. Weights are normalized, as renderers do."""
        matrices, totals = np.zeros((vertex_count, 3, 4)), np.zeros((vertex_count, 1, 1))
        set_index = 0
        while (weights := self._read_attribute(f"WEIGHTS_{set_index}")) is not None:
            joints = self._read_attribute(f"JOINTS_{set_index}")
            if joints is None or (joints[weights > 0] >= len(joint_matrices)).any():
                raise InputError(f"JOINTS_{set_index} does not match the skin's {len(joint_matrices)} joints")
            for joint, weight in zip(joints.T.astype(np.int64), weights.T[:, :, None, None], strict=True):
                matrices += weight * joint_matrices[:, :3].take(joint, axis=0, mode="clip")
                totals += weight
            set_index += 1
        return np.where(totals > 0, matrices / totals, joint_matrices[0, :3])

    def _read_faces(self, vertex_count: int) -> np.ndarray | None:
        mode = self._primitive.get("mode", _TRIANGLES)
        if mode == _POINTS:
            return None
        if self._draco:
            return np.asarray(self._draco_mesh.faces).reshape(-1, 3)
        if "indices" in self._primitive:
            indices = self._document.read_accessor(self._primitive["indices"])[:, 0]
        else:
            indices = np.arange(vertex_count)
        if mode == _TRIANGLE_STRIP:
            return triangulate_strips(np.array([len(indices)]), indices)
        if mode == _TRIANGLE_FAN:
            return np.column_stack([indices[:1].repeat(len(indices[2:])), indices[1:-1], indices[2:]])
        return indices[: len(indices) // 3 * 3].reshape(-1, 3)
