"""E57 scans, read with libE57Format. All scans of a file are merged, each at its stored pose."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pye57
from pye57 import libe57
from pye57.utils import convert_spherical_to_cartesian

from fgcore.errors import InputError
from fgcore.formats.limits import check_count, make_truncation_error
from fgcore.formats.scene_builder import make_rotation_matrices
from fgcore.formats.shape_builder import build_shape, convert_colors
from fgcore.shape import Shape

_CHUNK_POINTS = 250_000
_CARTESIAN = ("cartesianX", "cartesianY", "cartesianZ")
_SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation")
_COLOR = ("colorRed", "colorGreen", "colorBlue")
_NORMAL = ("nor:normalX", "nor:normalY", "nor:normalZ")


def read_shape(path: Path) -> Shape:
    """Read an E57 file. pye57's wrapper is not used: it removes invalid rows and reads no normals."""
    image = libe57.ImageFile(str(path), "r")
    try:
        root = image.root()
        scans = pye57.ScanHeader.from_data3d(root["data3D"]) if root.isDefined("data3D") else []
        count = sum(scan.point_count for scan in scans)
        check_count(count, "points")

        def allocate_if_stored(fields: tuple[str, ...], dtype: type) -> np.ndarray | None:
            is_stored = any(set(fields) <= set(scan.point_fields) for scan in scans)
            return np.zeros((count, 3), dtype) if is_stored else None

        points = np.empty((count, 3))
        colors, normals = allocate_if_stored(_COLOR, np.uint8), allocate_if_stored(_NORMAL, np.float32)
        start = 0
        for scan in scans:
            rows = slice(start, start + scan.point_count)
            if scan.point_count:
                _read_scan(
                    image, scan, points[rows], *(a if a is None else a[rows] for a in (colors, normals))
                )
            start = rows.stop
    finally:
        image.close()
    return replace(build_shape(points, colors=colors, normals=normals), up="z")


def _read_scan(
    image: libe57.ImageFile,
    scan: pye57.ScanHeader,
    points: np.ndarray,
    colors: np.ndarray | None,
    normals: np.ndarray | None,
) -> None:
    """Fill the (scan.point_count, 3) output arrays, in the file's coordinate frame."""
    stored = set(scan.point_fields)
    position = next((fields for fields in (_CARTESIAN, _SPHERICAL) if set(fields) <= stored), None)
    if position is None:
        raise InputError("a scan has neither Cartesian nor spherical coordinates")
    invalid = "cartesianInvalidState" if position is _CARTESIAN else "sphericalInvalidState"
    chunk = {
        name: np.empty(_CHUNK_POINTS) for name in (*position, *_COLOR, *_NORMAL, invalid) if name in stored
    }
    buffers = libe57.VectorSourceDestBuffer()
    for name, array in chunk.items():
        buffers.append(libe57.SourceDestBuffer(image, name, array, _CHUNK_POINTS, True, True))
    rotation, translation = _read_pose(scan.node)
    raw_colors = np.empty((len(points), 3), np.float32) if set(_COLOR) <= stored else None
    reader = scan.points.reader(buffers)
    start = 0
    try:
        while count := reader.read():
            rows = slice(start, start + count)
            local_points = np.column_stack([chunk[name][:count] for name in position])
            if position is _SPHERICAL:
                local_points = convert_spherical_to_cartesian(local_points)
            if invalid in chunk:
                local_points[chunk[invalid][:count] != 0] = np.nan
            points[rows] = local_points @ rotation.T + translation
            if raw_colors is not None:
                raw_colors[rows] = np.column_stack([chunk[name][:count] for name in _COLOR])
            if normals is not None and set(_NORMAL) <= stored:
                normals[rows] = np.column_stack([chunk[name][:count] for name in _NORMAL]) @ rotation.T
            start = rows.stop
    finally:
        reader.close()
    if start < len(points):
        raise make_truncation_error(len(points), "points", start)
    if colors is not None and raw_colors is not None:
        colors[:] = _scale_colors(raw_colors, scan)


def _read_number(node: Any, path: str, default: float) -> float:
    """Return the value of the numeric element at the relative `path`, or `default` if it is absent."""
    for name in path.split("/"):
        if not node.isDefined(name):
            return default
        node = node[name]
    return float(node.scaledValue() if isinstance(node, libe57.ScaledIntegerNode) else node.value())


def _read_pose(scan_node: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the (3, 3) rotation and (3,) translation. The elements of a structure have no fixed order."""
    quaternion = np.array([_read_number(scan_node, f"pose/rotation/{name}", 0) for name in "xyzw"])
    translation = np.array([_read_number(scan_node, f"pose/translation/{name}", 0) for name in "xyz"])
    return make_rotation_matrices(quaternion), translation


def _read_color_limits(scan: pye57.ScanHeader, channel: str) -> tuple[float, float]:
    """Return the range in `colorLimits`, or else that of the channel's integer type, or else (0, 0)."""
    low, high = (_read_number(scan.node, f"colorLimits/{channel}{end}", 0) for end in ("Minimum", "Maximum"))
    field: Any = libe57.StructureNode(scan.points.prototype())[channel]
    # Writers declare 16 bits or more as a default, whatever the range of their values.
    if high <= low and isinstance(field, libe57.IntegerNode) and 1 < field.maximum() < 2**16 - 1:
        return 0, field.maximum()
    return low, high


def _scale_colors(values: np.ndarray, scan: pye57.ScanHeader) -> np.ndarray:
    """Convert (N, 3) float32 `values` to uint8 by the scan's limits, or by their range if it has none."""
    low, high = np.array([_read_color_limits(scan, channel) for channel in _COLOR]).T
    if (high > low).all():
        values -= low
        values /= high - low
        values.clip(0, 1, out=values)
    return convert_colors(values)
