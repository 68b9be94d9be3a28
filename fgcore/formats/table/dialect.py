"""Detecting a text table's separator, decimal mark and numeric columns."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

from fgcore.errors import InputError
from fgcore.formats.text.number_parsing import detect_decimal_mark, is_nonempty_number, is_number

SEPARATORS = (";", "\t", "|", " ", ",")
COMMENT = re.compile(r"\s*(#(?![A-Z/0]+[A!?]\s*[,;\t|])|//)")
_SAMPLE_ROWS = 12


@dataclass(frozen=True)
class Dialect:
    separator: str
    decimal: str
    width: int  # the number of fields in a row
    numeric_columns: list[int]
    sample_rows: list[list[str]]


def detect_dialect(lines: list[bytes]) -> Dialect:
    """Detect the dialect from a sample of `lines`, or raise InputError if they are not a table of points."""
    sample = _sample_lines(lines)
    separator = max(SEPARATORS, key=lambda separator: _score_separator(sample, separator))
    rows = [split_line(line, separator) for line in sample]
    rows = [row for row in rows if sum(map(is_nonempty_number, row)) >= 3]
    if not rows:
        example = next((repr(line[:40]) for line in sample), "nothing")
        raise InputError(f"no row has three numbers for x, y and z (found {example})")
    width = Counter(map(len, rows)).most_common(1)[0][0]
    rows = [row for row in rows if len(row) == width]
    numeric_columns = [i for i in range(width) if _is_numeric_column([row[i] for row in rows])]
    if len(numeric_columns) < 3:
        raise InputError(f"only {len(numeric_columns)} columns are numeric; expected three for x, y and z")
    for index in set(range(numeric_columns[2])) - set(numeric_columns):
        if all(_is_number_list(row[index]) for row in rows):
            raise InputError(f"the rows mix separators, as in {rows[0][index][:40]!r}; use one separator")
    decimal = detect_decimal_mark(row[i] for row in rows for i in numeric_columns)
    position_columns = ([row[i] for row in rows] for i in numeric_columns[:3])
    if decimal is None or (decimal == "," and any(map(_may_have_thousands_separators, position_columns))):
        raise InputError(
            "a number such as 1,234 could be an integer or a fraction; save it without thousands separators"
        )
    return Dialect(separator, decimal, width, numeric_columns, rows)


def split_line(line: str, separator: str) -> list[str]:
    """Split `line` into fields. The separator " " stands for any run of spaces and tabs."""
    if separator == " ":
        line = re.split(r"(?<!\.)#", line)[0].replace("\t", " ").strip()
    if '"' in line:
        return next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True))
    return line.split() if separator == " " else [field.strip() for field in line.split(separator)]


def _sample_lines(lines: list[bytes]) -> list[str]:
    """Sample evenly, so that a long preamble or a run of NaN rows does not determine the dialect."""
    strided_lines = lines[::-1][:: len(lines) // _SAMPLE_ROWS + 1]
    for candidates in (strided_lines, lines[::-1]):
        decoded = (line.decode(errors="replace") for line in candidates if re.search(rb"\d.+\d", line))
        sample = [line for line in decoded if not COMMENT.match(line)]
        if len(sample) > _SAMPLE_ROWS // 2:
            break
    return sample[: 2 * _SAMPLE_ROWS] or [
        line.decode(errors="replace") for line in lines[-3:] if line.strip()
    ]


def _score_separator(sample: list[str], separator: str) -> tuple[int, int]:
    """Return a sort key: more numeric fields first, then fewer distinct row widths."""
    rows = [split_line(line, separator) for line in sample if separator in line or separator == " "]
    rows = [row for row in rows if len(row) >= 3]
    number_count = sum(is_nonempty_number(field) for row in rows for field in row)
    # In "1, 2, 3" the comma is the separator, although spaces yield as many numbers.
    suffix_count = sum(field.endswith((",", ";")) for row in rows for field in row)
    return 2 * number_count - (suffix_count > 0), -len(set(map(len, rows)))


def _is_numeric_column(fields: list[str]) -> bool:
    nonempty_fields = [field for field in fields if field]
    return 2 * sum(map(is_number, nonempty_fields)) > len(nonempty_fields)


def _is_number_list(field: str) -> bool:
    tokens = re.split(r"[\s,;|]+", field)
    return len(tokens) > 1 and "." in field and all(map(is_nonempty_number, tokens))


def _may_have_thousands_separators(fields: list[str]) -> bool:
    """Return whether the fields are like 980 and 1,020, where the comma is unlikely to be a decimal mark."""
    matches = [re.fullmatch(r"-?(?:(?P<small>\d{1,3})|(?P<large>[1-9]\d?,\d{3}))", field) for field in fields]
    return {match and match.lastgroup for match in matches} == {"small", "large"} and 3 in map(len, fields)
