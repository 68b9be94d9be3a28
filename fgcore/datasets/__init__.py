"""Directories of shapes, with their classes, splits and part labels."""

from pathlib import Path

from fgcore.datasets.bundled import bundled_samples, get_default_sample
from fgcore.datasets.dataset import Dataset, Sample

__all__ = ["Dataset", "Sample", "bundled_samples", "get_default_sample", "open_dataset"]


def open_dataset(path: str | Path) -> Dataset:
    """List the samples of a directory; `Dataset.load` reads them. An unknown layout raises InputError.

    Where a directory holds several data sets, `path` may be the class list or an HDF5 shard of one of them.
    """
    from fgcore.datasets.layouts import open_any_layout  # the viewer imports this package at start-up

    return open_any_layout(path)
