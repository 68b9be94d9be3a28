"""Validating a reader's arrays and converting them to a Shape."""

from dataclasses import replace

import numpy as np

from fgcore.errors import InputError
from fgcore.formats.fields import COLOR, NORMAL, POSITION, SPLAT_COLOR
from fgcore.formats.limits import MAX_COORDINATE, check_count
from fgcore.formats.polygons import Polygons, triangulate
from fgcore.formats.sentinels import find_sentinel_rows
from fgcore.shape import Shape, compute_bounds

_SPLAT_SCALE = 0.5 / np.sqrt(np.pi)  # the spherical harmonic of degree 0
_AREA_BLOCK_FACES = 256


def build_shape(
    points: np.ndarray,
    polygons: Polygons | None = None,
    colors: np.ndarray | None = None,
    normals: np.ndarray | None = None,
    labels: np.ndarray | None = None,
) -> Shape:
    """Build a Shape from (N, 3) `points`, `colors` and `normals` and (N,) `labels` of any numeric dtype.

    Rows that are not finite, and a cloud's no-data rows, are dropped and counted. Empty or degenerate
    geometry raises InputError.
    """
    if len(points) == 0:
        raise InputError("the file contains no points")
    check_count(len(points), "points")
    is_float32 = points.dtype.kind == "f" and points.dtype.itemsize <= 4
    points = np.ascontiguousarray(points, np.float32 if is_float32 else np.float64)
    faces = triangulate(polygons, points) if polygons else None
    shape = Shape(
        points,
        faces,
        None if colors is None else convert_colors(colors),
        None if normals is None else _convert_to_finite_float32(normals),
        None if labels is None else convert_labels(labels),
    )
    bounds = compute_bounds(points)
    if not np.isfinite(bounds).all():
        is_finite = np.isfinite(points[:, 0]) & np.isfinite(points[:, 1]) & np.isfinite(points[:, 2])
        shape, bounds = _drop_rows(shape, ~is_finite)
    if faces is None and (is_sentinel := find_sentinel_rows(shape.points, bounds)) is not None:
        shape, bounds = _drop_rows(shape, is_sentinel)
    if (magnitude := np.abs(bounds).max()) > MAX_COORDINATE:
        raise InputError(f"a coordinate has magnitude {magnitude:.3g}, and the limit is {MAX_COORDINATE:g}")
    if (bounds[0] == bounds[1]).all():
        raise InputError(f"the shape is degenerate: all {len(shape.points):,} points are identical")
    if faces is not None and not _has_area(shape):
        raise InputError(f"the mesh is degenerate: all {len(faces):,} faces have zero area")
    return shape


def build_shape_from_columns(columns: dict[str, np.ndarray], polygons: Polygons | None = None) -> Shape:
    """Build a Shape from one (N,) array per role. `columns` is emptied, so that memory is freed early."""

    def pop_triple(roles: tuple[str, ...], dtype: type | None = None) -> np.ndarray | None:
        if not set(roles) <= set(columns):
            return None
        return np.stack([columns.pop(role) for role in roles], axis=1, dtype=dtype)

    if len(columns["x"]) == 0:
        raise InputError("the file contains no points")
    colors = pop_triple(COLOR, np.float32 if "red" in columns and columns["red"].dtype == float else None)
    colors = None if colors is None else convert_colors(colors)
    points, normals = pop_triple(POSITION), pop_triple(NORMAL, np.float32)
    if colors is None and (harmonics := pop_triple(SPLAT_COLOR)) is not None:
        colors = (0.5 + _SPLAT_SCALE * harmonics).clip(0, 1)
    if colors is None and "rgb" in columns:
        colors = _unpack_colors(columns["rgb"])
    if normals is not None and not normals.any():  # splat files fill them with zeros
        normals = None
    assert points is not None
    return build_shape(points, polygons, colors, normals, columns.get("label"))


def _drop_rows(shape: Shape, is_invalid: np.ndarray) -> tuple[Shape, np.ndarray]:
    """Return the shape without the invalid rows, and the bounds of its points."""
    if is_invalid.all():
        raise InputError(f"none of the {shape.row_count:,} rows has finite, valid coordinates")
    shape = shape.subset(~is_invalid)
    return replace(shape, dropped=shape.dropped + shape.excluded, excluded=0), compute_bounds(shape.points)


def _unpack_colors(packed: np.ndarray) -> np.ndarray:
    """Unpack PCL's 0xAARRGGBB, stored as an integer or as the float32 with the same bits."""
    is_integral = (packed == np.floor(packed)) | np.isnan(packed)
    if packed.dtype != np.float32 and is_integral.all() and not (packed >= 2**32).any():
        bits = np.nan_to_num(packed).astype(np.int64)
    else:
        bits = packed.astype(np.float32).view(np.uint32)
    return np.column_stack([(bits >> shift).astype(np.uint8) for shift in (16, 8, 0)])


def _has_area(shape: Shape) -> bool:
    if shape.faces is None:
        return False
    for start in range(0, len(shape.faces), _AREA_BLOCK_FACES):
        a, b, c = shape.points[shape.faces[start : start + _AREA_BLOCK_FACES].T].astype(np.float64)
        if np.cross(b - a, c - a).any():
            return True
    return False


def _convert_to_finite_float32(values: np.ndarray) -> np.ndarray:
    values = np.require(values, np.float32, "W")
    return values if np.isfinite(values.sum()) else np.nan_to_num(values, False, 0, 0, 0)


def convert_colors(values: np.ndarray) -> np.ndarray:
    """Convert (N, 3) channels with a maximum of 1, 255 or 65,535 to uint8. float32 input is overwritten."""
    if values.dtype == np.uint8:
        return np.ascontiguousarray(values)
    if values.dtype == np.uint16:
        return (values >> 8 if values.max() > 255 else values).astype(np.uint8)
    values = _convert_to_finite_float32(values)
    maximum = values.max()
    values *= 255 if maximum <= 1.001 else 1 if maximum <= 255 else 255 / 65535
    return values.round(out=values).clip(0, 255, out=values).astype(np.uint8)


def convert_labels(values: np.ndarray) -> np.ndarray | None:
    """Convert (N,) `values` to int32 with -1 for NaN. Return None if they are not integers."""
    if np.can_cast(values.dtype, np.int32):
        return values.astype(np.int32, copy=False)
    is_finite = np.isfinite(values)
    labels = np.where(is_finite, values, np.int32(-1)).astype(np.int32)
    return labels if is_finite.any() and ((labels == values) | ~is_finite).all() else None
