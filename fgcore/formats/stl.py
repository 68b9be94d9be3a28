"""STL meshes. The shape has three vertices for every triangle, as the file has."""

import re
from pathlib import Path
from typing import BinaryIO

import numpy as np

from fgcore.errors import InputError
from fgcore.formats.limits import check_count
from fgcore.formats.polygons import Polygons
from fgcore.formats.records import Field, parse_list_records, read_fixed_records
from fgcore.formats.shape_builder import build_shape
from fgcore.formats.text.chunk_reader import detect_wide_encoding, read_chunks
from fgcore.formats.text.row_reader import RowReader
from fgcore.shape import Shape

_HEADER_BYTES = 84
_RECORD_BYTES = 50
_NORMAL, _CORNERS, _ATTRIBUTE_SIZE = np.dtype("V12"), np.dtype("V36"), np.dtype("<u2")


def read_shape(path: Path) -> Shape:
    """Read an ASCII or binary STL file."""
    body_bytes = path.stat().st_size - _HEADER_BYTES
    with path.open("rb") as file:
        head = file.read(512)
        count = int.from_bytes(head[80:_HEADER_BYTES], "little")
        # Many binary files also start with "solid", so the file size and NUL bytes decide.
        text = head.decode(detect_wide_encoding(head) or "utf-8-sig", "replace")
        is_ascii = "\0" not in text and count * _RECORD_BYTES != body_bytes
        if is_ascii and re.search(r"^\W*solid", text, re.IGNORECASE | re.MULTILINE):
            file.seek(0)
            points = _read_ascii(file)
        elif is_ascii or body_bytes < 0:
            raise InputError(f"not an STL file: it starts with {text[:20]!r}")
        else:
            points = _read_binary(file, count, body_bytes).view("<f4").reshape(-1, 3)
    return build_shape(points, Polygons().add_faces(3, np.arange(len(points), dtype=np.int32)))


def _read_binary(file: BinaryIO, count: int, body_bytes: int) -> np.ndarray:
    if 0 < count * _RECORD_BYTES < body_bytes:
        corners = _read_records_with_attributes(file, count)
        if corners is not None:
            return corners
    if body_bytes % _RECORD_BYTES == 0:  # streaming writers may not update the count
        count = max(count, body_bytes // _RECORD_BYTES)
    elif body_bytes >= (count + 1) * _RECORD_BYTES:
        # Trailing data is harmless, unless it may be attribute bytes, which would misalign the records.
        file.seek(_HEADER_BYTES + _RECORD_BYTES - _ATTRIBUTE_SIZE.itemsize)
        if 0 < count * int.from_bytes(file.read(_ATTRIBUTE_SIZE.itemsize), "little") < 2 * body_bytes:
            raise InputError(f"{body_bytes:,} bytes of data do not match the declared {count:,} triangles")
    if count * _RECORD_BYTES <= body_bytes:
        check_count(3 * count, "vertices")
    file.seek(_HEADER_BYTES)
    return read_fixed_records(file, [_NORMAL, _CORNERS, _ATTRIBUTE_SIZE], count, "triangles", [1])[0]


def _read_records_with_attributes(file: BinaryIO, count: int) -> np.ndarray | None:
    """Treat each record's last field as a byte count, or return None if the file size contradicts that.

    Most writers store zero or a color in that field.
    """
    file.seek(_HEADER_BYTES)
    data = memoryview(file.read())
    fields = [
        Field("normal", _NORMAL),
        Field("corners", _CORNERS),
        Field("extra", np.dtype("u1"), _ATTRIBUTE_SIZE),
    ]
    try:
        (corners,), size = parse_list_records(data, fields, count, "triangles", [1])
    except InputError:
        return None
    return corners.values.copy() if size == len(data) else None


def _read_ascii(file: BinaryIO) -> np.ndarray:
    vertex_blocks, facet_count, is_closed = [np.empty((0, 3))], 0, False
    for block in RowReader(read_chunks(file)):
        is_vertex = block.match_keyword(b"vertex")
        vertex_blocks.append(block[is_vertex].get_columns(1, 4))
        facet_count += int(block.match_keyword(b"facet").sum())
        check_count(3 * facet_count, "vertices")
        end_rows = np.flatnonzero(block.match_keyword(b"endsolid") | block.match_keyword(b"end"))
        is_closed = (
            not is_vertex[end_rows[-1] :].any() if len(end_rows) else is_closed and not is_vertex.any()
        )
    if not is_closed:
        raise InputError("the file is truncated: it does not end with endsolid")
    points = np.concatenate(vertex_blocks)
    if len(points) != 3 * facet_count:
        raise InputError(f"{facet_count:,} facets have {len(points):,} vertices; expected three each")
    return points
