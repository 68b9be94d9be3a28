"""Mapping column names to roles: x, y, z, nx, ny, nz, red, green, blue, rgb and label."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from fgcore.errors import InputError

type ColumnRoles = tuple[str | None, ...]  # the role of each column in order; None skips a column

POSITION = ("x", "y", "z")
NORMAL = ("nx", "ny", "nz")
COLOR = ("red", "green", "blue")
SPLAT_COLOR = ("fdc0", "fdc1", "fdc2")
# In order of preference, for files that have several.
LABEL_NAMES = (
    *("part", "parts", "partid", "partlabel", "partlabels", "label", "labels", "seg", "segment", "pid"),
    *("semantic", "semanticlabel", "class", "classid", "classification"),
    *("partname", "labelname", "classname"),
)
# Normalized names of columns that have no role, including the empty name.
AUXILIARY_NAME = re.compile(
    r"(point|pt|vertex|node|row|laser)?(id|index|idx|no|nr|num|number)?|unnamed0|punkt(nr|nummer)?"
    r"|col(umn)?|frame|(gps)?time(stamp)?|intensity|reflectance|ring"
)


def _list_axis_names(axis: str, axis_index: int, *synonyms: str) -> tuple[str, ...]:
    affixes = ("pos", "position", "point", "coord", "coordinate")
    return (
        axis,
        *(affix + axis for affix in affixes),
        *(axis + affix for affix in affixes),
        f"points{axis_index}",
        *synonyms,
    )


_NAMES_BY_ROLE = {
    "x": _list_axis_names("x", 0, "easting", "east", "e", "px", "xm", "xmm"),
    "y": _list_axis_names("y", 1, "northing", "north", "n", "py", "ym", "ymm"),
    "z": _list_axis_names("z", 2, "elevation", "elev", "height", "altitude", "alt", "h", "pz", "zm", "zmm"),
    **{f"n{a}": (f"n{a}", f"normal{a}", f"normals{i}", f"{a}normal") for i, a in enumerate("xyz")},
    **{
        c: (c, c[0], f"diffuse{c}", f"{c[0]}f", f"color{c[0]}", f"colour{c[0]}", f"rgb{i}", f"rgba{i}")
        for i, c in enumerate(COLOR)
    },
    **{name: (name,) for name in SPLAT_COLOR},
    "rgb": ("rgb", "rgba"),
    "label": LABEL_NAMES,
}
_ROLE_BY_NAME = {name: role for role, names in _NAMES_BY_ROLE.items() for name in names}
# A unit that follows a name, as in "x_ft", "Elevation mm" or "easting/m".
_UNIT_SUFFIX = re.compile(r"(?<=[a-z])[\s_/](in )?([mckuµn]?m|met(er|re)s?|ft|feet|in(ch(es)?)?)\s*$")
# Text around the axis letter in a position name, as in "Location X", "xft" or "Points_m_XYZ:0".
_POSITION_QUALIFIER = re.compile(
    r"(pos(ition)?|loc(ation|al)?|points?|pts?|coord(inate)?s?|koord(inate)?|vert(ex)?|cent(er|re|roid)"
    r"|world|global|utm|xyz|in(ch(es)?)?|[mcdkun]?m|met(er|re)s?|ft|feet|val(ue)?|axis){1,4}"
)


def normalize_column_name(name: str) -> str:
    """Remove case, punctuation, the unit and CloudCompare's prefix: "//X (m)" becomes "x"."""
    name = _UNIT_SUFFIX.sub("", name.lower())
    return re.sub(r"\(.*\)|\[.*\]|[^a-z0-9]", "", name).removeprefix("scalar")


@lru_cache(maxsize=64)
def find_roles(names: tuple[str, ...]) -> Mapping[str, int]:
    """Return the column index of each role that `names` contain."""
    normalized_names = [normalize_column_name(name) for name in names]
    roles = {}
    for role, synonyms in _NAMES_BY_ROLE.items():
        if match := next((synonym for synonym in synonyms if synonym in normalized_names), None):
            roles[role] = normalized_names.index(match)
    if not set(POSITION) <= set(roles):
        roles.update(_find_qualified_position(normalized_names))
    return roles


def _find_qualified_position(names: list[str]) -> dict[str, int]:
    """Find the first three names that differ only in their axis and otherwise match _POSITION_QUALIFIER."""
    for axes in ("xyz", "012"):
        for name in names:
            for prefix, _, suffix in (name.partition(axes[0]), name.rpartition(axes[0])):
                triple = [prefix + axis + suffix for axis in axes]
                if set(triple) <= set(names) and _POSITION_QUALIFIER.fullmatch(prefix + suffix):
                    return dict(zip(POSITION, map(names.index, triple), strict=True))
    return {}


def require_position(names: Sequence[str]) -> Mapping[str, int]:
    """Return `find_roles(names)`, or raise InputError unless x, y and z each occur exactly once."""
    roles = find_roles(tuple(names))
    if missing := [axis for axis in POSITION if axis not in roles]:
        listing = ", ".join(repr(name[:20]) for name in names[:12]) or "none"
        raise InputError(f"there is no column named {' or '.join(missing)} (columns: {listing})")
    normalized_names = [normalize_column_name(name) for name in names]
    for name in (normalized_names[roles[axis]] for axis in POSITION):
        if normalized_names.count(name) > 1:
            raise InputError(f"more than one column is named {name}")
    return roles


def parse_columns(columns: str) -> ColumnRoles:
    """Parse a layout such as "_,x,y,z,label", or raise InputError."""
    roles = []
    for name in re.split(r"\s*,\s*|\s+", columns.strip()):
        normalized_name = normalize_column_name(name)
        if normalized_name not in _ROLE_BY_NAME and not AUXILIARY_NAME.fullmatch(normalized_name):
            raise InputError(
                f"columns {columns!r}: unknown name {name!r}; "
                "expected x, y, z, nx, ny, nz, r, g, b, rgb, label, or _ to skip a column"
            )
        role = _ROLE_BY_NAME.get(normalized_name)
        if role and role in roles:
            raise InputError(f"columns {columns!r}: {role} occurs more than once")
        roles.append(role)
    for triple in (POSITION, NORMAL, COLOR):
        missing = [role for role in triple if role not in roles]
        if missing and (triple is POSITION or len(missing) < len(triple)):
            raise InputError(f"columns {columns!r}: missing {', '.join(missing)}")
    return tuple(roles)


def index_roles(roles: ColumnRoles, column_count: int) -> dict[str, int]:
    """Return the column index of each role, or raise InputError if the data has too few columns."""
    if len(roles) > column_count:
        raise InputError(f"--columns names {len(roles)} columns, but the data has {column_count}")
    return {role: index for index, role in enumerate(roles) if role}


def format_columns(index_by_role: Mapping[str, int], column_count: int = 0) -> str:
    """Return the layout in the syntax of `parse_columns`, padded to `column_count` columns."""
    role_by_index = {index: role for role, index in index_by_role.items()}
    indices = range(max(column_count, max(role_by_index) + 1))
    return ",".join(role_by_index.get(index, "_") for index in indices)
