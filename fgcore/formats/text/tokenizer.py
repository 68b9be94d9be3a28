"""Converting text to numbers in one pass. Library readers need rows of equal length, and are slower.

The functions below run both interpreted and compiled by Numba. The text ends with a line break, at which
every scan stops, so offsets need no bounds checks.
"""

import sys
from collections.abc import Callable
from functools import cache

import numpy as np

from fgcore.formats.text.powers import MAX_EXPONENT, POWERS, multiply_by_power_of_ten

_TAB, _LF, _CR, _SPACE, _QUOTE, _HASH, _PLUS, _MINUS, _SLASH, _ZERO, _NINE = b'\t\n\r "#+-/09'
_A, _E, _F, _I, _N, _LOWER_CASE_BIT, _UPPER_A, _UPPER_Z, _EXCLAMATION, _QUESTION = b"aefin AZ!?"
_MAX_MANTISSA = 10**17  # one more digit still fits in int64
_MAX_EXACT_EXPONENT = 22  # the highest power of ten that float64 represents exactly
STRING_OFFSET_FACTOR = 256  # a string field's value is this times its offset, plus its length

# Importing Numba takes as long as interpreting this many bytes, so small files are read without it.
_remaining_interpreted_bytes = 300_000


def _is_comment(text: bytes, offset: int, is_space_separated: bool) -> bool:
    """Return whether # or // starts at `offset`, excluding spreadsheet errors such as #N/A and #REF!."""
    if text[offset] == _SLASH:
        return text[offset + 1] == _SLASH
    end = offset + 1
    while _UPPER_A <= text[end] <= _UPPER_Z:
        end += 1
    return is_space_separated or end == offset + 1 or text[end] not in (_SLASH, _EXCLAMATION, _QUESTION)


def _parse_mantissa(text: bytes, offset: int, decimal: int) -> tuple[int, int, bool, int]:
    """Return (mantissa, decimal exponent, whether there was a digit, end offset)."""
    mantissa = exponent = 0
    start, char = offset, text[offset]
    while _ZERO <= char <= _NINE:
        if mantissa < _MAX_MANTISSA:
            mantissa = mantissa * 10 + (char - _ZERO)
        else:
            exponent += 1
        offset += 1
        char = text[offset]
    has_digit = offset > start
    if char == decimal:
        offset += 1
        char = text[offset]
        while _ZERO <= char <= _NINE:
            if mantissa < _MAX_MANTISSA:
                mantissa = mantissa * 10 + (char - _ZERO)
                exponent -= 1
            has_digit = True
            offset += 1
            char = text[offset]
    return mantissa, exponent, has_digit, offset


def _parse_exponent(text: bytes, offset: int) -> tuple[int, bool, int]:
    """Parse the signed integer after an "e". Return (value, whether there was a digit, end offset)."""
    sign = text[offset]
    if sign in (_MINUS, _PLUS):
        offset += 1
    start, value = offset, 0
    while _ZERO <= text[offset] <= _NINE:
        value = min(value * 10 + (text[offset] - _ZERO), 9999)
        offset += 1
    return -value if sign == _MINUS else value, offset > start, offset


def _convert_to_float(mantissa: int, exponent: int) -> float:
    value = float(mantissa)
    if exponent == 0:
        return value
    if mantissa < 2**53 and -_MAX_EXACT_EXPONENT <= exponent < 0:
        return value / POWERS[MAX_EXPONENT - exponent, 0]
    product, error = multiply_by_power_of_ten(value, exponent)
    return product + (error + (mantissa - int(value)) * POWERS[MAX_EXPONENT + exponent, 0])


def _parse_number(text: bytes, offset: int, decimal: int) -> tuple[float, bool, int]:
    """Parse the longest numeric prefix. Return (value, whether it is valid, end offset)."""
    is_negative = text[offset] == _MINUS
    if is_negative or text[offset] == _PLUS:
        offset += 1
    if text[offset] > _NINE and offset + 3 < len(text):
        name = (
            text[offset] | _LOWER_CASE_BIT,
            text[offset + 1] | _LOWER_CASE_BIT,
            text[offset + 2] | _LOWER_CASE_BIT,
        )
        if name == (_N, _A, _N) or name == (_I, _N, _F):
            return np.nan, True, offset + 3
    mantissa, exponent, is_valid, offset = _parse_mantissa(text, offset, decimal)
    if is_valid and text[offset] | _LOWER_CASE_BIT == _E:
        explicit_exponent, is_valid, offset = _parse_exponent(text, offset + 1)
        exponent += explicit_exponent
    if not is_valid or abs(exponent) > MAX_EXPONENT:
        return np.nan, False, offset
    value = _convert_to_float(mantissa, exponent)
    return -value if is_negative else value, True, offset


def _skip_field_remainder(
    text: bytes, offset: int, separator: int, is_quoted: bool, stop_at_hash: bool
) -> tuple[int, int]:
    """Return the end of the field's last visible character, and the offset of its terminator."""
    content_end, char = offset, text[offset]
    while char != _LF and char != _CR:
        is_separator = char == separator or (separator == _SPACE and char == _TAB)
        if char == _QUOTE:
            is_quoted = not is_quoted
        elif (is_separator and not is_quoted) or (stop_at_hash and char == _HASH and content_end == offset):
            break
        elif char > _SPACE:
            content_end = offset + 1
        offset += 1
        char = text[offset]
    return content_end, offset


def _parse_field(
    text: bytes, offset: int, separator: int, decimal: int, ignore_after_slash: bool
) -> tuple[float, bool, bool, int]:
    """Return (value, whether it is a string, whether it is nonempty, offset of the terminator)."""
    is_quoted = text[offset] == _QUOTE
    start = offset + 1 if is_quoted else offset
    value, is_number, offset = _parse_number(
        text, start, decimal if is_quoted or decimal != separator else -1
    )
    content_end = number_end = offset
    if is_quoted or (text[offset] != separator and text[offset] != _LF):
        # A comment may follow a number directly, but "1.#INF" is one field.
        stop_at_hash = separator == _SPACE and is_number and text[offset - 1] != decimal
        content_end, offset = _skip_field_remainder(text, offset, separator, is_quoted, stop_at_hash)
    if is_number and (content_end == number_end or (ignore_after_slash and text[number_end] == _SLASH)):
        return value, False, True, offset
    if content_end == start:
        return np.nan, False, False, offset
    length = min(content_end - start, STRING_OFFSET_FACTOR - 1)
    return float(start * STRING_OFFSET_FACTOR + length), True, True, offset


def _tokenize_into(
    text: bytes,
    separator: int,
    decimal: int,
    ignore_after_slash: bool,
    values: np.ndarray,
    is_string: np.ndarray,
    rows: np.ndarray,
) -> tuple[int, int, int]:
    """Fill the output arrays of `tokenize`. Return the numbers of fields, rows and lines."""
    offset = field_count = row_count = line_count = 0
    is_space_separated = separator == _SPACE
    unquoted_decimal = decimal if decimal != separator else -1
    while offset < len(text):
        first_field, has_content, is_after_separator = field_count, False, False
        while True:
            char = text[offset]
            while (
                char <= _SPACE and char != _LF and char != _CR and (is_space_separated or char != separator)
            ):
                offset += 1
                char = text[offset]
            if not is_after_separator:
                if char in (_HASH, _SLASH) and _is_comment(text, offset, is_space_separated):
                    while char != _LF and char != _CR:
                        offset += 1
                        char = text[offset]
                if char in (_LF, _CR):
                    break
            # Fast path for an unquoted number that ends at its terminator.
            value, is_number, end = _parse_number(text, offset, unquoted_decimal)
            if is_number and (text[end] == separator or text[end] == _LF):
                values[field_count], is_string[field_count], is_nonempty, offset = value, False, True, end
            else:
                field = _parse_field(text, offset, separator, decimal, ignore_after_slash)
                values[field_count], is_string[field_count], is_nonempty, offset = field
            field_count += 1
            has_content |= is_nonempty
            is_after_separator = text[offset] == separator and not is_space_separated
            if is_after_separator:
                offset += 1
        if has_content:
            rows[row_count, 0], rows[row_count, 1] = first_field, field_count - first_field
            rows[row_count, 2] = line_count
            row_count += 1
        else:
            field_count = first_field
        offset += 2 if text[offset] == _CR and offset + 1 < len(text) and text[offset + 1] == _LF else 1
        line_count += 1
    return field_count, row_count, line_count


@cache
def _compile_tokenizer() -> Callable[..., tuple[int, int, int]]:
    import numba  # noqa: F401  # before its submodules: the reverse order can deadlock across threads
    from numba.extending import register_jitable

    from fgcore.system.jit import compile_kernel

    number_helpers = (
        _parse_mantissa,
        _parse_exponent,
        multiply_by_power_of_ten,
        _convert_to_float,
        _parse_number,
    )
    # Nothing here allocates, and reference counting `text` at each call would dominate the run time.
    for helper in (*number_helpers, _is_comment, _skip_field_remainder, _parse_field):
        register_jitable(_nrt=False, forceinline=True)(helper)
    return compile_kernel(_nrt=False)(_tokenize_into)


def tokenize(
    text: bytes, separator: str, decimal: str, ignore_after_slash: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """Split `text`, which must end with a line break, omitting blank rows and comments.

    Returns the (F,) float64 field values, an (F,) mask of the string fields, the (R, 3) int32 first field,
    width and line index of each row, and the line count. An empty field is NaN; `decode_string_field` decodes
    a string field. With `ignore_after_slash`, 1/2/3 is read as 1.
    """
    global _remaining_interpreted_bytes
    _remaining_interpreted_bytes -= len(text)
    is_interpreted = _remaining_interpreted_bytes > 0 and "numba" not in sys.modules
    kernel = _tokenize_into if is_interpreted else _compile_tokenizer()
    values, is_string = np.empty(len(text)), np.empty(len(text), bool)
    rows = np.empty((len(text) // 2 + 1, 3), np.int32)
    field_count, row_count, line_count = kernel(
        text, ord(separator), ord(decimal), ignore_after_slash, values, is_string, rows
    )
    return values[:field_count], is_string[:field_count], rows[:row_count], line_count


def decode_string_field(text: bytes, value: float) -> str:
    """Return the characters of the string field of `text` whose value is `value`."""
    start, length = divmod(int(value), STRING_OFFSET_FACTOR)
    return text[start : start + length].decode(errors="replace")
