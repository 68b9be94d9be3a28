"""Detecting the layout of a data set."""

from dataclasses import replace
from pathlib import Path

from fgcore.datasets.dataset import Dataset
from fgcore.datasets.described import DescribedDataset
from fgcore.datasets.description import DESCRIPTION_FILE, Description, read_description
from fgcore.datasets.directories import find_wrapper_directory, open_directories, strip_top_directory
from fgcore.datasets.hdf5 import open_hdf5, open_shard_variant
from fgcore.datasets.known import SHAPENET_SYNSETS
from fgcore.datasets.listing import (
    HDF5_SUFFIXES,
    is_shape_file,
    list_shape_files,
    list_visible_entries,
    remove_list_files,
)
from fgcore.datasets.modelnet import RESAMPLED_CLASS_LISTS, open_resampled
from fgcore.datasets.pointcept import open_pointcept
from fgcore.datasets.shapenetcore import open_shapenetcore
from fgcore.datasets.shapenetpart import CATEGORY_FILE, open_shapenetpart
from fgcore.datasets.unsupported import check_file_per_sample, check_list_directories, check_published_layout
from fgcore.errors import InputError


def open_any_layout(path: str | Path) -> Dataset:
    """Detect the layout at `path` and list its samples, as `open_dataset` documents."""
    root = Path(path).expanduser().resolve()
    try:
        if root.name in RESAMPLED_CLASS_LISTS:
            dataset = open_resampled(root)
        elif root.is_dir():
            dataset = _open_by_marker_file(root) or _open_by_listing(root)
        elif root.is_file() and root.suffix.lower() in HDF5_SUFFIXES:
            dataset = open_shard_variant(root)
        else:
            raise InputError(f"{path}: {'not a directory' if root.exists() else 'no such directory'}")
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from None
    if not dataset.samples:
        raise InputError(f"{path}: holds no mesh or point cloud files")
    if isinstance(dataset, DescribedDataset):
        dataset.check_description()
    return dataset


def _open_by_marker_file(root: Path, max_depth: int = 2) -> Dataset | None:
    """Open a layout that a list file identifies, in `root` or in its only subdirectory."""
    if (root / CATEGORY_FILE).is_file() and (dataset := open_shapenetpart(root)).samples:
        return dataset
    for name in RESAMPLED_CLASS_LISTS:
        if (root / name).is_file() and (dataset := open_resampled(root / name)).samples:
            return dataset
    entries = [entry for entry in list_visible_entries(root) if entry.is_dir() or is_shape_file(entry.name)]
    if max_depth and len(entries) == 1 and entries[0].is_dir():
        return _open_by_marker_file(Path(entries[0]), max_depth - 1)
    return None


def _open_by_listing(root: Path) -> Dataset:
    listing = list_shape_files(root)
    check_published_layout(root, listing)
    if dataset := open_hdf5(root, listing):
        return dataset
    while not (root / DESCRIPTION_FILE).is_file() and (wrapper := find_wrapper_directory(listing)):
        if wrapper in SHAPENET_SYNSETS:
            break
        root, listing = root / wrapper, strip_top_directory(listing)
    description = read_description(root)
    for open_layout in (open_shapenetcore, open_pointcept):
        if dataset := open_layout(root, listing, description or Description()):
            return dataset
    shape_listing = remove_list_files(root, listing)
    if description is None:
        check_file_per_sample(root, listing)
        check_list_directories(root, listing, shape_listing)
    dataset = open_directories(root, shape_listing, description)
    # A text file without coordinates may be a damaged sample, unless it lies beside the class directories.
    removed_paths = tuple(
        root.joinpath(*subdirectory, name)
        for subdirectory, names in listing.items()
        if subdirectory or () in shape_listing
        for name in sorted(set(names).difference(shape_listing.get(subdirectory, ())))
    )
    return replace(dataset, skipped=dataset.skipped + removed_paths)
