"""STEP solids, tessellated by OpenCASCADE through the optional package cascadio."""

from pathlib import Path

from fgcore.errors import InputError
from fgcore.formats.gltf.document import Document
from fgcore.formats.gltf.reader import flatten_scene
from fgcore.shape import Shape


def read_shape(path: Path) -> Shape:
    """Read a STEP file as a mesh in meters."""
    try:
        import cascadio
    except ModuleNotFoundError:
        raise InputError("STEP files require the `step` extra: pip install 'fgviewer[step]'") from None
    data = path.read_bytes()
    if b"ISO-10303-21" not in data[:4096]:
        raise InputError(f"not a STEP file: it starts with {data[:20].decode(errors='replace')!r}")
    if b"END-ISO-10303-21" not in data:
        raise InputError("the file is truncated: it has no END-ISO-10303-21 line")
    if not (glb := cascadio.load(data, file_type="step")):
        raise InputError("OpenCASCADE found no surface to tessellate in the STEP data")
    return flatten_scene(Document(glb, path.parent))
