"""Reading meshes and point clouds. Each format's reader is imported when a file needs it."""

import re
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np

from fgcore.errors import AmbiguousColumnsError, InputError
from fgcore.formats.error_translation import translate_reader_errors
from fgcore.formats.fields import ColumnRoles, parse_columns
from fgcore.formats.units import check_not_geographic
from fgcore.shape import Shape

_SUFFIXES_BY_READER = {
    "off": (".off",),
    "obj": (".obj",),
    "ply": (".ply",),
    "stl": (".stl",),
    "gltf.reader": (".glb", ".gltf"),
    "collada": (".dae",),
    "threemf": (".3mf",),
    "step": (".step", ".stp"),
    "vtk": (".vtk", ".vtp", ".vtu"),
    "pcd": (".pcd",),
    "las": (".las", ".laz"),
    "e57": (".e57",),
    "npy": (".npy", ".npz"),
    "hdf5": (".h5", ".hdf5"),
    "raw_binary": (".bin",),
    "table.reader": (".xyz", ".xyzn", ".xyzrgb", ".pts", ".txt", ".csv", ".tsv", ".asc"),
}
_READER_BY_SUFFIX = {suffix: name for name, suffixes in _SUFFIXES_BY_READER.items() for suffix in suffixes}
SUFFIXES = tuple(_READER_BY_SUFFIX)

_COLUMN_READERS = ("table.reader", "npy", "hdf5", "raw_binary")
# Their native libraries can abort on a corrupt file, print to stdout or hold the GIL for seconds.
_ISOLATED_READERS = ("vtk", "step", "hdf5")

# Group names are suffixes. Without this check, a mesh named .xyz would be read as a table, faces included.
_SIGNATURES = re.compile(
    rb"(?P<ply>ply\s+(format|comment)\b)|(?P<off>C?N?OFF(\s*[\r\n]|\s*\d+ \d+ \d+\s))|(?P<las>LASF)"
    rb"|(?P<e57>ASTM-E57)|(?P<glb>glTF)|(?P<npy>\x93NUMPY)|(?P<stl>solid.*\s+facet\s)|(?P<h5>\x89HDF)"
    rb"|(?P<vtk># vtk DataFile)|(?P<step>ISO-10303-21;)"
    rb"|(#.*\n)*(?P<pcd>VERSION .*\s+FIELDS )|(([#a-z].*)?\n)*?(?P<obj>v +[-\d.e+]+ +[-\d.e+]+ +[-\d])"
)
_GIT_LFS_POINTER = b"version https://git-lfs"


def accepts_columns(path: str | Path) -> bool:
    """Return whether the `columns` argument of `load` applies to this file type."""
    return _READER_BY_SUFFIX.get(Path(path).suffix.lower()) in _COLUMN_READERS


def load(path: str | Path, columns: str | None = None) -> Shape:
    """Read a mesh or point cloud in the file's coordinates and row order.

    `columns` names the columns of a text table, array or `.bin` record in order, as in "_,x,y,z,label",
    and overrides the header and the inference from values. Other formats ignore it.

    Every failure raises InputError with the path and the cause. The subclass AmbiguousColumnsError means
    that `columns` is required.
    """
    path = Path(path)
    roles = None if columns is None else parse_columns(columns)
    try:
        with translate_reader_errors(path.suffix), np.errstate(all="ignore"):  # files may contain NaN
            shape = _read_shape(path, roles)
            check_not_geographic(shape)
    except AmbiguousColumnsError as error:
        options = " or ".join(error.candidates) or "_,x,y,z"
        message = f"{path}: {error}; specify the layout with --columns, such as {options}"
        raise AmbiguousColumnsError(message, error.candidates, error.preview) from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return replace(shape, path=path)


def _read_shape(path: Path, roles: ColumnRoles | None) -> Shape:
    reader = _select_reader(path)
    module = f"fgcore.formats.{reader}"
    arguments = (path.absolute(), roles) if reader in _COLUMN_READERS else (path.absolute(),)
    if reader in _ISOLATED_READERS:
        from fgcore.formats.reader_process import read_in_subprocess

        return read_in_subprocess(module, *arguments)
    return import_module(module).read_shape(*arguments)


def _select_reader(path: Path) -> str:
    """Return the reader for the suffix of `path`, after checking the file's signature against it."""
    file_size = path.stat().st_size
    if not path.is_file():
        raise InputError("expected a file, found a directory" if path.is_dir() else "not a regular file")
    reader = _READER_BY_SUFFIX.get(path.suffix.lower())
    if reader is None:
        raise InputError(f"unknown file type {path.suffix!r}; the supported types are {' '.join(SUFFIXES)}")
    if file_size == 0:
        raise InputError("the file is empty")
    with path.open("rb") as file:
        head = file.read(512).replace(b"\r", b"")
    if head.startswith(_GIT_LFS_POINTER):
        raise InputError("the file is a Git LFS pointer; download its contents with `git lfs pull`")
    signature = _SIGNATURES.match(head)
    if signature and reader != "stl":  # the header of a binary STL file is arbitrary
        suffix = f".{signature.lastgroup}"
        if _READER_BY_SUFFIX[suffix] != reader:
            raise InputError(
                f"its contents are {suffix[1:].upper()}, not {path.suffix}; rename it to end in {suffix}"
            )
    return reader
