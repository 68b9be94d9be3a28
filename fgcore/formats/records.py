"""Reading selected fields of binary records, of fixed size or with lists."""

import os
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from fgcore.errors import InputError
from fgcore.formats.limits import check_file_size, make_truncation_error

_BLOCK_BYTES = 1 << 22


@dataclass(frozen=True)
class Field:
    """A scalar of type `dtype`, or a list of them that starts with a length of type `length_dtype`."""

    name: str
    dtype: np.dtype
    length_dtype: np.dtype | None = None


@dataclass(frozen=True)
class FieldValues:
    values: np.ndarray  # of all records, concatenated
    lengths: np.ndarray  # (record count,) values in each record; 1 for a scalar


def read_fixed_records(
    file: BinaryIO, dtypes: Sequence[np.dtype], count: int, noun: str, selected_fields: Sequence[int]
) -> list[np.ndarray]:
    """Return a (count,) array for each of `selected_fields`. The other fields use no memory."""
    record_dtype = np.dtype([(str(index), dtype) for index, dtype in enumerate(dtypes)])
    available_count = (os.fstat(file.fileno()).st_size - file.tell()) // record_dtype.itemsize
    if available_count < count:
        raise make_truncation_error(count, noun, available_count)
    columns = [np.empty(count, dtypes[index].newbyteorder("=")) for index in selected_fields]
    step = _BLOCK_BYTES // record_dtype.itemsize + 1
    for start in range(0, count, step):
        block = np.frombuffer(file.read(min(step, count - start) * record_dtype.itemsize), record_dtype)
        for column, index in zip(columns, selected_fields, strict=True):
            column[start : start + step] = block[str(index)]
    return columns


def parse_list_records(
    data: memoryview, fields: Sequence[Field], count: int, noun: str, selected_fields: Sequence[int]
) -> tuple[list[FieldValues], int]:
    """Parse `count` records at the start of `data`. Return `selected_fields` and the bytes consumed."""
    check_file_size(count, noun, 1, len(data))
    layout = [(field.dtype.itemsize, _make_length_struct(field)) for field in fields]

    def locate_fields(offset: int, row: int) -> tuple[list[tuple[int, int, int]], int]:
        """Return each field's (offset, value offset, length), and the end of the record at `offset`."""
        spans = []
        for value_bytes, length_struct in layout:
            value_offset, length = offset, 1
            if length_struct:
                value_offset += length_struct.size
                if value_offset > len(data):
                    raise make_truncation_error(count, noun, row)
                (length,) = length_struct.unpack_from(data, offset)
                if length < 0 or length % 1 != 0:
                    raise InputError(f"record {row:,} of the {noun} has the invalid list length {length}")
            spans.append((offset, value_offset, int(length)))
            offset = value_offset + int(length) * value_bytes
        if offset > len(data):
            raise make_truncation_error(count, noun, row)
        return spans, offset

    # If all records have the list lengths of the first, strided views replace the loop.
    spans, stride = locate_fields(0, 0)
    if stride * count <= len(data):
        rows = np.frombuffer(data, np.uint8, stride * count).reshape(count, stride)
        if all((rows[:, start:stop] == rows[0, start:stop]).all() for start, stop, _ in spans):
            results = []
            for index in selected_fields:
                dtype, (_, value_offset, length) = fields[index].dtype, spans[index]
                values = np.ndarray((count, length), dtype, data, value_offset, (stride, dtype.itemsize))
                results.append(FieldValues(values.ravel(), np.broadcast_to(length, count)))
            return results, stride * count

    offset = 0
    buffers = [(index, bytearray(), np.empty(count, np.int64)) for index in selected_fields]
    for row in range(count):
        spans, offset = locate_fields(offset, row)
        for index, buffer, lengths in buffers:
            _, value_offset, length = spans[index]
            buffer.extend(data[value_offset : value_offset + length * layout[index][0]])
            lengths[row] = length
    results = [FieldValues(np.frombuffer(buffer, fields[i].dtype), lengths) for i, buffer, lengths in buffers]
    return results, offset


def _make_length_struct(field: Field) -> struct.Struct | None:
    dtype = field.length_dtype
    if dtype is None:
        return None
    # With an explicit byte order, struct's "l" has 4 bytes, while NumPy's may have 8.
    code = {"i8": "q", "u8": "Q"}.get(dtype.str[1:], dtype.char)
    return struct.Struct(dtype.str[0].replace("|", "<") + code)


def check_end_of_file(file: BinaryIO) -> None:
    """Raise InputError if data follows the last record, which means that counts or types are wrong."""
    if len(file.read(4096).strip(b"\0\r\n \x1a")) >= 8:
        raise InputError("the file contains more data than its header declares, so the header is wrong")
