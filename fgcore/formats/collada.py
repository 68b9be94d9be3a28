"""COLLADA scenes, read with pycollada. trimesh's wrapper silently omits skinned and invalid meshes."""

import io
from dataclasses import replace
from pathlib import Path
from typing import Any

import collada
import numpy as np
from lxml import etree

from fgcore.errors import InputError
from fgcore.formats.polygons import Polygons, triangulate
from fgcore.formats.scene_builder import Primitive, SceneBuilder
from fgcore.formats.shape_builder import convert_colors
from fgcore.shape import Shape

# Removed before parsing, so that a missing texture or an unsupported shader cannot fail the geometry.
_IGNORED_ELEMENTS = (
    *("library_images", "library_effects", "library_materials", "library_animations", "library_lights"),
    *("library_cameras", "bind_material", "instance_light", "instance_camera", "extra"),
)
_UP_BY_AXIS_NAME = {"X_UP": "x", "Y_UP": "y", "Z_UP": "z"}


def read_shape(path: Path) -> Shape:
    """Read the scene of a DAE file in the file's unit. Skinned and morphed meshes have their bind shape."""
    parser = etree.XMLParser(resolve_entities=False, huge_tree=True, remove_comments=True)
    root = etree.fromstring(path.read_bytes(), parser)
    up = _UP_BY_AXIS_NAME.get(root.findtext("{*}asset/{*}up_axis", "").strip())
    etree.strip_elements(root, *(f"{{*}}{name}" for name in _IGNORED_ELEMENTS))
    document = collada.Collada(io.BytesIO(etree.tostring(root)))
    scene = document.scene or next(iter(document.scenes), None)
    if scene is None:
        raise InputError("the file has no visual scene")
    instances = [(geometry.original, geometry.matrix) for geometry in scene.objects("geometry")]
    for controller in scene.objects("controller"):
        if isinstance(controller, collada.controller.BoundSkin):
            instances.append((controller.geometry.original, controller.geometry.matrix))
        else:
            instances.append((controller.original.source_geometry, controller.matrix))
    builder, primitives_by_geometry = SceneBuilder(), {}
    for geometry, matrix in instances:
        if geometry not in primitives_by_geometry:
            primitives_by_geometry[geometry] = list(
                filter(None, map(_convert_primitive, geometry.primitives))
            )
        for primitive in primitives_by_geometry[geometry]:
            builder.add_instances(primitive, matrix)
    return replace(builder.build_shape(), up=up)


def _convert_primitive(primitive: Any) -> Primitive | None:
    """Return the faces and the vertices that they reference, or None for lines and empty primitives."""
    if isinstance(primitive, collada.lineset.LineSet) or primitive.vertex is None or not len(primitive):
        return None
    # Primitives of one geometry use a common vertex array. Each vertex gets the attributes of one corner.
    vertex_indices, corners, indices = np.unique(
        primitive.vertex_index.ravel(), return_index=True, return_inverse=True
    )
    points, normals, colors = primitive.vertex[vertex_indices], None, None
    if primitive.normal is not None:
        normals = primitive.normal[primitive.normal_index.ravel()[corners]]
    if color_inputs := primitive.sources.get("COLOR"):
        offset, _, _, _, source = color_inputs[0]
        colors = convert_colors(source.data[primitive.index[..., offset].ravel()[corners], :3])
    sizes = np.asarray(primitive.vcounts) if isinstance(primitive, collada.polylist.Polylist) else 3
    return Primitive(points, triangulate(Polygons().add_faces(sizes, indices), points), colors, normals)
