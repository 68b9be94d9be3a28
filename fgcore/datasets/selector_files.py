"""Files that select one of several data sets in a directory: a class list, or an HDF5 shard."""

from pathlib import Path

from fgcore.datasets.dataset import Dataset
from fgcore.datasets.hdf5_shards import group_variants, is_shard
from fgcore.datasets.listing import HDF5_SUFFIXES, list_visible_entries
from fgcore.datasets.modelnet import RESAMPLED_CLASS_LISTS


def is_selector_file(path: Path) -> bool:
    """Return whether the file `path` stands for a data set rather than for one shape."""
    return path.name in RESAMPLED_CLASS_LISTS or (path.suffix.lower() in HDF5_SUFFIXES and is_shard(path))


def find_dataset_path(dataset: Dataset) -> Path:
    """Return the path from which `open_dataset` lists the samples of `dataset` again."""
    class_list = dataset.root / f"{dataset.kind}_shape_names.txt"
    if class_list.name in RESAMPLED_CLASS_LISTS[1:] and class_list.is_file():  # the root opens the first
        return class_list
    return find_variant_path(dataset.root, dataset.samples[0].path)


def find_variant_path(root: Path, sample_path: Path) -> Path:
    """Return `sample_path` if it is a shard of one of several variants in `root`, else `root`."""
    if sample_path.parent != root or sample_path.suffix.lower() not in HDF5_SUFFIXES:
        return root
    if not is_shard(sample_path):
        return root
    paths = [
        Path(entry) for entry in list_visible_entries(root) if entry.name.lower().endswith(HDF5_SUFFIXES)
    ]
    return sample_path if len(group_variants(root, paths)) > 1 else root
