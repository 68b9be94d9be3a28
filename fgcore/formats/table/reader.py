"""Text tables with one point per row: XYZ, PTS, TXT and CSV."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from fgcore.errors import AmbiguousColumnsError, InputError
from fgcore.formats.fields import POSITION, ColumnRoles, format_columns
from fgcore.formats.limits import check_count, make_truncation_error
from fgcore.formats.shape_builder import build_shape_from_columns
from fgcore.formats.table.column_inference import MAX_POSITION_COLUMNS, infer_roles
from fgcore.formats.table.layout import Layout, detect_layout
from fgcore.formats.table.string_labels import StringLabelEncoder
from fgcore.formats.text.block import Block
from fgcore.formats.text.chunk_reader import read_chunks
from fgcore.formats.text.row_reader import RowReader
from fgcore.shape import Shape

_SUMMARY_KEYWORDS = (b"total", b"sum", b"mean", b"average")
_QUOTED_CELL = re.compile(rb'(?<![^,;\t|\r\n])"(?![\r\n])[^"]*(?:""[^"]*)*"(?=[,;\t|\r\n])')
_PREVIEW_LINES, _PREVIEW_LINE_BYTES = 8, 200


def read_shape(path: Path, roles: ColumnRoles | None) -> Shape:
    """Read a text table. `roles` overrides the column names and the inference from values."""
    with path.open("rb") as file:
        chunks = _join_multiline_cells(read_chunks(file))
        head = next(chunks, b"") + next(chunks, b"")
        try:
            return _read_table(chain([head], chunks), detect_layout(head, roles))
        except AmbiguousColumnsError as error:
            lines = [line[:_PREVIEW_LINE_BYTES] for line in head.splitlines()[:_PREVIEW_LINES]]
            error.preview = b"\n".join(lines).decode(errors="replace")
            raise


def _read_table(chunks: Iterator[bytes], layout: Layout) -> Shape:
    index_by_role, unnamed = dict(layout.named_columns), layout.unnamed_columns
    label_encoder = None
    if "label" in index_by_role and index_by_role["label"] not in layout.dialect.numeric_columns:
        label_encoder = StringLabelEncoder(index_by_role.pop("label"))
    float64_columns = [index_by_role.get(role) for role in (*POSITION, "label", "rgb")]
    float64_columns += unnamed[:MAX_POSITION_COLUMNS]
    dtypes = {
        i: np.float64 if i in float64_columns else np.float32 for i in (*index_by_role.values(), *unnamed)
    }
    buffers = {i: bytearray() for i in dtypes}  # they grow in place, whereas concatenation would copy
    for block in _iterate_point_blocks(chunks, layout):
        block.check_min_width(max(dtypes) + 1)
        block.check_max_width(layout.dialect.width)
        for index, dtype in dtypes.items():
            buffers[index] += block.get_column(index).astype(dtype).data
        if label_encoder:
            label_encoder.add_block(block)
    columns: dict[int, np.ndarray] = {i: np.frombuffer(buffers.pop(i), dtype) for i, dtype in dtypes.items()}
    if unnamed:
        index_by_role = _infer_unnamed_roles(columns, layout) | index_by_role
    columns_by_role = {role: columns[index] for role, index in index_by_role.items()}
    columns.clear()
    for axis, scale in zip(POSITION, layout.compute_axis_scales(index_by_role), strict=True):
        if scale != 1:
            columns_by_role[axis] *= scale
    labels, label_names = label_encoder.build_labels() if label_encoder else (None, ())
    if labels is not None:
        columns_by_role["label"], index_by_role["label"] = labels, layout.named_columns["label"]
    shape = build_shape_from_columns(columns_by_role)
    return replace(
        shape, label_names=label_names, columns=format_columns(index_by_role, layout.dialect.width)
    )


def _infer_unnamed_roles(columns: dict[int, np.ndarray], layout: Layout) -> dict[str, int]:
    unnamed = layout.unnamed_columns
    # The fourth column of a PTS file is an intensity.
    is_pts = layout.preamble.declared_row_count is not None and len(unnamed) in (4, 7)
    try:
        roles = infer_roles([columns[index] for index in unnamed], may_have_labels=not is_pts)
    except AmbiguousColumnsError as error:  # its candidates omit the columns that are not numeric
        layouts = (zip(candidate.split(","), unnamed, strict=False) for candidate in error.candidates)
        error.candidates = tuple(format_columns({r: i for r, i in pairs if r != "_"}) for pairs in layouts)
        raise
    return {role: unnamed[index] for role, index in roles.items()}


def _iterate_point_blocks(chunks: Iterator[bytes], layout: Layout) -> Iterator[Block]:
    """Yield the data rows, without the preamble, count lines and summary rows."""
    reader = RowReader(chunks)
    reader.separator, reader.decimal = layout.dialect.separator, layout.dialect.decimal
    for _ in range(layout.preamble.line_count):
        reader.read_line()
    declared_count, row_count = layout.preamble.declared_row_count, 0
    for block in map(_remove_summary_rows, reader):
        if declared_count is not None:  # a PTS file has a count line before each scan
            is_count = block.widths == 1
            declared_count += int(np.nan_to_num(block[is_count].get_column(0)).sum())
            block = block[~is_count]
        row_count += len(block)
        check_count(row_count, "points")
        yield block
    if declared_count is not None and declared_count > row_count:
        raise make_truncation_error(declared_count, "points", row_count)
    if row_count == 0:
        raise InputError("the file contains no points")


def _join_multiline_cells(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Replace the line breaks inside quoted cells with spaces."""
    for chunk in chunks:
        if b'"' in chunk:
            if chunk.count(b'"') % 2:
                chunk += next(chunks, b"")
            codes = np.frombuffer(chunk, np.uint8)
            quote_counts = np.searchsorted(
                np.flatnonzero(codes == ord('"')), np.flatnonzero(codes == ord("\n"))
            )
            if (quote_counts % 2).any():
                chunk = _QUOTED_CELL.sub(lambda cell: b" ".join(cell[0].splitlines()), chunk)
        yield chunk


def _remove_summary_rows(block: Block) -> Block:
    """Remove a spreadsheet's totals, which have numbers in the position columns but are not points."""
    if not block.is_string[block.first_fields].any():
        return block
    return block[~np.any([block.match_keyword(keyword) for keyword in _SUMMARY_KEYWORDS], axis=0)]
