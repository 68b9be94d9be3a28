"""Exporting a shape with a part label and a confidence for every point."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path

import numpy as np

from fgcore.errors import InputError
from fgcore.export.rows import LabeledRows, ProgressCallback
from fgcore.export.target import check_target, create_output_file
from fgcore.shape import Shape

_WRITERS = {".ply": "ply", ".las": "las", ".laz": "las", ".csv": "table"}
LABELED_SUFFIXES = tuple(_WRITERS)


def write_labelled(
    path: str | Path,
    shape: Shape,
    labels: np.ndarray,
    confidence: np.ndarray,
    part_names: Sequence[str],
    overwrite: bool = False,
    *,
    more_fields: Mapping[str, np.ndarray] | None = None,
    progress: ProgressCallback | None = None,
) -> None:
    """Write PLY, LAS, LAZ or CSV atomically, in the coordinates and row order of the source file.

    `labels`, `confidence` and each of `more_fields` are (N,) arrays for `shape.points`. `labels` index
    `part_names`; -1 means unlabeled.
    """
    path = Path(path)
    if shape.path is not None and shape.path.exists() and path.exists() and path.samefile(shape.path):
        raise InputError(f"{path}: this is the source file, which is never changed; choose another name")
    check_target(path, LABELED_SUFFIXES, overwrite)
    fields = {"part": np.asarray(labels, np.int32), "confidence": np.asarray(confidence, np.float32)}
    for name, values in (more_fields or {}).items():
        fields[name] = np.asarray(values, np.float32 if values.dtype.kind == "f" else np.int32)
    for name, values in fields.items():
        if values.shape != (len(shape.points),):
            raise InputError(f"{path}: {name} has shape {values.shape}; expected ({len(shape.points)},)")
    if not len(shape.points):
        raise InputError(f"{path}: there are no points to write")
    if fields["part"].min() < -1 or fields["part"].max() >= len(part_names):
        raise InputError(f"{path}: labels must be -1 or index the {len(part_names)} part names")
    writer = import_module(f"fgcore.export.{_WRITERS[path.suffix.lower()]}")
    with create_output_file(path, overwrite) as temporary_path:
        writer.write_rows(temporary_path, LabeledRows(shape, fields, part_names, progress))
