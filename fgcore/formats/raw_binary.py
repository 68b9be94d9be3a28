"""`.bin` files of little-endian float32 records, as KITTI, nuScenes and ScanObjectNN store them."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from fgcore.errors import AmbiguousColumnsError, InputError
from fgcore.formats.fields import ColumnRoles, format_columns, index_roles, parse_columns
from fgcore.formats.limits import MAX_COLUMNS, check_count
from fgcore.formats.shape_builder import build_shape_from_columns
from fgcore.shape import Shape

_KITTI = "x,y,z,_"  # reflectance
_NUSCENES = "x,y,z,_,_"  # intensity and ring index
_SCANOBJECTNN = "x,y,z,nx,ny,nz,red,green,blue,_,label"  # instance and semantic label; a count precedes them
_CANDIDATES = (_KITTI, _NUSCENES, "x,y,z", "x,y,z,red,green,blue", "x,y,z,nx,ny,nz")

_VALUE_BYTES = 4
_SAMPLE_VALUES = 60_000  # a multiple of every candidate's width
_PREVIEW_VALUES = 24
_MAX_RING_INDEX = 255
_MIN_RECORDS_FOR_PERIOD_TEST = 100
_PLAUSIBLE_MAGNITUDES = (1e-20, 1e12)


def read_shape(path: Path, roles: ColumnRoles | None) -> Shape:
    """Read records with the fields `roles`, or infer the layout if exactly one known layout fits."""
    value_count, remainder = divmod(path.stat().st_size, _VALUE_BYTES)
    check_count(value_count // MAX_COLUMNS, "points")
    sample = np.fromfile(path, "<f4", _SAMPLE_VALUES)
    if sample[:1].tobytes().startswith(b"CCB"):
        raise InputError("CloudCompare's BIN format is not supported; export PLY or LAS")
    if remainder:
        raise InputError(
            f"the file is truncated or not float32 data: its size is not a multiple of {_VALUE_BYTES}"
        )
    roles = roles or parse_columns(_infer_layout(sample, value_count))
    width = len(roles)
    has_count = sample[0] == (value_count - 1) / width and (value_count - 1) % width == 0
    if not has_count and value_count % width:
        raise InputError(f"{value_count:,} float32 values do not divide into records of {width} columns")
    check_count(value_count // width, "points")
    records = np.fromfile(path, "<f4", offset=_VALUE_BYTES * int(has_count)).reshape(-1, width)
    index_by_role = index_roles(roles, width)
    shape = build_shape_from_columns({role: records[:, index] for role, index in index_by_role.items()})
    return replace(shape, columns=format_columns(index_by_role, width))


def _infer_layout(sample: np.ndarray, value_count: int) -> str:
    """Return the layout of a file with `value_count` values, the first of which are `sample`."""
    magnitudes = np.abs(sample[np.isfinite(sample) & (sample != 0)])
    is_plausible = (magnitudes > _PLAUSIBLE_MAGNITUDES[0]) & (magnitudes < _PLAUSIBLE_MAGNITUDES[1])
    if is_plausible.sum() < 0.95 * len(magnitudes):
        raise InputError("the file does not contain little-endian float32 coordinates")
    if float(sample[0]) * len(parse_columns(_SCANOBJECTNN)) == value_count - 1:
        return _SCANOBJECTNN
    candidates = tuple(layout for layout in _CANDIDATES if value_count % len(parse_columns(layout)) == 0)
    tests = {_KITTI: _is_kitti, _NUSCENES: _is_nuscenes}
    matches = [layout for layout, test in tests.items() if layout in candidates and test(sample)]
    if len(matches) == 1:
        return matches[0]
    raise AmbiguousColumnsError(
        f"its {value_count:,} float32 values are not recognizable as KITTI, nuScenes or ScanObjectNN records",
        candidates,
        " ".join(f"{value:.6g}" for value in sample[:_PREVIEW_VALUES]),
    )


def _reshape_finite(sample: np.ndarray, width: int) -> np.ndarray:
    records = sample.reshape(-1, width)
    return records[np.isfinite(records).all(axis=1)]


def _is_kitti(sample: np.ndarray) -> bool:
    """Test whether every fourth value has a property of intensities that the other values lack.

    With any other record width, those values include coordinates.
    """
    records = _reshape_finite(sample, 4)
    if len(records) == 0 or records[:, 3].min() < 0 or _has_longer_period(records):
        return False
    properties = (records >= 0, (records >= 0) & (records <= 1), records == np.floor(records))
    return any(holds[:, 3].all() and holds[:, :3].mean() < 0.9 for holds in properties)


def _is_nuscenes(sample: np.ndarray) -> bool:
    records = _reshape_finite(sample, 5)
    if len(records) == 0 or records[:, 3:].min() < 0 or records[:, 4].max() > _MAX_RING_INDEX:
        return False
    is_integer = records == np.floor(records)
    return bool(is_integer[:, 4].all() and not is_integer[:, :3].all())


def _has_longer_period(records: np.ndarray) -> bool:
    """Test whether x, y or z has a different range in every second or third record.

    Records of 6, 8 or 12 values show this when they are split into groups of four.
    """
    if len(records) < _MIN_RECORDS_FOR_PERIOD_TEST:
        return False
    for period in (2, 3):
        ranges = [np.quantile(records[phase::period, :3], [0.02, 0.98], axis=0) for phase in range(period)]
        low, high = np.array(ranges).transpose(1, 0, 2)
        intersection, union = high.min(axis=0) - low.max(axis=0), high.max(axis=0) - low.min(axis=0)
        if (intersection < 0.5 * union).sum() >= 2:
            return True
    return False
