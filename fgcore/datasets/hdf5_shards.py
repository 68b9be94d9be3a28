"""Finding and reading HDF5 shards: files with a (B, N, 3) array of B point clouds."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fgcore.datasets.dataset import SPLITS
from fgcore.datasets.directories import SPLIT_ALIASES
from fgcore.datasets.labels import convert_to_integers
from fgcore.errors import InputError
from fgcore.formats.shape_builder import build_shape
from fgcore.shape import Shape

_POINT_KEYS = ("data", "points")
_CLASS_KEYS = ("label", "labels")
_PART_KEYS = ("pid", "seg", "label_seg", *_CLASS_KEYS)
_NORMAL_KEYS = ("normal", "normals")
_SPLIT_TOKEN = re.compile(r"trainval|train(ing)?|(?<!la)test(ing)?|(?<![a-z])val(id(ation)?)?(?![a-z])")
_SHARD_NUMBER = re.compile(r"(?<!\d)(0\d*|\d{1,2})$")  # a longer number is a point count


@contextmanager
def open_shard(path: Path) -> Iterator[Any]:
    """Yield the `h5py.File`. Any failure while it is open becomes an InputError that names `path`."""
    import h5py

    try:
        with h5py.File(path, "r") as file:
            yield file
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (OSError, KeyError, ValueError, TypeError, IndexError, RuntimeError) as error:
        raise InputError(f"{path}: not an HDF5 file with the arrays data and label ({error})") from None


def is_shard(path: Path) -> bool:
    """Return whether the file holds a three-dimensional array of more than one shape."""
    with suppress(InputError), open_shard(path) as file:
        shapes = [list(getattr(array, "shape", None) or ()) for array in file.values()]
        return any(len(shape) == 3 and shape[0] > 1 and 3 <= min(shape[1:]) <= 16 for shape in shapes)
    return False


def parse_split(root: Path, path: Path) -> str:
    """Return the split that the shard's name or directory stands for: one of `SPLITS`, "trainval" or ""."""
    if match := _SPLIT_TOKEN.search(path.stem.lower()):
        return SPLIT_ALIASES.get(match[0], match[0])
    names = [name.lower() for name in path.parent.relative_to(root).parts]
    return next((SPLIT_ALIASES[name] for name in names if name in SPLIT_ALIASES), "")


def group_variants(root: Path, paths: list[Path]) -> list[dict[Path, str]]:
    """Return the split of each shard, grouped into variants: alternative copies that must not be mixed.

    Shards are of one variant if their paths differ only in split and shard number. Variants in one directory
    are merged unless several have a test split.
    """
    splits = {path: parse_split(root, path) for path in paths}
    by_directory: dict[tuple[str, ...], dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for path in paths:
        names = path.parent.relative_to(root).parts
        directory = tuple(name for name in names if name.lower() not in SPLIT_ALIASES)
        stem, token_count = _SPLIT_TOKEN.subn("", path.stem.lower(), 1)
        by_directory[directory][_SHARD_NUMBER.sub("", stem).strip("_-. ") if token_count else ""].append(path)
    variants = []
    for _, by_stem in sorted(by_directory.items()):
        groups = [group for _, group in sorted(by_stem.items())]
        if sum(any(splits[path] == "test" for path in group) for group in groups) < 2:
            groups = [[path for group in groups for path in group]]
        variants += [_order_shards({path: splits[path] for path in group}) for group in groups]
    return variants


def _order_shards(splits: dict[Path, str]) -> dict[Path, str]:
    """Sort by split, and drop shards that repeat others: `trainval` beside `train`, or one with no split."""
    if "train" not in splits.values():
        splits = {path: "train" if split == "trainval" else split for path, split in splits.items()}
    ordered = {path: split for split in SPLITS for path in sorted(splits) if splits[path] == split}
    return ordered or splits


def read_class_labels(path: Path) -> tuple[list[int] | list[str] | list[None], bool]:
    """Return each shape's class as an index, a name or None, and whether the shard has part labels."""
    with open_shard(path) as file:
        if "label_seg" in file and "label" not in file:
            raise InputError(
                "PartNet's HDF5 layout is not supported; store its labels as `pid`, with `label`"
            )
        shape_count = len(_get_points(file))
        part_labels, array = _get_part_labels(file), _find_array(file, _CLASS_KEYS)
        if array is None or array == part_labels:
            return [None] * shape_count, part_labels is not None
        if array.shape not in ((shape_count,), (shape_count, 1), (1, shape_count)):
            raise InputError(
                f"label has shape {array.shape}; expected ({shape_count},) or ({shape_count}, 1)"
            )
        if array.dtype.kind in "SO":
            return array.asstr("utf-8")[...].ravel().tolist(), part_labels is not None
        return convert_to_integers(array[...].ravel(), "label").tolist(), part_labels is not None


def read_part_values(path: Path, row_count: int | None = None) -> list[set[int]]:
    """Return the part label values of each shape, or of the first `row_count`."""
    with open_shard(path) as file:
        if (array := _get_part_labels(file)) is None:
            return [set[int]() for _ in range(len(_get_points(file)))][:row_count]
        return [set(np.unique(row).tolist()) for row in convert_to_integers(array[:row_count], array.name)]


def read_shape(path: Path, row: int) -> Shape:
    """Read shape `row` of a shard, with its part label values as stored."""
    with open_shard(path) as file:
        data, part_labels = _get_points(file), _get_part_labels(file)
        valid = slice(int(file["data_num"][row]) if "data_num" in file else None)  # the rest is padding

        def read_row(array: Any) -> np.ndarray:
            return np.asarray(array[row].T if _is_channels_first(data) else array[row])[valid]

        columns, normal_array = read_row(data), _find_array(file, _NORMAL_KEYS)
        vectors = columns[:, 3:6] if normal_array is None else read_row(normal_array)
        normals = vectors if vectors.shape == (len(columns), 3) and _has_unit_length(vectors) else None
        labels = None
        if part_labels is not None:
            labels = convert_to_integers(part_labels[row].ravel()[valid], part_labels.name)
        try:
            return replace(build_shape(columns[:, :3], None, None, normals, labels), path=path)
        except InputError as error:
            raise InputError(f"shape {row}: {error}") from error


def _has_unit_length(vectors: np.ndarray) -> bool:
    return bool(np.mean(np.abs(np.linalg.norm(vectors, axis=1) - 1) < 0.01) > 0.9)


def _find_array(file: Any, keys: tuple[str, ...]) -> Any:
    return next((file[key] for key in keys if hasattr(file.get(key), "shape")), None)


def _is_channels_first(data: Any) -> bool:
    return bool(data.shape[1] in (3, 6) and data.shape[2] > 16)


def _get_points(file: Any) -> Any:
    if (data := _find_array(file, _POINT_KEYS)) is None:
        raise InputError(f"expected an array named data or points, not {', '.join(file) or 'an empty file'}")
    if data.ndim != 3 or data.shape[2] < 3 or data.dtype.kind not in "iuf":
        raise InputError(f"data is {data.dtype} of shape {data.shape}; expected (B, N, 3) numbers")
    return data


def _get_part_labels(file: Any) -> Any:
    data = _get_points(file)
    expected = (len(data), data.shape[2 if _is_channels_first(data) else 1])
    for key in _PART_KEYS:
        if (array := _find_array(file, (key,))) is None:
            continue
        if array.shape in (expected, (*expected, 1)):
            return array
        if key not in _CLASS_KEYS:
            raise InputError(f"{key} has shape {array.shape}; expected {expected}")
    return None
