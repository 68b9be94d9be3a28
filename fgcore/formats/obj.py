"""OBJ meshes and point clouds. Library readers split vertices at seams and materials, losing their order."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from fgcore.errors import InputError
from fgcore.formats.limits import check_count
from fgcore.formats.polygons import Polygons
from fgcore.formats.shape_builder import build_shape, convert_colors
from fgcore.formats.text.block import Block
from fgcore.formats.text.chunk_reader import read_chunks
from fgcore.formats.text.row_reader import RowReader
from fgcore.shape import Shape

_DEFAULT_GRAY = 180


class _Parser:
    """Collects the `v`, `vn` and `f` statements of consecutive blocks."""

    def __init__(self) -> None:
        self._vertices: list[np.ndarray] = []
        self._colors: list[tuple[np.ndarray, np.ndarray]] = []  # vertex indices and their colors
        self._normals: list[np.ndarray] = []
        self._normal_references: list[np.ndarray] = []  # (2, n) vertex and normal index of face corners
        self._polygons = Polygons(first_index=1)
        self._vertex_count = self._normal_count = 0
        self._has_free_form_surface = False

    def add_block(self, block: Block) -> None:
        is_vertex, is_normal, is_face = (block.match_keyword(keyword) for keyword in (b"v", b"vn", b"f"))
        if is_vertex.any():
            self._vertices.append(block[is_vertex].get_columns(1, 4))
            has_color = is_vertex & (block.widths >= 7)
            if has_color.any():
                indices = self._vertex_count + np.flatnonzero(has_color[is_vertex])
                self._colors.append((indices, block[has_color].get_columns(4, 7).astype(np.float32)))
        if is_normal.any():
            self._normals.append(block[is_normal].get_columns(1, 4).astype(np.float32))
        is_face &= block.widths > 3  # a face with fewer than three corners has no area
        if is_face.any():
            sizes = block.widths[is_face] - 1
            vertex_counts = self._vertex_count + np.cumsum(is_vertex)[is_face]
            corners = _resolve_indices(block[is_face].get_lists(1, sizes), vertex_counts, sizes)
            self._polygons.add_faces(sizes, corners)
            if self._normals and (normal_indices := _parse_normal_indices(block, is_face)) is not None:
                normal_counts = self._normal_count + np.cumsum(is_normal)[is_face]
                normal_indices = _resolve_indices(normal_indices, normal_counts, sizes)
                self._normal_references.append(np.array([corners, normal_indices], np.int32))
        self._has_free_form_surface |= b"surf" in block.text and bool(block.match_keyword(b"surf").any())
        self._vertex_count += int(is_vertex.sum())
        self._normal_count += int(is_normal.sum())
        check_count(self._vertex_count, "vertices")

    def build_shape(self) -> Shape:
        if not self._vertices:
            raise InputError("the file has no vertices: no line starts with v")
        if self._has_free_form_surface:
            raise InputError("free-form surfaces (surf) are not supported; export them as polygons")
        points = np.concatenate(self._vertices)
        self._vertices.clear()
        return build_shape(points, self._polygons, self._merge_colors(), self._merge_normals())

    def _merge_colors(self) -> np.ndarray | None:
        if not self._colors:
            return None
        indices, values = (np.concatenate(arrays) for arrays in zip(*self._colors, strict=True))
        self._colors.clear()
        colors = np.full((self._vertex_count, 3), _DEFAULT_GRAY, np.uint8)
        colors[indices] = convert_colors(values)
        return colors

    def _merge_normals(self) -> np.ndarray | None:
        """Return one normal per vertex. On a sharp edge, it is that of the last face with that vertex."""
        if not self._normals:
            return None
        file_normals = np.concatenate(self._normals)
        normals = np.zeros((self._vertex_count, 3), np.float32)
        for vertex_indices, normal_indices in self._normal_references:
            is_valid = (vertex_indices > 0) & (vertex_indices <= len(normals))
            is_valid &= (normal_indices > 0) & (normal_indices <= len(file_normals))
            normals[vertex_indices[is_valid] - 1] = file_normals[normal_indices[is_valid] - 1]
        if normals.any():
            return normals
        return file_normals if len(file_normals) == len(normals) else None


def read_shape(path: Path) -> Shape:
    """Read an OBJ file. Materials and texture coordinates are ignored."""
    parser, last_row = _Parser(), None
    with path.open("rb") as file:
        reader = RowReader(_join_continued_lines(read_chunks(file)))
        reader.ignore_after_slash = True
        for block in reader:
            parser.add_block(block)
            last_row = block[-1:]
        file.seek(-1, os.SEEK_END)
        if last_row and last_row.match_keyword(b"f")[0] and file.read(1) not in b"\r\n":
            last_row.check_min_width(4)  # without a line break, a short last face indicates truncation
    return parser.build_shape()


def _join_continued_lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    for chunk in chunks:
        while chunk.endswith((b"\\\n", b"\\\r\n")):
            chunk += next(chunks, b"\n")
        yield chunk.replace(b" \\\r\n", b" ").replace(b" \\\n", b" ") if b"\\" in chunk else chunk


def _resolve_indices(indices: np.ndarray, defined_counts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Resolve negative indices, which are relative to the `defined_counts` items before each face."""
    if indices.min() >= 0:
        return indices
    return np.where(indices < 0, indices + np.repeat(defined_counts, sizes) + 1, indices)


def _parse_normal_indices(block: Block, is_face: np.ndarray) -> np.ndarray | None:
    """Return the `vn` of each corner `v/vt/vn`, or 0 for the corners of a face without normals."""
    expanded = next(iter(RowReader(iter([block.text.replace(b"//", b"/0/").replace(b"/", b" ")]))))
    if len(expanded) != len(block):
        return None
    sizes, faces = block.widths[is_face] - 1, expanded[is_face]
    has_normals = faces.widths == 3 * sizes + 1
    indices = np.zeros(sizes.sum())
    indices[np.repeat(has_normals, sizes)] = faces[has_normals].get_lists(1, 3 * sizes[has_normals])[2::3]
    return indices
