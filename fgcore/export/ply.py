"""Labeled binary PLY. A mesh keeps its faces."""

import json
from itertools import chain
from pathlib import Path

import numpy as np

from fgcore.export.rows import LabeledRows

_BLOCK_ROWS = 200_000
_TYPE_NAMES = {"<f8": "double", "<f4": "float", "<i4": "int", "|u1": "uchar"}
_FACE_DTYPE = np.dtype([("size", "u1"), ("corners", "<i4", 3)])


def write_rows(path: Path, rows: LabeledRows) -> None:
    """Write a little-endian PLY file, with the part names in header comments."""
    blocks = rows.iterate_records(_BLOCK_ROWS)
    first_block, faces = next(blocks), rows.faces
    header = ["ply", "format binary_little_endian 1.0"]
    # Quoted, so that a name cannot break the header.
    header += [f"comment part {label} {json.dumps(name[:100])}" for label, name in enumerate(rows.part_names)]
    header.append(f"element vertex {len(rows)}")
    header += [f"property {_TYPE_NAMES[kind]} {name}" for name, kind, *_ in first_block.dtype.descr]
    if faces is not None:
        header += [f"element face {len(faces)}", "property list uchar int vertex_indices"]
    with path.open("wb") as file:
        file.write("\n".join([*header, "end_header", ""]).encode())
        for block in chain([first_block], blocks):
            file.write(block.tobytes())
        if faces is not None:
            for face_slice in rows.iterate_slices(len(faces), _BLOCK_ROWS):
                block = np.empty(face_slice.stop - face_slice.start, _FACE_DTYPE)
                block["size"], block["corners"] = 3, faces[face_slice]
                file.write(block.tobytes())
