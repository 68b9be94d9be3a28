"""A dialog of labeled fields, and a field for a path."""

import os
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QFormLayout,
    QHBoxLayout,
    QLineEdit,
    QPushButton,
    QWidget,
)

from fgviewer.widgets.controls import make_plain_label, set_optional_text
from fgviewer.widgets.layouts import make_row


class FormDialog(QDialog):
    """Rows of fields above a validation message, a Cancel button and a primary button."""

    def __init__(self, parent: QWidget, title: str, button_text: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(520)
        self.form = QFormLayout(self)
        self.form.setContentsMargins(18, 16, 18, 14)
        self.form.setSpacing(9)
        self.validation_label = make_plain_label(role="warning", wrap=True)
        self._buttons = QDialogButtonBox()
        self._buttons.addButton("Cancel", QDialogButtonBox.ButtonRole.RejectRole)
        self.accept_button = QPushButton(button_text, default=True)
        self.accept_button.setProperty("role", "primary")
        self._buttons.addButton(self.accept_button, QDialogButtonBox.ButtonRole.AcceptRole)
        self._buttons.accepted.connect(self.accept)
        self._buttons.rejected.connect(self.reject)

    def end_form(self) -> None:
        self.form.addRow(self.validation_label)
        self.form.addRow(self._buttons)
        self.validation_label.hide()

    def show_validation_error(self, text: str) -> None:
        set_optional_text(self.validation_label, text)


class PathField(QLineEdit):
    def __init__(self, name: str, path: Path | str) -> None:
        super().__init__(str(path))
        self.setAccessibleName(name)

    @property
    def path(self) -> Path:
        return Path(os.path.expanduser(self.text().strip())).absolute()  # noqa: PTH111 - Path's raises on "~x"

    def make_row_with_button(self, prompt: Callable[[], str]) -> QHBoxLayout:
        browse = QPushButton("Choose…", autoDefault=False)
        browse.clicked.connect(lambda: self.setText(prompt() or self.text()))
        return make_row(self, browse)
