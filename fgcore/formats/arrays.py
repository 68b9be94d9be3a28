"""Building a Shape from the named arrays of an NPY, NPZ or HDF5 file."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from fgcore.errors import InputError
from fgcore.formats.fields import (
    COLOR,
    LABEL_NAMES,
    NORMAL,
    POSITION,
    ColumnRoles,
    find_roles,
    format_columns,
    index_roles,
    normalize_column_name,
    require_position,
)
from fgcore.formats.limits import MAX_COLUMNS, check_count
from fgcore.formats.polygons import Polygons
from fgcore.formats.shape_builder import build_shape_from_columns
from fgcore.formats.table.column_inference import infer_roles
from fgcore.shape import Shape

POINT_KEYS = (
    *("points", "xyz", "vertices", "verts", "positions", "pos", "coords", "coord", "coordinates"),
    *("pointcloud", "cloud", "data", "pts", "pc", "pcd", "point", "vertex", "v", "arr0"),
)
_KEYS_BY_TRIPLE = {NORMAL: ("normals", "normal"), COLOR: ("colors", "colours", "color", "rgb")}
_FACE_KEYS = ("faces", "triangles", "f")
# These names also occur with other meanings, so the array must be a matrix of integers.
_GENERIC_FACE_KEYS = (
    "face",
    "triangle",
    "tris",
    "tri",
    "quads",
    "polygons",
    "mesh",
    "vertexindices",
    "faceindices",
)
_MAX_TYPICAL_COLUMNS = 12  # a longer axis indexes points or faces


@dataclass(frozen=True)
class LazyArray:
    """An array whose values are read only if it is used."""

    shape: tuple[int, ...]
    dtype: np.dtype
    read_function: Callable[[], np.ndarray]

    def read_values(self) -> np.ndarray:
        if self.dtype.hasobject:
            raise InputError("the array contains Python objects, which are never loaded; save numbers")
        if self.dtype.kind not in "fiub" and self.dtype.names is None:
            raise InputError(f"the array has dtype {self.dtype.name}; expected real numbers")
        check_count(max(math.prod(self.shape) // MAX_COLUMNS, *self.shape, 0), "rows")
        return self.read_function()

    def to_unstructured(self) -> LazyArray:
        """Turn the fields of records such as (v1, v2, v3) into a last axis. Other arrays are unchanged."""
        if not self.dtype.names:
            return self
        shape = (*self.shape, len(self.dtype.names))
        return LazyArray(shape, self.dtype[0].base, lambda: structured_to_unstructured(self.read_values()))


def build_shape_from_arrays(named_arrays: Mapping[str, LazyArray], roles: ColumnRoles | None) -> Shape:
    """Find the points, attributes and faces by name. `roles` gives the columns of the point array."""
    arrays = {normalize_column_name(name): array for name, array in named_arrays.items()}
    names = tuple(arrays)
    name_by_role = {role: names[i] for role, i in find_roles(names).items() if role not in ("rgb", "label")}
    layout = None
    if set(POSITION) <= set(name_by_role):
        columns = {role: arrays[name].read_values().ravel() for role, name in name_by_role.items()}
    elif points := _find_array(arrays, names if len(names) == 1 else POINT_KEYS):
        columns, layout = _read_columns(points, roles)
    else:
        raise InputError(f"there is no array named points (arrays: {', '.join(names[:12]) or 'none'})")
    # A label array with one element is the class of the shape.
    label_arrays = {k: a for k, a in arrays.items() if math.prod(a.shape) > 1 and a.dtype.kind in "fiub"}
    if labels := _find_array(label_arrays, LABEL_NAMES):
        columns["label"] = labels.read_values().ravel()
    for triple, keys in _KEYS_BY_TRIPLE.items():
        if array := _find_array(arrays, keys):
            columns.update(zip(triple, _read_rows(array.to_unstructured()).T, strict=False))
    for role, column in columns.items():
        if len(column) != len(columns["x"]):
            raise InputError(f"there are {len(columns['x']):,} points but {len(column):,} values of {role}")
    return replace(build_shape_from_columns(columns, _read_polygons(arrays)), columns=layout)


def _find_array(arrays: Mapping[str, LazyArray], keys: Sequence[str]) -> LazyArray | None:
    return next((arrays[key] for key in keys if key in arrays), None)


def _read_rows(array: LazyArray) -> np.ndarray:
    """Return (N, C) values from an array of that shape, its transpose, or a batch of one."""
    shape = tuple(size for size in array.shape if size != 1) if len(array.shape) > 2 else array.shape
    is_transposed = len(shape) == 2 and 3 <= shape[0] <= _MAX_TYPICAL_COLUMNS < shape[1]
    row_count, column_count = (shape[::-1] if is_transposed else shape) if len(shape) == 2 else (0, 0)
    is_table = 3 <= column_count <= np.clip(row_count - 1, _MAX_TYPICAL_COLUMNS, MAX_COLUMNS)
    if not is_table and not array.dtype.hasobject:  # for objects, `read_values` names the cause
        is_batch = len(shape) == 3 and 3 <= min(shape[1:]) <= _MAX_TYPICAL_COLUMNS
        hint = f". If these are {shape[0]:,} shapes, open its directory as a data set" if is_batch else ""
        raise InputError(f"the array has shape {array.shape}; expected (N, 3 or more){hint}")
    values = array.read_values().reshape(shape)
    return values.T if is_transposed else values


def _read_columns(array: LazyArray, roles: ColumnRoles | None) -> tuple[dict[str, np.ndarray], str]:
    """Return the (N,) values of each role, and the layout in the syntax of `load(columns=)`."""
    if math.prod(array.shape) == 0:
        raise InputError("the file contains no points")
    if names := array.dtype.names:
        records = array.read_values().ravel()
        columns = [records[name] for name in names]
    else:
        columns = list(_read_rows(array).T)
    if roles:
        index_by_role: Mapping[str, int] = index_roles(roles, len(columns))
    else:
        index_by_role = require_position(names) if names else infer_roles(columns)
    columns_by_role = {role: columns[i].reshape(len(columns[i])) for role, i in index_by_role.items()}
    return columns_by_role, format_columns(index_by_role, len(columns))


def _read_polygons(arrays: Mapping[str, LazyArray]) -> Polygons | None:
    arrays = {name: array.to_unstructured() for name, array in arrays.items()}
    index_matrices = {k: a for k, a in arrays.items() if len(a.shape) == 2 and a.dtype.kind in "iu"}
    array = _find_array(arrays, _FACE_KEYS) or _find_array(index_matrices, _GENERIC_FACE_KEYS)
    if array is None or math.prod(array.shape) == 0:
        return None
    faces = array.read_values()
    faces = faces[0] if faces.ndim == 3 and len(faces) == 1 else faces
    if faces.ndim != 2:
        raise InputError(f"the faces have shape {faces.shape}; expected (F, 3 or more) vertex indices")
    if len(faces) in (3, 4) and faces.shape[1] > _MAX_TYPICAL_COLUMNS:
        faces = faces.T
    return Polygons().add_faces(faces.shape[1], faces)
