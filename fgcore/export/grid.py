"""The occupied cells of a grid, for NumPy and for VTK programs such as ParaView."""

import base64
import html
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fgcore.export.target import check_target, create_output_file

if TYPE_CHECKING:
    from fgcore.preprocessing.frame import UnitBoxTransform
    from fgcore.preprocessing.grid import Grid

GRID_SUFFIXES = (".npz", ".vtu", ".vtk")
FORMAT_VERSION = 1

_HEXAHEDRON = 12  # VTK's cell type; _CORNERS has its corner order
_CORNERS = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 0, 1], [1, 0, 1], [1, 1, 1], [0, 1, 1]])


def write_grid(
    path: str | Path,
    grid: Grid,
    frame: UnitBoxTransform | None = None,
    cell_values: Mapping[str, np.ndarray] | None = None,
    overwrite: bool = False,
) -> None:
    """Write the occupied cells as NPZ, VTU or legacy VTK, with an (M,) array per entry of `cell_values`.

    With the `frame` that normalized the shape, cells are in the file's coordinates, else in the unit box.
    """
    path = check_target(path, GRID_SUFFIXES, overwrite)
    with create_output_file(path, overwrite) as temporary_path:
        if path.suffix.lower() == ".npz":
            _write_arrays(temporary_path, grid, frame, cell_values or {})
            return
        lattice, corners = np.unique(
            (grid.cells[:, None] + _CORNERS).reshape(-1, 3), axis=0, return_inverse=True
        )
        points = lattice / grid.size if frame is None else frame.to_source(lattice / grid.size)
        arrays = {"count": grid.counts, "kept": np.minimum(grid.counts, grid.k), **(cell_values or {})}
        values = {
            name: a.astype(np.float32 if a.dtype.kind == "f" else np.int32) for name, a in arrays.items()
        }
        encode = _encode_xml if path.suffix.lower() == ".vtu" else _encode_legacy
        temporary_path.write_bytes(encode(points, corners.reshape(-1, 8).astype(np.int32), values))


def _write_arrays(
    path: Path, grid: Grid, frame: UnitBoxTransform | None, values: Mapping[str, np.ndarray]
) -> None:
    centers = (grid.cells + 0.5) / grid.size
    arrays: dict[str, Any] = {
        **values,
        "format_version": FORMAT_VERSION,
        "grid": grid.size,
        "k": grid.k,
        "cells": grid.cells,
        "counts": grid.counts,
        "kept": grid.kept,
        "point_cells": grid.point_cells,
        "unit_points": grid.points,
        "points": grid.points if frame is None else frame.to_source(grid.points),
        "centers": centers if frame is None else frame.to_source(centers),
        "source_to_unit": np.eye(4) if frame is None else frame.matrix,
    }
    with path.open("wb") as file:
        np.savez(file, **arrays)


def _encode_xml(points: np.ndarray, corners: np.ndarray, values: Mapping[str, np.ndarray]) -> bytes:
    def format_data_array(name: str, array: np.ndarray, components: int = 1) -> str:
        data = array.astype(array.dtype.newbyteorder("<")).tobytes()
        type_name = array.dtype.name.capitalize().replace("Uint", "UInt")
        return (
            f'<DataArray type="{type_name}" Name="{html.escape(name)}" NumberOfComponents="{components}" '
            f'format="binary">{base64.b64encode(len(data).to_bytes(4, "little") + data).decode()}</DataArray>'
        )

    lines = [
        '<?xml version="1.0"?>',
        '<VTKFile type="UnstructuredGrid" version="0.1" byte_order="LittleEndian"><UnstructuredGrid>',
        f'<Piece NumberOfPoints="{len(points)}" NumberOfCells="{len(corners)}">',
        f"<Points>{format_data_array('points', points, 3)}</Points>",
        "<Cells>",
        format_data_array("connectivity", corners),
        format_data_array("offsets", 8 * np.arange(1, len(corners) + 1, dtype=np.int32)),
        format_data_array("types", np.full(len(corners), _HEXAHEDRON, np.uint8)),
        '</Cells><CellData Scalars="count">',
        *(format_data_array(name, array) for name, array in values.items()),
        "</CellData></Piece></UnstructuredGrid></VTKFile>\n",
    ]
    return "\n".join(lines).encode()


def _encode_legacy(points: np.ndarray, corners: np.ndarray, values: Mapping[str, np.ndarray]) -> bytes:
    def encode_section(title: str, array: np.ndarray) -> bytes:
        return f"{title}\n".encode() + array.astype(array.dtype.newbyteorder(">")).tobytes() + b"\n"

    count = len(corners)
    sections = [
        b"# vtk DataFile Version 3.0\nOccupied cells\nBINARY\nDATASET UNSTRUCTURED_GRID\n",
        encode_section(f"POINTS {len(points)} double", points),
        encode_section(f"CELLS {count} {9 * count}", np.insert(corners, 0, 8, axis=1)),
        encode_section(f"CELL_TYPES {count}", np.full(count, _HEXAHEDRON, np.int32)),
        f"CELL_DATA {count}\nFIELD values {len(values)}\n".encode(),
    ]
    for name, array in values.items():
        type_name = "float" if array.dtype.kind == "f" else "int"
        sections.append(encode_section(f"{'_'.join(name.split())} 1 {count} {type_name}", array))
    return b"".join(sections)
