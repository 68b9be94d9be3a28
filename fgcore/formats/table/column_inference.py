"""Inferring the roles of unnamed columns from their values."""

from collections.abc import Sequence

import numpy as np

from fgcore.errors import AmbiguousColumnsError
from fgcore.formats.fields import COLOR, NORMAL, POSITION

MAX_POSITION_COLUMNS = 5  # x, y and z are among this many leading columns
_MAX_INFERRED_LABEL = 63  # a column with higher values is an intensity
_MIN_ROWS_FOR_DETECTION = 8  # fewer values may be distinct, consecutive or sorted by chance
_MIN_EXPECTED_DUPLICATES = 10  # if this many duplicates are expected and none occurs, the values are ids
_MIN_TIMESTAMP = 1e8  # Unix and GPS seconds exceed it; coordinates in meters do not
_SAMPLE_ROWS = 1000
_SORT_TEST_ROWS = 50
_PREVIEW_ROWS = 8


def infer_roles(columns: Sequence[np.ndarray], may_have_labels: bool = True) -> dict[str, int]:
    """Return the column index of x, y and z, and of the normals, colors and label that the values fit."""
    start = count_leading_columns(columns)
    roles = dict(zip(POSITION, range(start, start + 3), strict=True))
    remaining = list(range(start + 3, len(columns)))
    for offset in range(len(remaining) - 2):
        if _are_normals([columns[i] for i in remaining[offset : offset + 3]]):
            roles.update(zip(NORMAL, remaining[offset:], strict=False))
            del remaining[offset : offset + 3]
            break
    if may_have_labels and len(remaining) not in (0, 3):
        values = columns[remaining[-1]][np.isfinite(columns[remaining[-1]])]
        follows_normals = "nx" in roles and remaining == [len(columns) - 1]
        in_range = (
            len(values) and values.min() >= -1 and (values.max() <= _MAX_INFERRED_LABEL or follows_normals)
        )
        if in_range and (values == np.floor(values)).all():
            roles["label"] = remaining.pop()
    if len(remaining) == 4 and (columns[remaining[3]] == 255).all():  # alpha
        remaining.pop()
    for channels in (remaining[-3:], remaining[:3]):  # scanners write intensity before the colors
        if len(channels) == 3 and _are_colors([columns[i] for i in channels]):
            roles.update(zip(COLOR, channels, strict=True))
            break
    return roles


def count_leading_columns(columns: Sequence[np.ndarray]) -> int:
    """Count the columns before x: a timestamp, a point id, both, or a scan's row and column.

    Raises AmbiguousColumnsError if a column could be x or one of those.
    """
    if len(columns) < 4 or len(sample := _sample_finite_rows(columns)) < 3:
        return 0
    if _starts_with_timestamp(sample):
        is_counter = len(columns) > 4 and (np.diff(columns[1]) == 1).all()
        return 2 if is_counter else 1
    if len(columns) >= 6 and _are_normals(columns[3:6]):
        return 0
    if len(columns) >= 7 and _are_normals(columns[4:7]) and _is_sorted(columns[0]):
        return 1
    is_integer = (sample == np.floor(sample)).all(axis=0)
    if _may_start_with_time(columns, is_integer):
        raise _make_ambiguity_error(columns, "is sorted, so it could be x or a time before x")
    count = _count_id_columns(columns, sample, is_integer) if is_integer[0] and sample[:, 0].min() >= 0 else 0
    if count is None:
        raise _make_ambiguity_error(columns, "has integers that could be x, or an id or class before x")
    if count == 1 and len(columns) > 4:
        if _starts_with_timestamp(sample[:, 1:]):
            return 2
        if _may_start_with_time(columns[1:], is_integer[1:]):
            raise _make_ambiguity_error(columns, "is an id, and the second could be x or a time before x")
    return count


def _starts_with_timestamp(sample: np.ndarray) -> bool:
    return bool(sample[:, 0].min() > max(_MIN_TIMESTAMP, 10 * np.abs(sample[:, 1:4]).max()))


def _make_ambiguity_error(columns: Sequence[np.ndarray], cause: str) -> AmbiguousColumnsError:
    candidates = ["_,x,y,z", "x,y,z"]
    first, last = (_sample_finite_rows([column])[:, 0] for column in (columns[0], columns[-1]))
    if (first == np.floor(first)).all():
        candidates.append("label,x,y,z")
        if len(columns) > 4:
            candidates.append("_,_,x,y,z")
    if (last == np.floor(last)).all():
        candidates.append("x,y,z," + "_," * (len(columns) - 4) + "label")
    rows = zip(*(column[:_PREVIEW_ROWS].tolist() for column in columns), strict=True)
    preview = "\n".join("  ".join(f"{value:.10g}" for value in row) for row in rows)
    return AmbiguousColumnsError(f"the first column {cause}", tuple(candidates), preview)


def _is_sorted(values: np.ndarray) -> bool:
    """Test a sparse random sample, which tolerates the local disorder of a multi-beam scanner's times."""
    rows = np.sort(
        np.random.default_rng(0).choice(len(values), min(len(values), _SORT_TEST_ROWS), replace=False)
    )
    steps = np.diff(_stack_finite_rows([values[rows]])[:, 0])
    return len(steps) + 1 >= _MIN_ROWS_FOR_DETECTION and bool(np.mean(steps >= 0) > 0.95)


def _may_start_with_time(columns: Sequence[np.ndarray], is_integer: np.ndarray) -> bool:
    """Return whether the first column has sorted fractions, and the fourth could be z rather than a label."""
    if is_integer[0] or (is_integer[3] and not is_integer[1:3].all()) or not _is_sorted(columns[0]):
        return False
    if len(columns) == 6 and _are_colors(columns[3:6]):
        return False
    first, second = _stack_finite_rows([column[:_SAMPLE_ROWS] for column in columns[:2]]).T
    is_raster = 2 * len(np.unique(first)) <= len(first) and _has_constant_step(second)
    return not is_raster


def _count_id_columns(
    columns: Sequence[np.ndarray], sample: np.ndarray, is_integer: np.ndarray
) -> int | None:
    """Classify a first column of nonnegative integers. Return None if it is ambiguous."""
    ids = columns[0][np.isfinite(columns[0])]
    is_short, precedes_fractions = len(ids) < _MIN_ROWS_FOR_DETECTION, not is_integer[1:4].any()
    # If further fractional columns followed those three, this would be a height raster with colors.
    if is_integer[1] and len(columns) > 4 and not is_integer[2:5].any() and is_integer[5:].all():
        is_scan = sample[:, 1].min() >= 0 and len(np.unique(sample[:, :2], axis=0)) == len(sample)
        return 2 if is_scan and not is_short else None
    if (np.diff(ids) == 1).all():
        may_end_with_label = is_integer[3] and not is_integer[2]
        return 1 if precedes_fractions or not (is_short or may_end_with_label) else None
    if is_short:
        return None if precedes_fractions else 0
    duplicate_count = _estimate_duplicate_count(ids)
    if duplicate_count is not None and (precedes_fractions or duplicate_count > _MIN_EXPECTED_DUPLICATES):
        return 1
    first, second = _stack_finite_rows([column[:_SAMPLE_ROWS] for column in columns[:2]]).T
    is_restarting_counter = 2 * np.count_nonzero(np.diff(first) == 1) > len(first)  # concatenated tables
    if _has_constant_step(second) or not (is_restarting_counter or precedes_fractions):
        return 0
    return 1 if is_restarting_counter and precedes_fractions else None


def _estimate_duplicate_count(values: np.ndarray) -> float | None:
    """Return the expected number of equal pairs among uniform integers, or None if `values` have one."""
    ordered = np.sort(values)
    if (ordered[1:] == ordered[:-1]).any():
        return None
    return len(ordered) ** 2 / (2 * (float(ordered[-1]) - float(ordered[0]) + 1))


def _has_constant_step(values: np.ndarray) -> bool:
    """Return whether most consecutive differences are equal, as those of a raster's y are."""
    steps = np.diff(values)
    return bool(2 * np.isclose(steps[1:], steps[:-1], rtol=0.02).sum() > len(steps))


def _stack_finite_rows(columns: Sequence[np.ndarray]) -> np.ndarray:
    values = np.column_stack(columns).astype(np.float64)
    return values[np.isfinite(values).all(axis=1)]


def _sample_finite_rows(columns: Sequence[np.ndarray]) -> np.ndarray:
    """Sample at random, because a fixed stride could alias with a raster's width."""
    rows = np.random.default_rng(0).choice(len(columns[0]), min(len(columns[0]), _SAMPLE_ROWS), replace=False)
    return _stack_finite_rows([column[rows] for column in columns])


def _are_normals(columns: Sequence[np.ndarray]) -> bool:
    values = _sample_finite_rows(columns)
    lengths = np.linalg.norm(values, axis=1)
    lengths = lengths[lengths > 0]
    # Interpolated normals are shorter than 1. Negative components distinguish them from colors.
    min_length = 0.7 if (values < 0).any(axis=0).all() else 0.98
    return len(lengths) > 0 and bool(np.mean((lengths > min_length) & (lengths < 1.02)) > 0.9)


def _are_colors(columns: Sequence[np.ndarray]) -> bool:
    values = _sample_finite_rows(columns)
    if len(values) == 0 or values.min() < 0:
        return False
    return bool(values.max() <= 1 or (values.max() <= 65535 and (values == np.floor(values)).all()))
