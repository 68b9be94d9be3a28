"""NumPy's .npy and .npz files. Nothing is unpickled."""

import math
import zipfile
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from fgcore.formats.arrays import LazyArray, build_shape_from_arrays
from fgcore.formats.fields import ColumnRoles
from fgcore.formats.limits import check_file_size
from fgcore.shape import Shape


def read_shape(path: Path, roles: ColumnRoles | None) -> Shape:
    """Read a single array or an archive. `roles` overrides the inferred columns of the point array."""
    with path.open("rb") as file:
        is_archive = file.read(2) == b"PK"
        file.seek(0)
        if not is_archive:
            array = LazyArray(*_read_header(file), partial(_read_array, file, path.stat().st_size))
            return build_shape_from_arrays({"points": array}, roles)
        with zipfile.ZipFile(file) as archive:
            members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
            arrays = {
                member.filename.removesuffix(".npy"): _open_member(archive, member) for member in members
            }
            return build_shape_from_arrays(arrays, roles)


def _open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> LazyArray:
    def read_member() -> np.ndarray:
        with archive.open(member) as file:
            return _read_array(file, member.file_size)

    with archive.open(member) as file:
        return LazyArray(*_read_header(file), read_member)


def _read_header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype]:
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    return shape, dtype


def _read_array(file: IO[bytes], file_size: int) -> np.ndarray:
    file.seek(0)
    shape, dtype = _read_header(file)
    row_count = max(shape, default=1)
    row_bytes = math.prod(shape) // max(row_count, 1) * dtype.itemsize
    check_file_size(row_count, "rows", row_bytes, file_size - file.tell())
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)
