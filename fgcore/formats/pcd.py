"""PCL point clouds. Open3D's reader silently pads a truncated file, and depends on the locale."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from fgcore.errors import InputError
from fgcore.formats.fields import require_position
from fgcore.formats.limits import check_file_size, make_truncation_error
from fgcore.formats.records import check_end_of_file, read_fixed_records
from fgcore.formats.shape_builder import build_shape_from_columns
from fgcore.formats.text.chunk_reader import read_chunks
from fgcore.formats.text.row_reader import RowReader
from fgcore.shape import Shape

_MAX_HEADER_BYTES = 1 << 16
_DATA_LINE = re.compile(rb"[\r\n][ \t]*DATA[ \t][^\r\n]*(\r\n|\n|\r|\Z)", re.IGNORECASE)
_MAX_VALUES_PER_FIELD = 100_000
_TYPE_CODES = ("f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8")


@dataclass(frozen=True)
class _Header:
    names: list[str]  # empty for a field that is not a scalar
    dtypes: list[np.dtype]
    value_counts: list[int]
    point_count: int
    encoding: str
    line_count: int


def read_shape(path: Path) -> Shape:
    """Read a PCD file in any of its three encodings."""
    with path.open("rb") as file:
        header = _read_header(file)
        if header.point_count == 0:
            raise InputError("the file contains no points")
        roles = require_position(header.names)
        readers = {"ascii": _read_ascii, "binary": _read_binary, "binary_compressed": _read_compressed}
        if header.encoding not in readers:
            raise InputError(f"the DATA line has the unknown encoding {header.encoding[:20]!r}")
        check_file_size(header.point_count, "points", header.encoding == "ascii", path.stat().st_size)
        columns = dict(zip(roles, readers[header.encoding](file, header, list(roles.values())), strict=True))
    if "rgb" in roles and header.dtypes[roles["rgb"]] == np.float32:
        # The bits of the float are the color, also if its ASCII form is an integer.
        columns["rgb"] = columns["rgb"].astype(np.float32, copy=False).view(np.uint32)
    return build_shape_from_columns(columns)


def _read_header(file: BinaryIO) -> _Header:
    head = file.read(_MAX_HEADER_BYTES)
    if (data_line := _DATA_LINE.search(head)) is None:
        raise InputError("the file is truncated or not in PCD format: its header has no DATA line")
    file.seek(data_line.end())
    lines = [line.decode("utf-8-sig", "replace").split() for line in head[: data_line.end()].splitlines()]
    try:
        return _parse_header({tokens[0].upper(): tokens[1:] for tokens in lines if tokens}, len(lines))
    except LookupError, ValueError:
        raise InputError(
            "the header's FIELDS, SIZE, TYPE, COUNT and POINTS are missing or inconsistent"
        ) from None


def _parse_header(entries: dict[str, list[str]], line_count: int) -> _Header:
    names = entries.get("FIELDS") or entries["COLUMNS"]
    value_counts = [int(token) for token in entries.get("COUNT", ["1"] * len(names))]
    sizes, kinds = entries.get("SIZE", ["4"] * len(names)), entries.get("TYPE", ["F"] * len(names))
    dtypes = [_parse_field_type(*field) for field in zip(kinds, sizes, value_counts, strict=True)]
    if "POINTS" in entries:
        point_count = int(entries["POINTS"][0])
    else:
        point_count = int(entries["WIDTH"][0]) * int(entries.get("HEIGHT", ["1"])[0])
    if point_count < 0:
        raise ValueError(point_count)
    names = [name if dtype.kind != "V" else "" for name, dtype in zip(names, dtypes, strict=True)]
    return _Header(names, dtypes, value_counts, point_count, entries["DATA"][0].lower(), line_count)


def _parse_field_type(kind: str, size: str, value_count: int) -> np.dtype:
    """Return the dtype of a scalar field, or an opaque dtype of the field's size. ROS writes COUNT 0."""
    if not 0 <= value_count <= _MAX_VALUES_PER_FIELD or not 0 <= int(size) <= 16:
        raise ValueError(value_count)
    code = kind.lower() + size
    return np.dtype(f"<{code}" if value_count == 1 and code in _TYPE_CODES else f"V{int(size) * value_count}")


def _read_ascii(file: BinaryIO, header: _Header, selected_fields: list[int]) -> list[np.ndarray]:
    reader = RowReader(read_chunks(file), header.line_count + 1)
    reader.detect_separators()
    column_indices = [sum(header.value_counts[:index]) for index in selected_fields]
    columns = reader.read_columns(header.point_count, "points", sum(header.value_counts), column_indices)
    reader.check_end_of_file()
    return columns


def _read_binary(file: BinaryIO, header: _Header, selected_fields: list[int]) -> list[np.ndarray]:
    columns = read_fixed_records(file, header.dtypes, header.point_count, "points", selected_fields)
    check_end_of_file(file)
    return columns


def _read_compressed(file: BinaryIO, header: _Header, selected_fields: list[int]) -> list[np.ndarray]:
    """Read one LZF stream, which stores all values of each field consecutively."""
    from fgcore.formats.lzf import MAX_RATIO, decompress_lzf

    compressed_bytes, raw_bytes = (int.from_bytes(file.read(4), "little") for _ in range(2))
    compressed = np.fromfile(file, np.uint8)
    record_bytes = sum(dtype.itemsize for dtype in header.dtypes)
    if len(compressed) < compressed_bytes or raw_bytes != header.point_count * record_bytes:
        raise make_truncation_error(header.point_count, "points")
    check_file_size(header.point_count, "points", record_bytes, compressed_bytes * MAX_RATIO)
    raw = np.empty(raw_bytes, np.uint8)
    if not decompress_lzf(compressed[:compressed_bytes], raw):
        raise InputError("the LZF-compressed data is corrupt")
    offsets = np.cumsum([0] + [header.point_count * dtype.itemsize for dtype in header.dtypes])
    return [raw[offsets[i] : offsets[i + 1]].view(header.dtypes[i]) for i in selected_fields]
