"""Reading a text file in UTF-8 chunks of complete lines, so that memory use is independent of its size."""

import codecs
import re
from collections.abc import Iterator
from functools import partial
from typing import BinaryIO

from fgcore.errors import InputError
from fgcore.formats.limits import MAX_LINE_BYTES

_BLOCK_BYTES = 1 << 18
_COMPARED_BYTES = 8000
_MIN_FIELDS_FOR_DETECTION = 120  # fewer could have the same number of digits by chance
_ENCODING_BY_BOM = {
    codecs.BOM_UTF32_LE: "utf-32",  # starts with the little-endian UTF-16 mark, so it is tested first
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def detect_wide_encoding(head: bytes) -> str | None:
    """Return "utf-16" or "utf-32" if `head` starts with that byte order mark."""
    return next((encoding for bom, encoding in _ENCODING_BY_BOM.items() if head.startswith(bom)), None)


def read_chunks(file: BinaryIO) -> Iterator[bytes]:
    """Yield the rest of `file` in chunks that end with a line break."""
    remainder = chunk = b""
    for block in _read_utf8_blocks(file):
        if b"\0" in block and (b"\0" * 4 in block or 4 * block.count(b"\0") > len(block) > 4):
            raise InputError(
                "the text contains NUL bytes: it is binary data, or UTF-16 without a byte order mark"
            )
        data = remainder + block
        end = data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1
        remainder = data[end:]
        if len(remainder) > MAX_LINE_BYTES:
            raise InputError(f"a line is longer than the limit of {MAX_LINE_BYTES:,} bytes")
        if end:
            yield (chunk := data[:end].removeprefix(codecs.BOM_UTF8))
    if remainder:
        if _is_truncated(remainder, chunk):
            raise InputError(
                "the file is truncated in its last number; if it is complete, append a line break"
            )
        yield remainder.removeprefix(codecs.BOM_UTF8) + b"\n"


def _read_utf8_blocks(file: BinaryIO) -> Iterator[bytes]:
    start = file.tell()
    encoding = detect_wide_encoding(file.read(4))
    file.seek(start)
    blocks = iter(partial(file.read, _BLOCK_BYTES), b"")
    return (text.encode() for text in codecs.iterdecode(blocks, encoding)) if encoding else blocks


def _is_truncated(last_line: bytes, previous_chunk: bytes) -> bool:
    """Return whether the previous lines have one number format, and `last_line` ends inside a field."""
    patterns = _mask_digits(previous_chunk[-_COMPARED_BYTES:]).splitlines()[1:]
    last_pattern = _mask_digits(last_line).lstrip()
    # OBJ files have several kinds of lines.
    patterns = [pattern.strip() for pattern in patterns if pattern.lstrip()[:2] == last_pattern[:2]]
    if len(set(patterns)) != 1:
        return False
    pattern = patterns[0]
    if (pattern.count(b".") + pattern.count(b"/")) * len(patterns) < _MIN_FIELDS_FOR_DETECTION:
        return False
    boundary = pattern[len(last_pattern) - 1 :][:2]
    return pattern.startswith(last_pattern) and bool(re.fullmatch(rb"[0./e]{2}", boundary))


def _mask_digits(text: bytes) -> bytes:
    """Remove the values and keep the format: "-12.25  3//4" becomes "0.00 0//0"."""
    text = re.sub(rb"(?<![\d.e])\d+|\d", b"0", text.lower().translate(None, b"+-"))
    return re.sub(rb"[ \t]+", b" ", text)
