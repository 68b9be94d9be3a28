"""OFF meshes, including the variants with colors and normals."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from fgcore.errors import InputError
from fgcore.formats.limits import check_file_size
from fgcore.formats.polygons import Polygons
from fgcore.formats.records import Field, parse_list_records
from fgcore.formats.shape_builder import build_shape
from fgcore.formats.text.chunk_reader import read_chunks
from fgcore.formats.text.row_reader import RowReader
from fgcore.shape import Shape

# The keyword is optional. Many ModelNet files have no separator between it and the counts.
_KEYWORD = re.compile(r"(ST)?(?P<prefix>C?N?C?)OFF|(?=\d)", re.IGNORECASE)
_COUNTS = re.compile(r"(\d{1,18})[\s,;]+(\d{1,18})([\s,;]+\d+)?", re.ASCII)
_FACE_FIELD = Field("vertex_indices", np.dtype(np.float64), np.dtype(np.float64))


@dataclass(frozen=True)
class _Header:
    vertex_count: int
    face_count: int
    has_normals: bool
    has_colors: bool

    @property
    def vertex_width(self) -> int:
        return 3 * (1 + self.has_normals + self.has_colors)


def read_shape(path: Path) -> Shape:
    """Read one record per line or, if that fails, a stream of numbers that matches the counts exactly."""
    with path.open("rb") as file:
        header, reader = _read_header(file)
        check_file_size(header.vertex_count, "vertices", 5, path.stat().st_size)
        check_file_size(header.face_count, "faces", 2, path.stat().st_size)
        try:
            vertices, polygons = _read_lines(header, reader)
        except InputError as line_error:
            try:
                vertices, polygons = _read_number_stream(*_read_header(file))
            except InputError:
                raise line_error from None
    colors = vertices[:, -3:] if header.has_colors and vertices.shape[1] == header.vertex_width else None
    return build_shape(vertices[:, :3], polygons, colors, vertices[:, 3:6] if header.has_normals else None)


def _read_header(file: BinaryIO) -> tuple[_Header, RowReader]:
    file.seek(0)
    if re.match(rb"\w*OFF\s+BINARY|4n?OFF|nOFF", file.read(32)):
        raise InputError("binary and n-dimensional OFF files are not supported; export ASCII OFF")
    file.seek(0)
    reader = RowReader(read_chunks(file))
    statement = _read_statement(reader)
    if (keyword := _KEYWORD.match(statement)) is None:
        raise InputError(f"not an OFF file: it starts with {statement[:20]!r}")
    if (counts := _COUNTS.fullmatch(statement[keyword.end() :].strip() or _read_statement(reader))) is None:
        raise InputError("the OFF header has no vertex and face counts")
    reader.detect_separators()
    prefix = (keyword["prefix"] or "").upper()
    return _Header(int(counts[1]), int(counts[2]), "N" in prefix, "C" in prefix), reader


def _read_statement(reader: RowReader) -> str:
    while (line := reader.read_line()) is not None:
        if statement := line.partition("#")[0].strip():
            return statement
    return ""


def _read_lines(header: _Header, reader: RowReader) -> tuple[np.ndarray, Polygons]:
    vertices, start = np.empty((header.vertex_count, header.vertex_width)), 0
    for block in reader.read_blocks(header.vertex_count, "vertices"):
        if start == 0 and header.has_colors and (block.widths == header.vertex_width - 3).all():
            vertices = vertices[:, :-3]  # only the faces have colors
        vertices[start : start + len(block)] = block.get_columns(0, vertices.shape[1])
        start += len(block)
    polygons = Polygons()
    for block in reader.read_blocks(header.face_count, "faces"):
        sizes = block.get_column(0)
        polygons.add_faces(sizes, block.get_lists(1, sizes))
    reader.check_end_of_file()
    return vertices, polygons


def _read_number_stream(header: _Header, reader: RowReader) -> tuple[np.ndarray, Polygons]:
    numbers, polygons = reader.read_remaining_numbers(), Polygons()
    width = header.vertex_width + header.has_colors  # colors are RGBA
    vertices, face_numbers = np.split(numbers, [header.vertex_count * width])
    face_bytes = 0
    if header.face_count:
        data = face_numbers.data.cast("B")
        (faces,), face_bytes = parse_list_records(data, [_FACE_FIELD], header.face_count, "faces", [0])
        polygons.add_faces(faces.lengths, faces.values)
    if len(vertices) != header.vertex_count * width or face_bytes != face_numbers.nbytes:
        raise InputError("the number of values does not match the header's counts")
    return vertices.reshape(-1, width)[:, : header.vertex_width], polygons
