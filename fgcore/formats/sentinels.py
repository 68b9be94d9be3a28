"""No-data sentinels, which rasters and loggers write for a missing coordinate."""

import numpy as np

_NINES = (999, 999.25, 999.9, 999.99, 9999, 9999.9, 9999.99, 9999.999, 99999, 99999.9, 999999, 9999999)
_INTEGER_LIMITS = (2**15 - 1, 2**15, 2**16 - 1, 2**31 - 1, 2**31)
_SENTINEL_MAGNITUDES = np.union1d(_NINES + _INTEGER_LIMITS, np.array(_NINES + _INTEGER_LIMITS, np.float32))
# The limits of float32 and float64, and the fill values of netCDF and Surfer, have various spellings.
_MIN_FILL_MAGNITUDE, _MAX_FILL_MAGNITUDE, _MIN_FLOAT64_FILL_MAGNITUDE = 0.999e30, 3.5e38, 1.7e308
_MIN_GAP_TO_EXTENT_RATIO = 2
_FLAT_EXTENT_FACTOR = 10


def _is_sentinel(values: np.ndarray) -> np.ndarray:
    magnitudes = np.abs(values)
    is_fill_value = (magnitudes >= _MIN_FILL_MAGNITUDE) & (magnitudes <= _MAX_FILL_MAGNITUDE)
    is_fill_value |= magnitudes >= _MIN_FLOAT64_FILL_MAGNITUDE
    nearest = _SENTINEL_MAGNITUDES.take(_SENTINEL_MAGNITUDES.searchsorted(magnitudes), mode="clip")
    return is_fill_value | (magnitudes == nearest)


def find_sentinel_rows(points: np.ndarray, bounds: np.ndarray) -> np.ndarray | None:
    """Return an (N,) mask of the finite (N, 3) `points` that have a no-data value, or None if none has.

    A value such as -9999 is a coordinate unless a wide gap separates it from all other values of its axis.
    `bounds` is the (2, 3) minimum and maximum of `points`.
    """
    mask = np.zeros(len(points), bool)
    for axis in np.flatnonzero(_is_sentinel(bounds).any(axis=0)):
        values = points[:, axis]
        is_candidate = _is_sentinel(values)
        if is_candidate.all():
            continue
        low, high = float(values[~is_candidate].min()), float(values[~is_candidate].max())
        # Two parallel faces of a box have a gap too, so a flat remainder is compared with the other axes.
        extent = high - low or _FLAT_EXTENT_FACTOR * float(np.ptp(points[~is_candidate], axis=0).max())
        margin = _MIN_GAP_TO_EXTENT_RATIO * extent
        mask |= is_candidate & ((values < low - margin) | (values > high + margin))
    return mask if mask.any() else None
