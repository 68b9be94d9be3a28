"""The axis units of a LAS file, from its WKT or GeoTIFF coordinate reference system."""

import re

import laspy
import numpy as np

from fgcore.formats.units import make_geographic_error

_MODEL_TYPE_KEY, _HORIZONTAL_UNIT_KEY, _VERTICAL_UNIT_KEY = 1024, 3076, 4099
_GEOGRAPHIC_MODEL = 2
_METERS_BY_EPSG_UNIT = {9001: 1.0, 9002: 0.3048, 9003: 1200 / 3937}
_WKT_UNIT = re.compile(r'UNIT\s*\[\s*"[^"]*"\s*,\s*(\d*\.?\d+(?:[eE][+-]?\d+)?)')
_UNIT_TOLERANCE = 1e-3  # the international and the US survey foot need no conversion


def compute_vertical_scale(header: laspy.LasHeader) -> float:
    """Return the factor that converts z to the unit of x and y. Raise InputError if those are degrees."""
    is_geographic, horizontal_unit, vertical_unit = _parse_wkt(header) or _parse_geo_keys(header)
    # Reprojected files may still have their old coordinate system, which their bounds contradict.
    if is_geographic and np.abs([header.mins[:2], header.maxs[:2]]).max() <= 360:
        raise make_geographic_error("the coordinate reference system is geographic")
    if is_geographic or not horizontal_unit or not vertical_unit:
        return 1.0
    scale = vertical_unit / horizontal_unit
    return scale if abs(scale - 1) > _UNIT_TOLERANCE else 1.0


def _parse_wkt(header: laspy.LasHeader) -> tuple[bool, float | None, float | None] | None:
    """Return whether the system is geographic, and the horizontal and vertical unit in meters."""
    records = header.vlrs.get("WktCoordinateSystemVlr")
    if not records or "[" not in records[0].string:
        return None
    horizontal, *vertical = re.split(r"\bVERT_?CR?S\s*\[", records[0].string, maxsplit=1)
    is_projected = re.search(r"\bPROJCR?S\b", horizontal) is not None
    is_geographic = not is_projected and re.search(r"\bGEOGCR?S\b|ellipsoidal", horizontal) is not None
    horizontal_units, vertical_units = _WKT_UNIT.findall(horizontal), _WKT_UNIT.findall("".join(vertical))
    if not (is_projected and horizontal_units and vertical_units):
        return is_geographic, None, None
    return False, float(horizontal_units[-1]), float(vertical_units[0])


def _parse_geo_keys(header: laspy.LasHeader) -> tuple[bool, float | None, float | None]:
    records = header.vlrs.get("GeoKeyDirectoryVlr")
    values = {key.id: key.value_offset for record in records for key in record.geo_keys}
    return (
        values.get(_MODEL_TYPE_KEY) == _GEOGRAPHIC_MODEL,
        _METERS_BY_EPSG_UNIT.get(values.get(_HORIZONTAL_UNIT_KEY, 0)),
        _METERS_BY_EPSG_UNIT.get(values.get(_VERTICAL_UNIT_KEY, 0)),
    )
