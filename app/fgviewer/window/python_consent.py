"""Asking before running a Python file that the user did not name."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMessageBox, QWidget


def confirm_running_python(
    parent: QWidget, model_names: Sequence[str], decline_text: str, on_decision: Callable[[bool], object]
) -> None:
    """Call `on_decision(True)` only if the user clicks Run. Enter and Esc decline."""
    dialog = QMessageBox(QMessageBox.Icon.Warning, "Run Python code?", "", parent=parent)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setTextFormat(Qt.TextFormat.PlainText)
    dialog.setText(
        "\n\n".join(
            [
                "Loading this model runs Python code with your permissions:",
                *model_names,
                "Run it only if you trust it.",
            ]
        )
    )
    run_button = dialog.addButton("Run", QMessageBox.ButtonRole.AcceptRole)
    decline_button = dialog.addButton(decline_text, QMessageBox.ButtonRole.RejectRole)
    dialog.setDefaultButton(decline_button)
    dialog.setEscapeButton(decline_button)
    dialog.finished.connect(lambda: on_decision(dialog.clickedButton() is run_button))
    dialog.open()
