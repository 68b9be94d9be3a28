"""Parsing the lines before a text table's data: titles, a row count, column names and units."""

import re
from dataclasses import dataclass, field
from itertools import chain, pairwise

from fgcore.formats.fields import POSITION, find_roles
from fgcore.formats.table.dialect import COMMENT, SEPARATORS, Dialect, split_line
from fgcore.formats.text.number_parsing import is_nonempty_number, is_number

_MAX_TITLE_LINES = 12
_MIN_ROWS_FOR_DETECTION = 8  # a shorter table may be a typed example, whose first point is often 1, 2, 3


@dataclass
class Preamble:
    line_count: int = 0
    declared_row_count: int | None = None
    names: list[str] | None = None  # column names that include the position
    numeric_names: list[str] | None = None  # default column names, which count from 0 or 1
    other_rows: list[list[str]] = field(default_factory=list)  # other lines with the table's width
    is_first_row_ambiguous: bool = False  # the first data row, 0,1,2, may be default column names


def parse_preamble(lines: list[bytes], dialect: Dialect) -> Preamble:
    """Parse `lines` up to the first data row."""
    preamble, rows, width = Preamble(), dialect.sample_rows, dialect.width
    names_line_index = _find_names_line(lines, dialect)
    for line, next_line in pairwise(line.decode(errors="replace") for line in chain(lines, [b""])):
        fields = split_line(line, dialect.separator)
        rows = [row for row in rows if row != fields]
        is_title = preamble.line_count < names_line_index or bool(COMMENT.match(line))
        is_title = is_title or (not preamble.line_count and _is_count_and_width(fields, width))
        may_be_names = not (is_title or preamble.names or preamble.numeric_names)
        is_numeric_header = may_be_names and _is_numeric_header(fields, rows, dialect, next_line)
        if is_numeric_header:
            preamble.numeric_names = [""] * (width - len(fields)) + fields
        elif not (is_title or _is_dated_title(fields, rows)) and _is_data(fields, dialect):
            preamble.is_first_row_ambiguous = is_numeric_header is None
            break
        preamble.line_count += 1
        if re.fullmatch(r"\d{1,18}", line.strip(' \t,;"')):
            preamble.declared_row_count = int(line.strip(' \t,;"'))
        elif _is_count_and_width(fields, width):
            preamble.declared_row_count = int(fields[0])
        elif names := _parse_names(line, dialect):
            preamble.names, preamble.other_rows = names, []
        elif len(fields) == width:
            preamble.other_rows.append(fields)
    return preamble


def _is_count_and_width(fields: list[str], width: int) -> bool:
    return len(fields) == 2 and bool(re.fullmatch(r"\d{1,18}", fields[0])) and fields[1] == str(width)


def _is_data(fields: list[str], dialect: Dialect) -> bool:
    """Accept corrupt data rows too, so that they are reported rather than skipped as titles."""
    position = [fields[i] for i in dialect.numeric_columns[:3] if i < len(fields)]
    if set(fields) <= {"-", ""}:  # a units row without units
        return False
    is_count = sum(map(bool, fields)) == 1 and fields[0].isdecimal()
    if is_count or sum(map(is_number, position)) < 2 or not any(map(is_nonempty_number, fields)):
        return False
    return is_number(position[0]) or (len(fields) >= dialect.width and _have_fractions([position[1:]]))


def _find_names_line(lines: list[bytes], dialect: Dialect) -> int:
    """Return the index of the line of column names, or 0. Earlier lines are titles even if numeric."""
    for index, line in enumerate(lines[:_MAX_TITLE_LINES]):
        text = line.decode(errors="replace")
        if re.search("[xX]", text) and not COMMENT.match(text) and _parse_names(text, dialect):
            return index
    return 0


def _is_dated_title(fields: list[str], rows: list[list[str]]) -> bool:
    """Return whether `fields` are like "2024 03 14 scan", above numeric `rows` with fractions."""
    if len(fields) < 4 or is_number(fields[3]) or not all(token.isdecimal() for token in fields[:3]):
        return False
    return _have_fractions(rows) and all(is_number(token) for row in rows for token in row)


def _have_fractions(rows: list[list[str]]) -> bool:
    return bool(rows) and all(any("." in token or "," in token for token in row) for row in rows)


def _is_numeric_header(
    fields: list[str], rows: list[list[str]], dialect: Dialect, next_line: str
) -> bool | None:
    """Return whether `fields` are names such as "0,1,2", "id,0,1,2,label" or "1,2,3"; None if ambiguous."""
    numbers = list(filter(is_nonempty_number, fields))
    if len(fields) == dialect.width >= 3 and fields == [str(i + 1) for i in range(len(fields))]:
        return len(rows) >= _MIN_ROWS_FOR_DETECTION and _have_fractions([row[:1] for row in rows])
    if len(numbers) < 3 or numbers != [str(i) for i in range(len(numbers))]:
        return False
    if len(fields) != dialect.width:  # with spaces as separators, the index column's empty name is lost
        return len(fields) == dialect.width - 1 and len(fields) in dialect.numeric_columns
    has_names = any(not is_number(fields[i]) for i in dialect.numeric_columns) or find_roles(tuple(fields))
    if not fields[0] or has_names or _have_fractions(rows):
        return True
    is_sequence = split_line(next_line, dialect.separator) == [
        str(i + len(numbers)) for i in range(len(numbers))
    ]
    return False if dialect.separator == " " or is_sequence else None


def _parse_names(line: str, dialect: Dialect) -> list[str] | None:
    """Return the column names if `line` names the position, or None if it is a title."""
    width = dialect.width
    # A bracketed unit stays with its name as one token: "z (in mm)" becomes "z(in_mm)".
    text = re.sub(r"\s*(\([^)]*\)|\[[^]]*\])", lambda unit: re.sub(r"[\s,;|#]+", "_", unit[1]), line)
    text = re.sub(r"(?i)^(columns|fields|format)\b:?\s*", "", text.lstrip("#/% "))
    text = re.sub(r"(?i)\b(point|pt) (?=(id|no|number|name)\b)", r"\1", text)
    candidates = [split_line(text, separator) for separator in (dialect.separator, *SEPARATORS)]
    candidates.append(re.split(r"\s{2,}", text.strip()))  # aligned columns, whose names may contain a space
    for names in candidates:
        if set(POSITION) <= set(find_roles(tuple(names))) and len(names) <= width + 1:
            while len(names) > width and not names[-1]:
                names.pop()
            if len(names) == width - 1 and line.startswith('"'):  # R omits the name of its row names
                return ["", *names]
            if len(names) <= width:
                return names
    named_axes = set(find_roles(tuple(candidates[0]))) & set(POSITION)
    return candidates[0] if len(candidates[0]) == width and len(named_axes) == 2 else None
