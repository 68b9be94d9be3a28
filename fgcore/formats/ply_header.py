"""The elements and properties that a PLY file declares."""

import re
from dataclasses import dataclass, field
from typing import BinaryIO

import numpy as np

from fgcore.errors import InputError
from fgcore.formats.limits import MAX_HEADER_BYTES
from fgcore.formats.records import Field

_TYPE_CODES = {
    **{"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"},
    **{"float": "f4", "double": "f8", "float16": "f2", "float32": "f4", "float64": "f8"},
    **{f"{sign}int{8 * size}": f"{sign or 'i'}{size}" for sign in ("", "u") for size in (1, 2, 4, 8)},
    # Not in the specification, but written by exporters that print their language's type names.
    **{"bool": "u1", "boolean": "u1", "byte": "u1", "ubyte": "u1", "half": "f2", "long": "i8", "ulong": "u8"},
    **{code: code for code in ("i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8")},
}
_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_INDEX_LIST_NAMES = ("vertex_indices", "vertex_index")
_END_OF_HEADER = re.compile(rb"[\r\n][ \t]*end_header[ \t]*(\r\n|\n|\r(?=.))", re.DOTALL | re.IGNORECASE)


@dataclass
class Element:
    name: str
    count: int
    properties: list[Field] = field(default_factory=list)

    @property
    def noun(self) -> str:
        """The plural name, for error messages."""
        return "vertices" if self.name == "vertex" else re.sub(r"\W", "?", self.name[:20]) + "s"

    @property
    def has_lists(self) -> bool:
        return any(item.length_dtype is not None for item in self.properties)

    def find_index_list(self) -> int:
        """Return the index of the list property that contains a face's vertex indices."""
        lists = [i for i, item in enumerate(self.properties) if item.length_dtype is not None]
        return next((i for i in lists if self.properties[i].name in _INDEX_LIST_NAMES), lists[0])


@dataclass(frozen=True)
class Header:
    is_ascii: bool
    elements: list[Element]
    line_count: int


def read_header(file: BinaryIO) -> Header:
    """Parse the header and leave `file` at the first record. ASCII properties have the dtype float64."""
    head = file.read(4096)
    if not re.match(rb"(\xef\xbb\xbf)?\s*ply\s", head, re.IGNORECASE):
        raise InputError(f"not a PLY file: it starts with {head[:12].decode(errors='replace')!r}")
    end = _END_OF_HEADER.search(head) or _END_OF_HEADER.search(head := head + file.read(MAX_HEADER_BYTES))
    if end is None:
        raise InputError("the file is truncated or corrupt: its header has no end_header line")
    file.seek(end.end())
    lines = head[: end.end()].splitlines()
    encoding, elements = "", list[Element]()
    for line_number, line in enumerate(lines, 1):
        tokens = re.sub(r"\bunsigned[ _]", "u", line.decode(errors="replace").lower()).split()
        try:
            match tokens:
                case ["format", name, *_]:
                    encoding = name
                case ["element", name, count] if int(count) >= 0:
                    elements.append(Element(name, int(count)))
                case ["property", "list", length_type, value_type, name, *_]:
                    dtypes = _parse_type(value_type, encoding), _parse_type(length_type, encoding)
                    elements[-1].properties.append(Field(name, *dtypes))
                case ["property", value_type, *name_tokens] if name_tokens and value_type != "list":
                    dtype = _parse_type(value_type, encoding)
                    elements[-1].properties.append(Field(" ".join(name_tokens), dtype))
                case ["element" | "property", *_]:
                    raise ValueError(line)
        except LookupError, ValueError:
            cause = "is invalid" if encoding in _BYTE_ORDERS else "does not follow a valid format line"
            raise InputError(f"header line {line_number} {cause}: {' '.join(tokens)[:60]!r}") from None
    return Header(encoding == "ascii", elements, len(lines))


def _parse_type(name: str, encoding: str) -> np.dtype:
    return np.dtype(_BYTE_ORDERS[encoding] + ("f8" if encoding == "ascii" else _TYPE_CODES[name]))
