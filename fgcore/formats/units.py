"""Coordinates whose axes have different units: mixed lengths are converted, and degrees are rejected."""

import re
from collections.abc import Sequence

import numpy as np

from fgcore.errors import InputError
from fgcore.shape import Shape, compute_bounds

_METERS_BY_UNIT = {
    r"nm": 1e-9,
    r"[uµμ]m|microns?": 1e-6,
    r"mm|millimet(er|re)s?": 1e-3,
    r"cm|centimet(er|re)s?": 1e-2,
    r"dm": 0.1,
    r"m|met(er|re)s?": 1.0,
    r"km|kilomet(er|re)s?": 1e3,
    r"in|inch(es)?": 0.0254,
    r"(us)?(ft|foot|feet)(us)?": 0.3048,
}
_ANGLE_UNIT = re.compile(r"°|deg(rees?)?|rad(ians?)?")

_MAX_DEGREE_EXTENT = 5
# One degree is 111 km, so even flat terrain exceeds this. A pole or a cable in meters does not.
_MIN_HEIGHT_TO_WIDTH_RATIO = 300
_MIN_OFFSET_TO_WIDTH_RATIO = 3  # a thin object that is modeled along the z axis is near the origin
_MIN_POINTS_FOR_DETECTION = 4


def make_geographic_error(evidence: str) -> InputError:
    """Return the error for longitude and latitude. `evidence` says how they were detected."""
    return InputError(
        f"x and y are angles in degrees, not lengths ({evidence}); "
        "reproject the points to a coordinate system such as UTM"
    )


def check_not_geographic(shape: Shape) -> None:
    """Raise InputError if the bounds are those of longitude and latitude with a height in meters or feet."""
    if len(shape.points) < _MIN_POINTS_FOR_DETECTION:
        return
    first, last = shape.points[0], shape.points[-1]
    if np.abs(first[:2] - last[:2]).max() > _MAX_DEGREE_EXTENT:
        return
    bounds = compute_bounds(shape.points)
    extents, offsets = np.ptp(bounds, axis=0), np.abs(bounds[:, :2]).max(axis=0)
    width = extents[:2].max()
    is_in_range = offsets.min() <= 90 and offsets.max() <= 360 and 0 < width <= _MAX_DEGREE_EXTENT
    is_elongated = extents[2] > _MIN_HEIGHT_TO_WIDTH_RATIO * width
    if is_in_range and is_elongated and offsets.max() > max(1, _MIN_OFFSET_TO_WIDTH_RATIO * width):
        raise make_geographic_error(
            f"they span {width:.3g} near {first[0]:.5g}, {first[1]:.5g}, while z spans {extents[2]:.3g}"
        )


def compute_axis_scales(names: Sequence[str]) -> list[float]:
    """Return the factors that convert the axes named `names`, such as "z (mm)", to the first stated unit.

    An axis without a unit has the factor 1.
    """
    unit_lengths = [_parse_unit(name) for name in names]
    reference = next(filter(None, unit_lengths), 1.0)
    return [length / reference if length else 1.0 for length in unit_lengths]


def _parse_unit(name: str) -> float | None:
    """Return the length in meters of the unit in a column name, or None if it has no unit."""
    for token in reversed(re.findall(r"[a-zµμ]+|°", name.lower())):
        token = re.sub(r"^[xyz]", "", token)
        if _ANGLE_UNIT.fullmatch(token):
            raise make_geographic_error(f"column {name[:40]!r}")
        for pattern, meters in _METERS_BY_UNIT.items():
            if re.fullmatch(pattern, token):
                return meters
    return None
