"""LAS and LAZ point clouds, read with laspy."""

import struct
from dataclasses import replace
from pathlib import Path

import laspy
import lazrs
import numpy as np

from fgcore.errors import InputError
from fgcore.formats.fields import COLOR, NORMAL, POSITION, find_roles
from fgcore.formats.las_crs import compute_vertical_scale
from fgcore.formats.limits import check_count, make_truncation_error
from fgcore.formats.shape_builder import build_shape
from fgcore.shape import Shape

CHUNK_POINTS = 500_000
GENERATING_SOFTWARE = "fgviewer"
_VLR_HEADER_BYTES = 54


def read_shape(path: Path) -> Shape:
    """Read a LAS or LAZ file. Withheld points are dropped, and z is converted to the unit of x and y."""
    file_size = path.stat().st_size
    _check_header_sizes(path, file_size)
    with laspy.open(path, read_evlrs=False) as reader:
        header = reader.header
        available_count = (file_size - header.offset_to_point_data) // header.point_format.size
        if header.point_count == 0:
            raise InputError("the file contains no points")
        if header.are_points_compressed:
            reader.laz_backend = [_select_laz_backend(path, header, file_size)]
        elif available_count < header.point_count:
            raise make_truncation_error(header.point_count, "points", available_count)
        check_count(header.point_count, "points")
        vertical_scale = compute_vertical_scale(header)
        extra_names = tuple(d.name for d in header.point_format.extra_dimensions if d.num_elements == 1)
        extra_by_role = {role: extra_names[index] for role, index in find_roles(extra_names).items()}
        arrays = _read_attributes(reader, extra_by_role)
    arrays["points"][:, 2] *= vertical_scale
    # The point format includes color and classification whether or not the writer had any.
    colors, labels = arrays.get("colors"), arrays["labels"][:, 0]
    shape = build_shape(
        arrays["points"],
        colors=colors if colors is not None and colors.any() else None,
        normals=arrays.get("normals"),
        labels=labels if "label" in extra_by_role or labels.any() else None,
    )
    # An export keeps the axes of its source, which may be Y-up.
    return replace(shape, up=None if header.generating_software == GENERATING_SOFTWARE else "z")


def _read_attributes(reader: laspy.LasReader, extra_by_role: dict[str, str]) -> dict[str, np.ndarray]:
    """Return (N, C) arrays of points and labels, and of colors and normals if the file has them."""
    header, count = reader.header, reader.header.point_count
    label_name = extra_by_role.get("label", "classification")
    attributes: dict[str, tuple[tuple[str, ...], type]] = {
        "points": (POSITION, np.float64),
        "labels": ((label_name,), np.float32 if label_name == "classification" else np.float64),
    }
    if "red" in header.point_format.dimension_names:
        attributes["colors"] = (COLOR, np.uint16)
    if set(NORMAL) <= set(extra_by_role):
        attributes["normals"] = (tuple(extra_by_role[role] for role in NORMAL), np.float32)
    arrays = {key: np.empty((count, len(names)), dtype) for key, (names, dtype) in attributes.items()}
    start = withheld_count = 0
    for chunk in reader.chunk_iterator(CHUNK_POINTS):
        rows = slice(start, start + len(chunk))
        for key, (names, _) in attributes.items():
            for axis, name in enumerate(names):
                arrays[key][rows, axis] = chunk[name]
        if header.version.minor > 0:  # in LAS 1.0 this bit is part of the classification
            withheld_rows = start + np.flatnonzero(chunk.withheld)
            arrays["points"][withheld_rows] = np.nan
            withheld_count += len(withheld_rows)
        start = rows.stop
    if start < count:
        raise make_truncation_error(count, "points", start)
    if withheld_count == count:
        raise InputError(f"all {count:,} points are flagged as withheld")
    return arrays


def _check_header_sizes(path: Path, file_size: int) -> None:
    """Validate the VLR count, because laspy reads that many records even past the end of the file."""
    with path.open("rb") as file:
        signature, point_data_offset, vlr_count = struct.unpack("<4s92xII", file.read(104))
    if signature != b"LASF":
        raise InputError(f"not a LAS file: it starts with {signature.decode(errors='replace')!r}")
    if (header_bytes := max(point_data_offset, vlr_count * _VLR_HEADER_BYTES)) > file_size:
        raise make_truncation_error(header_bytes, "header bytes", file_size)


def _select_laz_backend(path: Path, header: laspy.LasHeader, file_size: int) -> laspy.LazBackend:
    """Validate the chunk table first: the decoders allocate the sizes in it, and abort if that fails."""
    with path.open("rb") as file:
        file.seek(header.offset_to_point_data)
        (table_offset,) = struct.unpack("<q", file.read(8))
        if table_offset == -1:  # a streaming writer stores the offset at the end
            file.seek(file_size - 8)
            (table_offset,) = struct.unpack("<q", file.read(8))
        if not 0 <= table_offset <= file_size - 8:
            raise InputError("the file is truncated: its LAZ chunk table is missing")
        file.seek(table_offset)
        corruption_error = InputError("the LAZ chunk table is corrupt")
        if struct.unpack("<4xI", file.read(8))[0] > file_size:
            raise corruption_error
        file.seek(header.offset_to_point_data)
        table = lazrs.read_chunk_table(file, lazrs.LazVlr(header.vlrs.get("LasZipVlr")[0].record_data))
    if sum(chunk_bytes for _, chunk_bytes in table) > file_size:
        raise corruption_error
    has_small_chunks = all(point_count <= CHUNK_POINTS for point_count, _ in table)
    return laspy.LazBackend.LazrsParallel if has_small_chunks else laspy.LazBackend.Lazrs
