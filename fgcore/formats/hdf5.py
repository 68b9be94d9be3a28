"""HDF5 files that contain one shape. Shards of many shapes are read by `fgcore.datasets`."""

from collections import Counter
from functools import partial
from pathlib import Path, PurePosixPath

import h5py
import numpy as np

from fgcore.errors import InputError
from fgcore.formats.arrays import POINT_KEYS, LazyArray, build_shape_from_arrays
from fgcore.formats.fields import ColumnRoles, normalize_column_name
from fgcore.shape import Shape


def read_shape(path: Path, roles: ColumnRoles | None) -> Shape:
    """Read the arrays of any group by their base names, as those of an NPZ archive are read."""
    with h5py.File(path, "r", locking=False) as file:
        paths: list[str] = []
        file.visit(paths.append)  # does not traverse links to other files
        datasets = [
            (PurePosixPath(name).name, file[name]) for name in paths if isinstance(file[name], h5py.Dataset)
        ]
        for name, count in Counter(name for name, _ in datasets).items():
            if count > 1 and normalize_column_name(name) in (*POINT_KEYS, "x"):
                raise InputError(f"{count:,} groups have an array named {name!r}; expected one shape")
        arrays = {
            name: LazyArray(dataset.shape or (), dataset.dtype, partial(np.asarray, dataset))
            for name, dataset in datasets
        }
        return build_shape_from_arrays(arrays, roles)
