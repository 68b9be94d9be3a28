"""Pointcept's layout: a directory for each sample, with one NumPy file for each point attribute."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from fgcore.datasets.dataset import Dataset, Sample
from fgcore.datasets.described import DescribedDataset
from fgcore.datasets.description import Description
from fgcore.datasets.directories import get_sole_category, parse_subdirectories
from fgcore.datasets.labels import convert_to_integers, name_label_values
from fgcore.datasets.listing import Listing
from fgcore.errors import InputError
from fgcore.formats.shape_builder import build_shape
from fgcore.shape import Shape

_COORDINATE_FILE = "coord.npy"
_LABEL_FILES = ("segment.npy", "segment20.npy", "segment200.npy")


class PointceptDataset(DescribedDataset):
    def get_label_path(self, sample: Sample) -> Path | None:
        return next(filter(Path.is_file, map(sample.path.with_name, _LABEL_FILES)), None)

    def _load_stored(self, sample: Sample) -> Shape:
        points = _read_vectors(sample.path)
        colors, normals = (
            _read_vectors(path, len(points)) if path.is_file() else None
            for path in map(sample.path.with_name, ("color.npy", "normal.npy"))
        )
        labels = self._read_labels(sample)
        if labels is not None and len(labels) != len(points):
            raise InputError(
                f"{self.get_label_path(sample)}: {len(labels):,} labels for {len(points):,} points"
            )
        try:
            return replace(build_shape(points, None, colors, normals, labels), path=sample.path)
        except InputError as error:
            raise InputError(f"{sample.path}: {error}") from error

    def _read_part_names(self, samples: list[Sample]) -> dict[int, str]:
        values: set[int] = set()
        for sample in samples:
            with suppress(InputError):  # reported when the sample itself is loaded
                if (labels := self._read_labels(sample)) is not None:
                    values.update(np.unique(labels).tolist())
        return name_label_values(values)

    def _read_labels(self, sample: Sample) -> np.ndarray | None:
        path = self.get_label_path(sample)
        return None if path is None else convert_to_integers(_read_array(path).ravel(), f"{path}: labels")


def open_pointcept(root: Path, listing: Listing, description: Description) -> Dataset | None:
    """Open the directories that hold a `coord.npy`, if they are at least half of those with shape files."""
    subdirectories = [subdirectory for subdirectory, names in listing.items() if _COORDINATE_FILE in names]
    if not subdirectories or 2 * len(subdirectories) < len(listing):
        return None
    parsed = parse_subdirectories({subdirectory[:-1] for subdirectory in subdirectories})
    groups = {group for group, _ in parsed.values()}
    # Numbered groups, such as S3DIS's `Area_1`, share one set of labels.
    has_classes = len(groups) > 1 and all(group and not any(map(str.isdigit, group)) for group in groups)
    has_labels = any(name in _LABEL_FILES for key in subdirectories for name in listing[key])
    category = get_sole_category(root, description, has_labels)
    name_counts = Counter(subdirectory[-1:] for subdirectory in subdirectories)
    samples = []
    for subdirectory in subdirectories:
        directory, (group, split) = root.joinpath(*subdirectory), parsed[subdirectory[:-1]]
        name = directory.name if name_counts[subdirectory[-1:]] == 1 else "/".join(subdirectory)
        samples.append(Sample(name, directory / _COORDINATE_FILE, group if has_classes else category, split))
    other_listing = {key: names for key, names in listing.items() if _COORDINATE_FILE not in names}
    skipped = tuple(root.joinpath(*key, name) for key, names in other_listing.items() for name in names)
    return PointceptDataset(
        root, tuple(samples), "folder", description.up, description.terms, skipped, description
    )


def _read_array(path: Path) -> np.ndarray:
    try:
        # Mapping checks the header's shape against the file size before anything is allocated.
        return np.array(np.lib.format.open_memmap(path, "r"))
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: not a readable NumPy array: {error}") from None


def _read_vectors(path: Path, row_count: int | None = None) -> np.ndarray:
    array = _read_array(path)
    if array.shape[1:] != (3,) or row_count not in (None, len(array)) or array.dtype.kind not in "iuf":
        raise InputError(
            f"{path}: {array.dtype} of shape {array.shape}; expected ({row_count or 'N'}, 3) numbers"
        )
    return array
