"""PLY meshes and point clouds, in ASCII or either byte order."""

from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from fgcore.errors import InputError
from fgcore.formats.fields import require_position
from fgcore.formats.limits import check_file_size
from fgcore.formats.ply_header import Element, Header, read_header
from fgcore.formats.polygons import Polygons, triangulate_strips
from fgcore.formats.records import FieldValues, check_end_of_file, parse_list_records, read_fixed_records
from fgcore.formats.shape_builder import build_shape_from_columns
from fgcore.formats.text.chunk_reader import read_chunks
from fgcore.formats.text.row_reader import RowReader
from fgcore.shape import Shape


class _Geometry:
    """Selects the properties to read, and collects their values."""

    def __init__(self, vertex_element: Element) -> None:
        self._vertex_element = vertex_element
        properties = vertex_element.properties
        self._roles = require_position(
            [item.name if item.length_dtype is None else "" for item in properties]
        )
        self.columns: dict[str, np.ndarray] = {}
        self.polygons = Polygons()

    def select_properties(self, element: Element) -> list[int]:
        if element is self._vertex_element:
            return list(self._roles.values())
        return (
            [element.find_index_list()] if element.name in ("face", "tristrips") and element.has_lists else []
        )

    def add_columns(self, element: Element, columns: list[np.ndarray]) -> None:
        if element is self._vertex_element:
            self.columns = dict(zip(self._roles, columns, strict=True))

    def add_list_records(self, element: Element, fields: list[FieldValues]) -> None:
        if element is self._vertex_element:
            self.add_columns(element, [field.values for field in fields])
        elif fields and element.name == "face":
            self.polygons.add_faces(fields[0].lengths, fields[0].values)
        elif fields:
            self.polygons.add_faces(3, triangulate_strips(fields[0].lengths, fields[0].values))


def read_shape(path: Path) -> Shape:
    """Read a PLY file."""
    with path.open("rb") as file:
        header = read_header(file)
        vertex_element = next((element for element in header.elements if element.name == "vertex"), None)
        if vertex_element is None or vertex_element.count == 0:
            raise InputError("the file contains no points")
        if any(item.name == "packed_position" for item in vertex_element.properties):
            raise InputError("compressed Gaussian splat PLY is not supported; export it uncompressed")
        for element in header.elements:
            check_file_size(element.count, element.noun, len(element.properties), path.stat().st_size)
        geometry = (_read_ascii if header.is_ascii else _read_binary)(file, header, vertex_element)
    return build_shape_from_columns(geometry.columns, geometry.polygons)


def _iterate_elements(header: Header) -> Iterator[Element]:
    return (element for element in header.elements if element.count and element.properties)


def _read_binary(file: BinaryIO, header: Header, vertex_element: Element) -> _Geometry:
    geometry = _Geometry(vertex_element)
    for element in _iterate_elements(header):
        selected = geometry.select_properties(element)
        if element.has_lists:
            start, data = file.tell(), memoryview(file.read())
            fields, size = parse_list_records(data, element.properties, element.count, element.noun, selected)
            geometry.add_list_records(element, fields)
            file.seek(start + size)
        else:
            dtypes = [item.dtype for item in element.properties]
            geometry.add_columns(
                element, read_fixed_records(file, dtypes, element.count, element.noun, selected)
            )
    check_end_of_file(file)
    return geometry


def _read_ascii(file: BinaryIO, header: Header, vertex_element: Element) -> _Geometry:
    """Read one record per line or, if that fails, a stream of numbers that matches the header exactly."""
    start = file.tell()

    def open_reader() -> RowReader:
        file.seek(start)
        reader = RowReader(read_chunks(file), header.line_count + 1)
        reader.detect_separators()
        return reader

    try:
        return _read_lines(open_reader(), header, _Geometry(vertex_element))
    except InputError as line_error:
        try:
            return _read_number_stream(open_reader(), header, _Geometry(vertex_element))
        except InputError:
            raise line_error from None


def _read_lines(reader: RowReader, header: Header, geometry: _Geometry) -> _Geometry:
    for element in _iterate_elements(header):
        selected, width = geometry.select_properties(element), len(element.properties)
        if not element.has_lists:
            geometry.add_columns(element, reader.read_columns(element.count, element.noun, width, selected))
            continue
        if selected and any(item.length_dtype is not None for item in element.properties[: max(selected)]):
            raise InputError(f"the {element.noun} do not match the list properties of the header")
        if element.name == "vertex":
            geometry.add_columns(element, reader.read_columns(element.count, element.noun, None, selected))
            continue
        for block in reader.read_blocks(element.count, element.noun):
            for index in selected:
                lengths = block.get_column(index)
                geometry.add_list_records(
                    element, [FieldValues(block.get_lists(index + 1, lengths), lengths)]
                )
    reader.check_end_of_file()
    return geometry


def _read_number_stream(reader: RowReader, header: Header, geometry: _Geometry) -> _Geometry:
    data = reader.read_remaining_numbers().data.cast("B")
    for element in _iterate_elements(header):
        selected = geometry.select_properties(element)
        fields, size = parse_list_records(data, element.properties, element.count, element.noun, selected)
        geometry.add_list_records(element, fields)
        data = data[size:]
    if len(data):
        raise InputError("the file contains more numbers than its header declares")
    return geometry
