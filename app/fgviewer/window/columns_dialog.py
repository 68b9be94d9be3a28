"""Choosing which columns of a table, array or .bin file hold the coordinates."""

from collections.abc import Sequence
from itertools import batched

from PySide6.QtCore import Signal
from PySide6.QtGui import QFontDatabase
from PySide6.QtWidgets import QComboBox, QPlainTextEdit, QWidget

from fgcore.errors import InputError
from fgviewer.widgets.controls import make_plain_label
from fgviewer.widgets.form_dialog import FormDialog

HELP_TEXT = (
    "One name for each column, in file order: x, y, z, nx, ny, nz, red, green, blue, rgb or label. "
    "_ skips a column. For a .bin file, name every value of a record."
)


def format_preview(preview: str, columns: str) -> str:
    """A .bin file's preview is one run of values, which is broken into records as wide as `columns`."""
    if "\n" in preview.strip():
        return preview
    records = batched(preview.split(), columns.count(",") + 1, strict=False)
    return "\n".join(" ".join(f"{value:>12}" for value in record) for record in records)


class ColumnsDialog(FormDialog):
    columns_chosen = Signal(str)

    def __init__(
        self, parent: QWidget, description: str, candidates: Sequence[str], preview: str = ""
    ) -> None:
        super().__init__(parent, "Choose columns", "Open")
        self.form.addRow(make_plain_label(description, wrap=True))
        self.preview = QPlainTextEdit(readOnly=True)
        self.preview.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self.preview.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self.preview.setFixedHeight(120)
        self.form.addRow(self.preview)
        self.form.setRowVisible(self.preview, bool(preview))
        self.columns = QComboBox(editable=True)
        self.columns.setAccessibleName("Columns")
        self.columns.editTextChanged.connect(
            lambda text: self.preview.setPlainText(format_preview(preview, text))
        )
        self.columns.addItems(list(candidates or ["x,y,z"]))
        self.form.addRow("Columns", self.columns)
        self.form.addRow(make_plain_label(HELP_TEXT, "muted", wrap=True))
        self.end_form()
        self.columns.setFocus()

    def accept(self) -> None:
        from fgcore.formats.fields import parse_columns

        columns = self.columns.currentText().strip()
        try:
            parse_columns(columns)
        except InputError as error:
            self.show_validation_error(str(error))
        else:
            super().accept()
            self.columns_chosen.emit(columns)
