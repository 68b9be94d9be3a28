"""Parsing the number formats of spreadsheets, locales and C runtimes."""

import math
import re
from collections.abc import Iterable
from functools import lru_cache

_MISSING = re.compile(
    r"[+-]?(nan(\(\w*\))?|inf(inity)?|1[.,]#(qnan|snan|ind|inf)\d*|#?n/?a|<na>|null|none|#[a-z/0]+[!?]|-)"
)
_GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}([, '’\xa0\u202f]\d{3})+(\.\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}([. '’\xa0\u202f]\d{3})+(,\d*)?"),
}
_UNGROUPED = re.compile(r"[+-]?(\d+([.,]\d+|\.)?|[.,]\d+)([ed][+-]?\d+)?", re.ASCII)


def _strip_trailing_separator(token: str) -> str:
    """Handle rows with two separators, such as "1.5 2.5 3.5, 255 0 0"."""
    return token[:-1] if token.endswith((",", ";")) and token[-2:-1].isdigit() else token


@lru_cache(maxsize=4096)
def parse_number(token: str, decimal: str) -> float | None:
    """Return the value of `token`, NaN for a missing value, or None for text. `decimal` is "" if unknown."""
    token = _strip_trailing_separator(token.strip()).lower().replace("−", "-")
    if decimal and _GROUPED[decimal].fullmatch(token):
        token = re.sub(rf"[^\d+\-{decimal}]", "", token)
    if _UNGROUPED.fullmatch(token):
        return float(token.replace(",", ".").replace("d", "e"))
    return math.nan if not token or _MISSING.fullmatch(token) else None


def is_number(token: str) -> bool:
    """Return whether `token` is a number or a missing value, with either decimal mark."""
    return parse_number(token, ".") is not None or parse_number(token, ",") is not None


def is_nonempty_number(token: str) -> bool:
    """Return whether `token` satisfies `is_number` and is not the empty string."""
    return bool(token) and is_number(token)


def detect_decimal_mark(fields: Iterable[str]) -> str | None:
    """Return ".", ",", "" if neither occurs, or None if both do and either could separate thousands."""
    ambiguous_marks = set()
    for field in map(_strip_trailing_separator, fields):
        for mark, other in (".,", ",."):
            if mark in field and is_number(field):
                if not _GROUPED[other].fullmatch(field.strip()):
                    return mark
                if other in field or field.count(mark) > 1:
                    return other
                ambiguous_marks.add(mark)
    return None if len(ambiguous_marks) > 1 else next(iter(ambiguous_marks), "")
