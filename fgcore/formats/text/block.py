"""Array access to the tokenized rows of one chunk of text."""

import codecs
from dataclasses import dataclass, replace

import numpy as np

from fgcore.errors import InputError
from fgcore.formats.text.number_parsing import parse_number
from fgcore.formats.text.tokenizer import STRING_OFFSET_FACTOR, decode_string_field


@dataclass(frozen=True)
class Block:
    """Rows of fields, which may differ in width. Indexing selects rows."""

    text: bytes
    decimal: str
    values: np.ndarray  # (F,) float64 values of all fields
    is_string: np.ndarray  # (F,) true for the fields that the tokenizer did not parse as numbers
    rows: np.ndarray  # (R, 3) first field, width, and line index within the block
    first_line_number: int

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: slice | np.ndarray) -> Block:
        return replace(self, rows=self.rows[rows])

    @property
    def first_fields(self) -> np.ndarray:
        return self.rows[:, 0]

    @property
    def widths(self) -> np.ndarray:
        return self.rows[:, 1]

    def match_keyword(self, keyword: bytes) -> np.ndarray:
        """Return an (R,) mask of the rows whose first field is the lowercase `keyword`, ignoring case."""
        strings = np.where(self.is_string[self.first_fields], self.values[self.first_fields], 0)
        offsets, lengths = np.divmod(strings.astype(np.int64), STRING_OFFSET_FACTOR)
        is_match = lengths == len(keyword)
        text = np.frombuffer(self.text, np.uint8)
        for index, letter in enumerate(keyword):
            is_match &= text.take(offsets + index, mode="clip") | 32 == letter
        return is_match

    def make_row_error(self, row: int, cause: str) -> InputError:
        """Return an error whose message is the line number of `row`, followed by `cause`."""
        return InputError(f"line {self.first_line_number + int(self.rows[row, 2]):,} {cause}")

    def check_min_width(self, min_widths: int | np.ndarray) -> None:
        """Raise InputError if a row has fewer fields than `min_widths`, a scalar or an (R,) array."""
        is_short = self.widths < min_widths
        if is_short.any():
            row = int(is_short.argmax())
            expected = np.broadcast_to(min_widths, len(self))[row]
            raise self.make_row_error(
                row, f"is truncated or corrupt: it has {self.widths[row]} of {expected:.0f} values"
            )

    def check_max_width(self, width: int) -> None:
        """Raise InputError if a number follows `width` numbers. Trailing text is allowed.

        The cause is a missing line break, a split number or a wrong header.
        """
        wide_rows = np.flatnonzero(self.widths > width)
        extra_fields = self.first_fields[wide_rows] + width
        invalid_rows = wide_rows[~self.is_string[extra_fields] & ~np.isnan(self.values[extra_fields])]
        if len(invalid_rows) and not self.is_string[self.first_fields[invalid_rows[0]] :][:width].any():
            row = invalid_rows[0]
            raise self.make_row_error(row, f"has {self.widths[row]} values; expected {width}")

    def _get_numbers(self, fields: np.ndarray) -> np.ndarray:
        values = self.values[fields]
        if self.is_string.any():
            for index in np.flatnonzero(self.is_string[fields]):
                token = decode_string_field(self.text, values.flat[index])
                number = parse_number(token, self.decimal)
                if number is None:
                    row = int(np.searchsorted(self.first_fields, fields.flat[index], "right")) - 1
                    raise self.make_row_error(row, f"has {token[:40]!r}; expected a number")
                values.flat[index] = number
        return values

    def get_columns(self, start: int, stop: int) -> np.ndarray:
        """Return the (R, stop - start) float64 values of consecutive columns."""
        self.check_min_width(stop)
        first_field, width = self.rows[0, :2] if len(self) else (0, stop)
        end = first_field + len(self) * width
        is_rectangular = len(self) and self.first_fields[-1] + width == end and (self.widths == width).all()
        if is_rectangular and not self.is_string[first_field:end].any():
            return self.values[first_field:end].reshape(-1, width)[:, start:stop]
        return self._get_numbers(self.first_fields[:, None] + np.arange(start, stop))

    def get_column(self, index: int) -> np.ndarray:
        """Return the (R,) float64 values of one column."""
        return self.get_columns(index, index + 1)[:, 0]

    def get_lists(self, start: int, lengths: np.ndarray) -> np.ndarray:
        """Concatenate `lengths[i]` numbers of each row i, beginning at column `start`."""
        is_invalid = ~(lengths >= 0) | (lengths != np.floor(lengths))
        if is_invalid.any():
            raise self.make_row_error(int(is_invalid.argmax()), "is not a face: it has no valid corner count")
        self.check_min_width(start + lengths)
        lengths = lengths.astype(np.int64)
        if len(self) and (lengths == lengths[0]).all():
            return self.get_columns(start, start + int(lengths[0])).ravel()
        offsets = self.first_fields + start - (np.cumsum(lengths) - lengths)
        return self._get_numbers(np.repeat(offsets, lengths) + np.arange(lengths.sum()))

    def get_unique_strings(self, index: int) -> tuple[list[str], np.ndarray]:
        """Return the distinct cells of a column as text, and the (R,) index of each row's cell among them."""
        fields = self.first_fields + index
        is_string, values = self.is_string[fields], self.values[fields]
        starts, lengths = np.divmod(values[is_string].astype(np.int64), STRING_OFFSET_FACTOR)
        offsets = np.arange(lengths.max(initial=1))
        letters = np.frombuffer(self.text, np.uint8).take(starts[:, None] + offsets, mode="clip")
        letters *= offsets < lengths[:, None]
        inverse = np.empty(len(self), np.int64)
        tokens, inverse[is_string] = np.unique(letters.view(f"S{len(offsets)}").ravel(), return_inverse=True)
        numbers, inverse[~is_string] = np.unique(values[~is_string], return_inverse=True)
        inverse[~is_string] += len(tokens)
        try:  # the length limit of a field may split its last character
            strings = [codecs.utf_8_decode(t, "strict", len(t) < STRING_OFFSET_FACTOR - 1)[0] for t in tokens]
        except UnicodeDecodeError as error:
            raise InputError(
                f"the label {error.object[:40]!r} is not UTF-8; save the file as UTF-8"
            ) from None
        return [s.replace('""', '"').strip() for s in strings] + [f"{n:.15g}" for n in numbers], inverse
