"""The default scene of a glTF asset in its default pose. trimesh's reader ignores skins and instancing."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from fgcore.errors import InputError
from fgcore.formats.gltf.document import Document, JsonObject, get_extension
from fgcore.formats.gltf.primitives import PrimitiveReader, has_geometry
from fgcore.formats.scene_builder import SceneBuilder, make_rotation_matrices
from fgcore.shape import Shape

_MAX_PARENTS_PER_NODE = 100  # on average; the specification allows one, but some exporters reuse nodes
_TRS_DEFAULTS = {"translation": (0.0, 0.0, 0.0), "rotation": (0.0, 0.0, 0.0, 1.0), "scale": (1.0, 1.0, 1.0)}
# These write their input's coordinates unchanged, although the specification requires Y-up.
_AXIS_PRESERVING_GENERATOR = re.compile(r"trimesh|open3d|assimp|open asset import|vtk", re.IGNORECASE)


def read_shape(path: Path) -> Shape:
    """Read a `.gltf` or `.glb` file."""
    document = Document(path.read_bytes(), path.parent)
    generator = str(document.root.get("asset", {}).get("generator"))
    return replace(flatten_scene(document), up=None if _AXIS_PRESERVING_GENERATOR.search(generator) else "y")


def flatten_scene(document: Document) -> Shape:
    """Return the primitives in file order, each repeated for every node and instance that references it."""
    parentless_nodes = _find_parentless_nodes(document)
    scene_nodes = parentless_nodes
    if document.root.get("scenes"):
        scene_nodes = document.get_item("scenes", document.root.get("scene", 0)).get("nodes", [])
    nodes_by_mesh = defaultdict(list)
    for _, node, transform, is_visible in _traverse_nodes(document, scene_nodes):
        if "mesh" in node and is_visible:
            nodes_by_mesh[node["mesh"]].append((node, transform))
    if not document.root.get("nodes"):  # a library of meshes
        nodes_by_mesh.update({i: [({}, np.eye(4))] for i in range(len(document.root.get("meshes", [])))})
    joint_transforms = {}
    if document.root.get("skins"):  # joints may be outside the scene
        joint_transforms = {
            i: transform for i, _, transform, _ in _traverse_nodes(document, parentless_nodes)
        }

    builder = SceneBuilder()
    for mesh_index, nodes in sorted(nodes_by_mesh.items()):
        mesh = document.get_item("meshes", mesh_index)
        for primitive in filter(has_geometry, mesh.get("primitives", [])):
            reader = PrimitiveReader(document, primitive)
            transforms_by_pose = defaultdict(list)
            for node, transform in nodes:
                skin_index = node.get("skin") if reader.has_joints else None
                morph_weights = tuple(node.get("weights") or mesh.get("weights") or ())
                # The joints alone position a skinned mesh; its node's transform does not apply.
                world = transform if skin_index is None else np.eye(4)
                transforms_by_pose[morph_weights, skin_index].append(world @ _read_instances(document, node))
            for (morph_weights, skin_index), transforms in transforms_by_pose.items():
                joints = None if skin_index is None else _read_skin(document, skin_index, joint_transforms)
                builder.add_instances(
                    reader.read_primitive(morph_weights, joints), np.concatenate(transforms)
                )
    return builder.build_shape()


def _find_parentless_nodes(document: Document) -> list[int]:
    nodes = document.root.get("nodes", [])
    children = {child for node in nodes for child in node.get("children", [])}
    return [index for index in range(len(nodes)) if index not in children]


def _traverse_nodes(
    document: Document, roots: Sequence[int]
) -> Iterator[tuple[int, JsonObject, np.ndarray, bool]]:
    """Yield (index, node, local-to-world matrix, visibility) in depth-first order."""
    stack = [(index, np.eye(4), True) for index in reversed(roots)]
    max_visit_count = _MAX_PARENTS_PER_NODE * len(document.root.get("nodes", []))
    visit_count = 0
    while stack:
        index, transform, is_visible = stack.pop()
        node = document.get_item("nodes", index)
        if (visit_count := visit_count + 1) > max_visit_count:
            raise InputError(f"the node hierarchy is not a tree: node {index} is reached repeatedly")
        if "matrix" in node:
            transform = transform @ np.reshape(node["matrix"], (4, 4)).T
        elif not _TRS_DEFAULTS.keys().isdisjoint(node):
            trs = (np.array([node.get(name, default)], float) for name, default in _TRS_DEFAULTS.items())
            transform = transform @ _compose_transforms(*trs)[0]
        is_visible = is_visible and get_extension(node, "KHR_node_visibility").get("visible", True)
        yield index, node, transform, is_visible
        stack += [(child, transform, is_visible) for child in reversed(node.get("children", []))]


def _compose_transforms(translations: np.ndarray, rotations: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Return (K, 4, 4) matrices T R S. Each argument has K rows, or one row that applies to all."""
    matrices = np.tile(np.eye(4), (max(len(translations), len(rotations), len(scales)), 1, 1))
    matrices[:, :3, :3] = make_rotation_matrices(rotations) * scales[:, None]
    matrices[:, :3, 3] = translations
    return matrices


def _read_instances(document: Document, node: JsonObject) -> np.ndarray:
    """Return the (K, 4, 4) instance transforms in the node's frame; one identity without instancing."""
    accessors = get_extension(node, "EXT_mesh_gpu_instancing").get("attributes")
    if not accessors:
        return np.eye(4)[None]
    trs = [
        document.read_accessor(accessors[name.upper()]) if name.upper() in accessors else [default]
        for name, default in _TRS_DEFAULTS.items()
    ]
    return _compose_transforms(*(np.asarray(values, np.float64) for values in trs))


def _read_skin(document: Document, skin_index: int, node_transforms: dict[int, np.ndarray]) -> np.ndarray:
    """Return the (J, 4, 4) matrices from the mesh's bind pose to world space."""
    skin = document.get_item("skins", skin_index)
    matrices = np.array([node_transforms[joint] for joint in skin["joints"]])
    if "inverseBindMatrices" not in skin:
        return matrices
    return (
        matrices @ document.read_accessor(skin["inverseBindMatrices"]).reshape(-1, 4, 4).mT[: len(matrices)]
    )
