"""Recognizing ModelNet by its classes, and its `normal_resampled` layout of text files with name lists."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from fgcore.datasets.dataset import SPLITS, Dataset, Sample
from fgcore.datasets.known import MODELNET_KINDS, MODELNET_TERMS
from fgcore.datasets.listing import get_stem, list_shape_files, read_lines
from fgcore.datasets.up_axis import measure_up_direction
from fgcore.names import normalize_name

RESAMPLED_CLASS_LISTS = ("modelnet40_shape_names.txt", "modelnet10_shape_names.txt")


def open_resampled(class_list: Path) -> Dataset:
    """Open the classes that the file `class_list` names, with the splits listed beside it."""
    root, prefix = class_list.parent, class_list.name.partition("_")[0]
    classes = set(map(normalize_name, read_lines(class_list)))
    lists = {split: root / f"{prefix}_{split}.txt" for split in SPLITS}
    splits = {name: split for split, path in lists.items() if path.is_file() for name in read_lines(path)}
    samples = [
        Sample(stem, root.joinpath(*subdirectory, name), truth, splits.get(stem, ""))
        for subdirectory, names in list_shape_files(root).items()
        if len(subdirectory) == 1 and (truth := normalize_name(subdirectory[0])) in classes
        for name, stem in zip(names, map(get_stem, names), strict=True)
    ]
    return identify_modelnet(Dataset(root, tuple(samples)), classes)


def identify_modelnet(dataset: Dataset, classes: Iterable[str]) -> Dataset:
    """Set kind, terms and the measured up direction if `classes` are those of ModelNet10 or ModelNet40."""
    if (kind := MODELNET_KINDS.get(frozenset(classes))) is None:
        return dataset
    return replace(dataset, kind=kind, up=measure_up_direction(dataset), terms=MODELNET_TERMS)
