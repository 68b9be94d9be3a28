"""Selecting the columns of a text table from its first lines."""

import re
from dataclasses import dataclass

import numpy as np

from fgcore.errors import AmbiguousColumnsError, InputError
from fgcore.formats.fields import (
    AUXILIARY_NAME,
    COLOR,
    POSITION,
    ColumnRoles,
    find_roles,
    index_roles,
    normalize_column_name,
    require_position,
)
from fgcore.formats.limits import MAX_COLUMNS
from fgcore.formats.table.column_inference import count_leading_columns
from fgcore.formats.table.dialect import Dialect, detect_dialect, split_line
from fgcore.formats.table.header import Preamble, parse_preamble
from fgcore.formats.text.number_parsing import is_nonempty_number, parse_number
from fgcore.formats.units import compute_axis_scales, make_geographic_error

_PROBE_ROWS = 1000
_POINT_KEYWORDS = {"p", "v"}


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    preamble: Preamble
    named_columns: dict[str, int]  # the column index of each role that a name determines
    unnamed_columns: list[int]  # columns whose roles are inferred from values; empty if the position is named

    def compute_axis_scales(self, index_by_role: dict[str, int]) -> list[float]:
        """Return the factors that give x, y and z one unit, from the column names or a units row."""
        if not self.preamble.names and self.dialect.separator == " ":
            return [1.0] * 3  # any title with the right number of words would pass for names
        # In other rows, a unit is bracketed or is the only token of its cell.
        unit_rows = [
            [re.sub(r"^[^(\[]*\s[^(\[]*", "", cell) for cell in row] for row in self.preamble.other_rows
        ]
        rows = [self.preamble.names or [], *unit_rows]
        indices = [index_by_role[axis] for axis in POSITION]
        return compute_axis_scales([" ".join(row[i] for row in rows if i < len(row)) for i in indices])


def detect_layout(text: bytes, roles: ColumnRoles | None) -> Layout:
    """Detect the layout from the start of a table. `roles` overrides the header and the inference."""
    lines = text.splitlines()
    dialect = detect_dialect(lines)
    preamble = parse_preamble(lines, dialect)
    data_lines = lines[preamble.line_count :][:_PROBE_ROWS]
    if roles:
        return Layout(dialect, preamble, index_roles(roles, dialect.width), [])
    if dialect.separator == "," and _has_unquoted_decimal_commas(dialect.sample_rows, preamble.names):
        raise InputError(
            "commas separate both columns and decimals; save it with semicolons or decimal points"
        )
    if preamble.is_first_row_ambiguous:
        raise AmbiguousColumnsError(
            "the first row, 0,1,2, could be a point or pandas' default column names; "
            "if it is a header, replace it with x,y,z",
            ("x,y,z",),
        )
    unnamed: list[int] = []
    if preamble.names:
        if len(preamble.names) == dialect.width - 1 and preamble.names[0] and _has_index(data_lines, dialect):
            preamble.names.insert(0, "")
        try:
            named = dict(require_position(preamble.names))
        except InputError as error:
            raise AmbiguousColumnsError(str(error), ("x,y,z",)) from None
    else:
        _check_is_point_table(lines, preamble, dialect)
        _check_row_keywords(data_lines, dialect)
        named, unnamed = _select_unnamed_position(preamble, dialect)
    named = {
        role: i for role, i in named.items() if role in (*POSITION, "label") or i in dialect.numeric_columns
    }
    return Layout(dialect, preamble, named, unnamed)


def _select_unnamed_position(preamble: Preamble, dialect: Dialect) -> tuple[dict[str, int], list[int]]:
    """Return the named and the unnamed columns of a table whose header does not name x, y and z."""
    if preamble.numeric_names:
        unnamed = [i for i in dialect.numeric_columns if preamble.numeric_names[i].isdecimal()]
        if len(unnamed) < 3:
            raise AmbiguousColumnsError("columns 0, 1 and 2 are not all numeric")
        return _find_attribute_roles(preamble.numeric_names), unnamed
    # With spaces as separators, any title with the right number of words would pass for names.
    if dialect.separator != " " and (
        named := _match_unknown_names(preamble.other_rows, dialect.numeric_columns)
    ):
        return named, []
    return {}, dialect.numeric_columns


def _check_is_point_table(lines: list[bytes], preamble: Preamble, dialect: Dialect) -> None:
    """Reject other numeric tables, whose first three columns would be read as x, y and z."""
    if lines[0].lower().lstrip().startswith(b"ncols"):
        raise InputError("the file is an ESRI height raster; export it as XYZ points")
    if (column_count := len(dialect.numeric_columns)) > min(MAX_COLUMNS, max(len(lines), 12)):
        raise InputError(f"the table has {column_count:,} unnamed columns; expected one row per point")
    for names in ({normalize_column_name(name) for name in fields} for fields in preamble.other_rows):
        if names & {"lat", "latitude"} and names & {"lon", "long", "lng", "longitude"}:
            raise make_geographic_error("the columns are named latitude and longitude")


def _check_row_keywords(data_lines: list[bytes], dialect: Dialect) -> None:
    """Reject files whose rows are statements of several kinds, such as "p x y z" and "c r g b"."""
    if dialect.numeric_columns[0] == 0:
        return
    rows = (split_line(line.decode(errors="replace"), dialect.separator) for line in data_lines)
    keywords = {row[0] for row in rows if len(row) >= 3}
    if (
        len(keywords) > 1
        and keywords & _POINT_KEYWORDS
        and all(re.fullmatch("[a-z]{1,2}", k) for k in keywords)
    ):
        raise AmbiguousColumnsError(
            f"rows start with different keywords ({', '.join(sorted(keywords))}), so some may not be points; "
            "remove those rows unless the keywords are labels",
            ("label,x,y,z",),
        )


def _find_attribute_roles(names: list[str]) -> dict[str, int]:
    """Return the roles other than the position. A lone "b", as in "a,b,c", is not a color."""
    roles = find_roles(tuple(names))
    excluded_roles = POSITION if set(COLOR) <= set(roles) else POSITION + COLOR
    return {role: i for role, i in roles.items() if role not in excluded_roles}


def _match_unknown_names(header_rows: list[list[str]], numeric_columns: list[int]) -> dict[str, int]:
    """Assign x, y and z to the first numeric columns whose names have no other meaning."""
    for names in header_rows:
        if not all(names[1:]) or any(map(is_nonempty_number, names)):
            continue
        roles = _find_attribute_roles(names)
        unassigned = [i for i in numeric_columns if i not in roles.values() and not _is_auxiliary(names[i])]
        if len(unassigned) >= 3 and (unassigned != numeric_columns or "label" in roles):
            return dict(zip(POSITION, unassigned, strict=False)) | roles
    return {}


def _is_auxiliary(name: str) -> bool:
    normalized_name = normalize_column_name(name)  # also empty for a name in a non-Latin script
    return bool(AUXILIARY_NAME.fullmatch(normalized_name)) if normalized_name else name in ("", "#")


def _has_unquoted_decimal_commas(rows: list[list[str]], names: list[str] | None) -> bool:
    """Return whether `rows` are like 1,25,-0,5,3,075: three numbers with decimal commas in six fields."""
    pairs = re.compile(r"(-?(0|[1-9]\d*),\d+,){3}")
    if not all(pairs.match(",".join(row) + ",") for row in rows):
        return False
    if names:
        return len(names) + 3 <= len(rows[0])
    return any(re.match(r"0\d", field) for row in rows for field in row[1:6:2])


def _has_index(data_lines: list[bytes], dialect: Dialect) -> bool:
    """Return whether the one unnamed column is the first, as R and pandas write row names."""
    if dialect.numeric_columns[0] > 0:
        return True
    rows = [split_line(line.decode(errors="replace"), dialect.separator) for line in data_lines]
    rows = [row for row in rows if len(row) == dialect.width]
    values = [[parse_number(row[i], dialect.decimal) for row in rows] for i in dialect.numeric_columns]
    return count_leading_columns(list(np.array(values, np.float64))) == 1
