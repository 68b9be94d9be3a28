"""Labeled CSV, with each point's part name after its numeric fields."""

from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.csv

from fgcore.export.rows import LabeledRows
from fgcore.export.spreadsheet import escape_spreadsheet_text

_BLOCK_ROWS = 100_000
_BATCH_ROWS = 10_000


def write_rows(path: Path, rows: LabeledRows) -> None:
    """Write a UTF-8 CSV file. Each number has the shortest form that round-trips exactly."""
    names = [escape_spreadsheet_text(" ".join(name.split())) for name in rows.part_names]
    names_by_label = pyarrow.array(
        [None, *(name.encode(errors="backslashreplace") for name in names)], "string"
    )
    # Arrow quotes either every string or none.
    is_plain = all(name.replace(" ", "").isalnum() for name in names)
    options = pyarrow.csv.WriteOptions(
        include_header=False, batch_size=_BATCH_ROWS, quoting_style="none" if is_plain else "needed"
    )
    with path.open("wb") as file:
        for index, block in enumerate(rows.iterate_records(_BLOCK_ROWS)):
            columns = {name: np.ascontiguousarray(block[name]) for name in block.dtype.names or ()}
            columns["part_name"] = names_by_label.take(block["part"] + 1)
            if index == 0:
                file.write(f"{','.join(columns)}\n".encode())
            pyarrow.csv.write_csv(pyarrow.table(columns), file, options)
