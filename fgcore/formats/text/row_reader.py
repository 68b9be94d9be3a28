"""Reading a text file's header as lines and its data as blocks of rows."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from fgcore.formats.limits import make_truncation_error
from fgcore.formats.text.block import Block
from fgcore.formats.text.tokenizer import tokenize

_LINE = re.compile(rb"([^\r\n]*)(?:\r\n?|\n)")
_PUNCTUATED_ROW = re.compile(rb"\s*([-+.\deE]+[ \t]*[,;][ \t]*){2}[-+.\d]")
_PUNCTUATION_TO_SPACE = bytes.maketrans(b",;", b"  ")
_CONTROL_IN_NUMBER = re.compile(rb"(?<=[-\d.])[\x00-\x08\x0b\x0c\x0e-\x1f]+(?=[-\d.])")
_NUMBER = re.compile(rb"(?<![\w.])[-+]?[\d.][-+\d.eE]*")
_NUMBER_WITH_COMMAS = re.compile(rb"(?<![\w.])[-+]?[\d.,][-+\d.,eE]*")


def _has_control_bytes(text: bytes) -> bool:
    codes = np.frombuffer(text, np.uint8)
    return bool(((codes < 32) & (codes != ord("\n")) & (codes != ord("\r")) & (codes != ord("\t"))).any())


class RowReader:
    """A cursor over `chunks`, which end with line breaks. Iteration yields the remaining blocks."""

    def __init__(self, chunks: Iterator[bytes], first_line_number: int = 1) -> None:
        self.separator = " "
        self.decimal = ""  # once the decimal mark is known, the other mark may separate thousands
        self.ignore_after_slash = False
        self._chunks = chunks
        self._text = b""
        self._offset = 0
        self._line_number = first_line_number
        self._pending_block: Block | None = None
        self._translation: bytes | None = None

    def _fill_buffer(self) -> bool:
        if self._offset == len(self._text):
            self._text, self._offset = next(self._chunks, b""), 0
        return bool(self._text)

    def read_line(self) -> str | None:
        """Return the next line, or None at the end of the file."""
        match = self._fill_buffer() and _LINE.match(self._text, self._offset)
        if not match:
            return None
        self._offset = match.end()
        self._line_number += 1
        return match[1].decode(errors="replace")

    def detect_separators(self) -> None:
        """Treat commas and semicolons as spaces if they separate the numbers of the next row."""
        if self._fill_buffer() and _PUNCTUATED_ROW.match(self._text, self._offset):
            self._translation = _PUNCTUATION_TO_SPACE

    def _read_block(self) -> Block | None:
        block, self._pending_block = self._pending_block, None
        while not block and self._fill_buffer():
            text, self._offset = self._text[self._offset :], len(self._text)
            block, line_count = self._tokenize(
                text.translate(self._translation) if self._translation else text
            )
            if block.is_string.any() and (text := self._repair_text(block.text)) != block.text:
                block, _ = self._tokenize(text)
            self._line_number += line_count
        return block or None

    def _tokenize(self, text: bytes) -> tuple[Block, int]:
        decimal = self.decimal or "."
        values, is_string, rows, line_count = tokenize(text, self.separator, decimal, self.ignore_after_slash)
        return Block(text, self.decimal, values, is_string, rows, self._line_number), line_count

    def _repair_text(self, text: bytes) -> bytes:
        if self.separator == " " and not text.isascii():
            text = text.replace("\N{NO-BREAK SPACE}".encode(), b" ")
        return self._invalidate_corrupt_lines(text) if _has_control_bytes(text) else text

    def _invalidate_corrupt_lines(self, text: bytes) -> bytes:
        """Replace the numbers of each line that has a control byte between digits with NaN.

        The byte may stand for a digit or a separator, so no column of that line is reliable. Such lines
        occur in S3DIS.
        """
        separator = self.separator.encode()
        number = _NUMBER if separator == b"," else _NUMBER_WITH_COMMAS
        lines = text.splitlines(keepends=True)
        for index, line in enumerate(lines):
            if _CONTROL_IN_NUMBER.search(line):
                lines[index] = number.sub(b"nan", _CONTROL_IN_NUMBER.sub(separator, line))
        return b"".join(lines)

    def __iter__(self) -> Iterator[Block]:
        while block := self._read_block():
            yield block

    def read_blocks(self, row_count: int, noun: str) -> Iterator[Block]:
        """Yield blocks with exactly `row_count` rows in total. `noun` names the rows in an error."""
        remaining_count = row_count
        while remaining_count:
            block = self._read_block()
            if block is None:
                raise make_truncation_error(row_count, noun, row_count - remaining_count)
            if len(block) > remaining_count:
                block, self._pending_block = block[:remaining_count], block[remaining_count:]
            remaining_count -= len(block)
            yield block

    def read_columns(
        self, row_count: int, noun: str, width: int | None, selected_columns: Sequence[int]
    ) -> list[np.ndarray]:
        """Return a (row_count,) float64 array for each selected column. `width` is None if it varies."""
        columns, start = [np.empty(row_count) for _ in selected_columns], 0
        for block in self.read_blocks(row_count, noun):
            if width is not None:
                block.check_max_width(width)
                block.check_min_width(width)
            for column, index in zip(columns, selected_columns, strict=True):
                column[start : start + len(block)] = block.get_column(index)
            start += len(block)
        return columns

    def read_remaining_numbers(self) -> np.ndarray:
        """Return all remaining fields as one float64 array, regardless of line breaks."""
        return np.concatenate([np.empty(0), *(block.get_lists(0, block.widths) for block in self)])

    def check_end_of_file(self) -> None:
        """Raise InputError if another row of numbers follows."""
        if (block := self._read_block()) and not block.is_string[block.first_fields[0]]:
            raise block.make_row_error(
                0, "follows the rows that the header declares, so its counts are wrong"
            )
