"""Data sets of HDF5 shards: PointNet's ModelNet and ShapeNetPart, ScanObjectNN, and users' own."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from fgcore.datasets import known
from fgcore.datasets.dataset import Dataset, Sample
from fgcore.datasets.described import DescribedDataset
from fgcore.datasets.description import Description, read_description
from fgcore.datasets.directories import SPLIT_ALIASES, get_sole_category
from fgcore.datasets.hdf5_shards import (
    group_variants,
    is_shard,
    read_class_labels,
    read_part_values,
    read_shape,
)
from fgcore.datasets.labels import name_label_values
from fgcore.datasets.listing import HDF5_SUFFIXES, TEXT_SUFFIXES, Listing, list_visible_entries, read_lines
from fgcore.datasets.modelnet import identify_modelnet
from fgcore.datasets.up_axis import measure_up_direction
from fgcore.errors import InputError
from fgcore.names import normalize_name
from fgcore.shape import Shape

_NAMES_FILE = re.compile(
    r"(.*_)?(shape_names|class_names|label_names|classes|categories|names)\.txt|synsetoffset2category\.txt",
    re.IGNORECASE,
)
_PROBED_FILE_COUNT = 3
_PROBED_ROW_COUNT = 64

type _Labels = dict[Path, list[int] | list[str] | list[None]]  # the class of each shape, by shard


class Hdf5Dataset(DescribedDataset):
    @cached_property
    def _part_values(self) -> dict[Path, list[set[int]]]:
        values = {}
        for path in {sample.path for sample in self.samples}:
            with suppress(InputError):  # reported when a sample of the shard is loaded
                values[path] = read_part_values(path)
        return values

    def _load_stored(self, sample: Sample) -> Shape:
        return read_shape(sample.path, sample.row or 0)

    def _read_part_names(self, samples: list[Sample]) -> dict[int, str]:
        readable = (sample for sample in samples if sample.path in self._part_values)
        return name_label_values(
            value for sample in readable for value in self._part_values[sample.path][sample.row or 0]
        )


def open_hdf5(root: Path, listing: Listing) -> Dataset | None:
    """Open the shards in `listing`, if they outnumber the other shape files that are not text tables."""
    files = [(*subdirectory, name) for subdirectory, names in listing.items() for name in names]
    paths = [root.joinpath(*file) for file in files if file[-1].lower().endswith(HDF5_SUFFIXES)]
    # Text files beside shards are lists; in other directories they are samples.
    shard_directories = {path.parent.relative_to(root).parts for path in paths} | {()}
    lists = [
        file for file in files if file[-1].lower().endswith(TEXT_SUFFIXES) and file[:-1] in shard_directories
    ]
    if not paths or 2 * len(paths) < len(files) - len(lists):
        return None
    if not paths[0].with_name("shape_names.txt").is_file() and not any(
        map(is_shard, paths[:_PROBED_FILE_COUNT])
    ):
        return None
    shards, *other_variants = variants = group_variants(root, paths)
    if other_variants and not _is_scanobjectnn(shards):
        examples = ", ".join(str(next(iter(variant)).relative_to(root)) for variant in variants[:3])
        raise InputError(
            f"{root}: holds {len(variants)} sets of HDF5 shards ({examples}); "
            "open the directory of one set, or one of its files"
        )
    return _open_variant(root, shards, tuple(path for path in paths if path not in shards))


def open_shard_variant(path: Path) -> Dataset:
    """Open the variant that the shard `path` belongs to, with the other splits beside it."""
    entries = list_visible_entries(path.parent)
    paths = [Path(entry) for entry in entries if entry.name.lower().endswith(HDF5_SUFFIXES)]
    variants = group_variants(path.parent, paths)
    shards = next((variant for variant in variants if path in variant), {path: ""})
    return _open_variant(path.parent, shards, ())


def _open_variant(opened_directory: Path, shards: dict[Path, str], skipped: tuple[Path, ...]) -> Dataset:
    """The root is the shards' common directory, so that it does not depend on the path that was opened."""
    root = next(iter(shards)).parent
    while not all(path.is_relative_to(root) for path in shards):
        root = root.parent
    directories = [root, *[root.parent] * (root.name.lower() in SPLIT_ALIASES), opened_directory]
    description = next(filter(None, map(read_description, directories)), Description())
    contents = {path: read_class_labels(path) for path in shards}
    labels = {path: values for path, (values, _) in contents.items()}
    has_parts = any(has_part_labels for _, has_part_labels in contents.values())
    class_names = _find_class_names(directories, labels, has_parts)
    category = get_sole_category(root, description, has_parts)
    stem_counts = Counter(path.stem for path in shards)
    samples = []
    for path, split in shards.items():
        prefix = path.stem if stem_counts[path.stem] == 1 else path.relative_to(root).as_posix()
        for row, label in enumerate(labels[path]):
            truth = category if label is None else _get_class_name(path, label, class_names)
            samples.append(Sample(f"{prefix}_{row:04}", path, truth, split, row))
    dataset = Hdf5Dataset(root, tuple(samples), skipped=skipped, description=description)
    identified = _identify_public_dataset(dataset, class_names, labels, has_parts)
    up = identified.up if description.up == "auto" else description.up
    return replace(identified, up=up, terms=description.terms or identified.terms)


def _identify_public_dataset(
    dataset: Hdf5Dataset, class_names: Sequence[str], labels: _Labels, has_parts: bool
) -> Dataset:
    if tuple(class_names) == known.SCANOBJECTNN_CLASSES:
        # Many of its tables include a patch of floor, so only the axis is measured, not the sign.
        axis = measure_up_direction(dataset).lstrip("-")
        up = "y" if axis == "auto" else axis
        return replace(dataset, kind="scanobjectnn", up=up, terms=known.SCANOBJECTNN_TERMS)
    if has_parts and not dataset.description.parts and _has_shapenet_part_ids(labels, class_names):
        parts = {name: _get_shapenet_parts(name) for name in dataset.classes}
        dataset = replace(dataset, kind="shapenetpart", description=Description(parts=parts))
        return replace(dataset, up=measure_up_direction(dataset, default="y"), terms=known.SHAPENET_TERMS)
    return identify_modelnet(dataset, class_names or dataset.classes)


def _find_class_names(directories: list[Path], labels: _Labels, has_parts: bool) -> Sequence[str]:
    """Class names in label order: from a names file, or those of a public data set; empty if unknown."""
    if path := next(filter(None, map(_find_names_file, directories)), None):
        return _read_class_names(path)
    if _is_scanobjectnn(labels):
        return known.SCANOBJECTNN_CLASSES
    if re.fullmatch(r"modelnet40_(ply_)?hdf5_2048", directories[0].name.lower()):
        return sorted(known.MODELNET40)
    # Category 0 has the part ids 0 to 3, as any data set may; the other categories are distinctive.
    if (
        has_parts
        and any(map(any, labels.values()))
        and _has_shapenet_part_ids(labels, [*known.SHAPENET_PARTS])
    ):
        return tuple(known.SHAPENET_PARTS)
    return ()


def _find_names_file(directory: Path) -> Path | None:
    paths = [Path(entry) for entry in list_visible_entries(directory) if _NAMES_FILE.fullmatch(entry.name)]
    preferred = [path for path in paths if path.name in ("shape_names.txt", "all_object_categories.txt")]
    if len(paths) > 1 and not preferred and len({tuple(_read_class_names(path)) for path in paths}) > 1:
        names = ", ".join(path.name for path in paths)
        raise InputError(f"{directory}: {names} list different classes; rename one to shape_names.txt")
    return next(iter(preferred + paths), None)


def _read_class_names(path: Path) -> list[str]:
    """One name for each line in label order, with an optional synset after it or label value before it."""
    lines = [re.sub(r"\s+\d{8}$", "", line) for line in read_lines(path)]
    numbered = [re.fullmatch(r"(\d+)\s*[\s,:;]\s*(.+)", line) for line in lines]
    if lines and all(numbered):
        names = {int(match[1]): match[2] for match in numbered if match}
        if max(names) > len(names):
            raise InputError(f"{path}: label values must be consecutive from 0 or 1, not up to {max(names)}")
        lines = [names.get(value, f"class {value}") for value in range(max(names) + 1)]
    return [normalize_name(line) for line in lines]


def _get_class_name(path: Path, label: int | str, class_names: Sequence[str]) -> str:
    if isinstance(label, str):
        return normalize_name(label)
    if not class_names:
        return f"class {label}" if label >= 0 else ""
    if not 0 <= label < len(class_names):
        raise InputError(f"{path}: label {label} has no class name; expected 0 to {len(class_names) - 1}")
    return class_names[label]


def _is_scanobjectnn(paths: Iterable[Path]) -> bool:
    return all("objectdataset" in path.name.lower() for path in paths)


def _get_shapenet_parts(category: str) -> dict[int, str]:
    """Part names by global part id; empty for a category that ShapeNetPart lacks."""
    first_id = known.SHAPENET_FIRST_PART_IDS.get(category, 0)
    return dict(enumerate(known.SHAPENET_PARTS.get(category, ()), first_id))


def _has_shapenet_part_ids(labels: _Labels, class_names: Sequence[str]) -> bool:
    """Whether the first shapes of each shard have only the global part ids of their ShapeNetPart category."""
    part_ids = {index: _get_shapenet_parts(name).keys() for index, name in enumerate(class_names)}
    return all(
        isinstance(label, int) and label in part_ids and values <= part_ids[label]
        for path in labels
        for label, values in zip(labels[path], read_part_values(path, _PROBED_ROW_COUNT), strict=False)
    )
