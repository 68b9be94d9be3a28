"""3MF build plates, read with trimesh."""

from dataclasses import replace
from pathlib import Path

import trimesh  # noqa: F401  # before its submodules: the reverse order can deadlock across threads
from trimesh.exchange.threemf import load_3MF

from fgcore.formats.scene_builder import Primitive, SceneBuilder
from fgcore.shape import Shape


def read_shape(path: Path) -> Shape:
    """Read every build item of a 3MF file, with its transforms applied, in the file's unit."""
    with path.open("rb") as file:
        scene = load_3MF(file, postprocess=False)
    builder = SceneBuilder()
    for edge in scene["graph"]:  # each edge has the complete local-to-world matrix
        if mesh := scene["geometry"].get(edge["geometry"]):
            builder.add_instances(Primitive(mesh["vertices"], mesh["faces"]), edge["matrix"])
    return replace(builder.build_shape(), up="z")
