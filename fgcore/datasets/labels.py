"""Part labels: reading `.seg` files, and converting stored label values to part indices."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from fgcore import formats
from fgcore.datasets.listing import read_text
from fgcore.errors import InputError
from fgcore.names import normalize_name
from fgcore.shape import Shape


def find_sidecar(path: Path) -> Path | None:
    """Return the `.seg` file with the stem of `path`, beside it or in ShapeNetPart's `points_label`."""
    # Strings, because this runs for each file of a data set and pathlib takes several times as long.
    directory, name = os.path.split(path.absolute())
    stem = name.rpartition(".")[0]
    for label_directory in (directory, f"{os.path.split(directory)[0]}/points_label"):
        for suffix in (".seg", ".SEG"):
            if os.path.isfile(sidecar := f"{label_directory}/{stem}{suffix}"):  # noqa: PTH113
                return Path(sidecar)
    return None


def read_sidecar(path: Path) -> np.ndarray:
    """Read a `.seg` file as (N,) int32 label values."""
    tokens = read_text(path).split()
    try:
        values = np.array(tokens, np.float64)
    except ValueError as error:
        raise InputError(f"{path}: expected one integer per line ({error})") from None
    return convert_to_integers(values, f"{path}: labels")


def convert_to_integers(values: np.ndarray, source: str) -> np.ndarray:
    """Return `values` as int32, or raise an InputError that starts with `source` if they do not fit."""
    if np.can_cast(values.dtype, np.int32):
        return values.astype(np.int32)
    if values.dtype.kind not in "iuf":
        raise InputError(f"{source} must be integers, not {values.dtype}")
    if len(invalid := values[(values != np.round(values)) | (np.abs(values) >= 2**31)]):
        raise InputError(f"{source} must be 32-bit integers, not {invalid[0]}")
    return values.astype(np.int32)


def load_with_sidecar(path: Path) -> Shape:
    """Read the shape with its label values as stored: those of its sidecar, or else those in its file."""
    shape = formats.load(path)
    if (sidecar := find_sidecar(path)) is None:
        return shape
    labels = read_sidecar(sidecar)
    if len(labels) != shape.row_count:
        raise InputError(
            f"{sidecar}: {len(labels):,} labels for the {shape.row_count:,} points of {path.name}"
        )
    return replace(shape, labels=labels if shape.rows is None else labels[shape.rows], label_names=())


def name_label_values(values: Iterable[int]) -> dict[int, str]:
    """Return default part names for the non-negative `values`, in ascending order."""
    return {value: f"part {value}" for value in sorted(set(values)) if value >= 0}


def read_part_names(paths: Iterable[Path]) -> dict[int, str]:
    """Return part names by ascending label value: the files' numeric labels, then their string labels."""
    values: set[int] = set()
    spellings: dict[str, str] = {}
    for path in paths:
        with suppress(InputError):  # reported when the sample itself is loaded
            if sidecar := find_sidecar(path):
                labels: np.ndarray | None = read_sidecar(sidecar)
            else:
                shape = formats.load(path)
                labels = None if shape.label_names else shape.labels
                spellings = {normalize_name(name): name for name in shape.label_names} | spellings
            if labels is not None:
                values.update(np.unique(labels).tolist())
    parts = name_label_values(values)
    new_names = sorted(spellings.keys() - set(map(normalize_name, parts.values())))
    return parts | dict(enumerate(map(spellings.__getitem__, new_names), max(parts, default=-1) + 1))


def index_labels(shape: Shape, parts: Mapping[int, str], category: str) -> Shape:
    """Replace each label by its index in `parts`, whose keys ascend. A negative label becomes -1."""
    if shape.labels is None:
        return shape
    if names := shape.label_names:
        index_by_name = {normalize_name(name): index for index, name in enumerate(parts.values())}
        if unknown_name := next((name for name in names if normalize_name(name) not in index_by_name), None):
            raise _make_unknown_label_error(shape, repr(unknown_name), category, parts.values())
        indices = np.array([*(index_by_name[normalize_name(name)] for name in names), -1], np.int32)
        return replace(shape, labels=indices[shape.labels], label_names=tuple(parts.values()))
    is_labeled, values = shape.labels >= 0, list(parts)
    if len(unknown := shape.labels[is_labeled & ~np.isin(shape.labels, values)]):
        raise _make_unknown_label_error(shape, unknown[0], category, values)
    return replace(
        shape, labels=np.where(is_labeled, np.searchsorted(values, shape.labels), -1).astype(np.int32)
    )


def _make_unknown_label_error(
    shape: Shape, label: object, category: str, known: Iterable[object]
) -> InputError:
    expected = ", ".join(map(str, known))
    return InputError(f"{shape.path}: label {label} is not a part of {category}; expected one of {expected}")
