"""Encoding a table column of string labels, such as "seat" and "leg", as integers."""

import math

import numpy as np

from fgcore.formats.text.block import Block
from fgcore.formats.text.number_parsing import parse_number

_MAX_NAMES = 256  # a column with more distinct values contains notes or point names


class StringLabelEncoder:
    """Encodes the column `column_index`, one block at a time."""

    def __init__(self, column_index: int) -> None:
        self._column_index = column_index
        self._codes = bytearray()
        self._code_by_name: dict[str, int] = {}

    def add_block(self, block: Block) -> None:
        if len(self._code_by_name) > _MAX_NAMES:
            return
        codes = np.full(len(block), -1, np.int32)
        has_label = block.widths > self._column_index
        names, inverse = block[has_label].get_unique_strings(self._column_index)
        codes[has_label] = np.array([self._encode_name(name) for name in names], np.int32)[inverse]
        self._codes += codes.data

    def _encode_name(self, name: str) -> int:
        number = parse_number(name, "")
        if number is not None and (math.isnan(number) or number < 0):
            return -1
        return self._code_by_name.setdefault(name, len(self._code_by_name))

    def build_labels(self) -> tuple[np.ndarray | None, tuple[str, ...]]:
        """Return the (N,) labels and the sorted names that they index, or None if these are not labels."""
        codes, names = np.frombuffer(self._codes, np.int32), sorted(self._code_by_name)
        if not 0 < len(names) <= min(_MAX_NAMES, len(codes) - 1):
            return None, ()
        if all(name.isdecimal() for name in names):  # a numeric column that is empty in most rows
            return np.array([*map(float, self._code_by_name), -1])[codes], ()
        return np.array([*map(names.index, self._code_by_name), -1], np.int32)[codes], tuple(names)
