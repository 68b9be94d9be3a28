"""The names on which a predictions file and the data set disagree."""

from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QPlainTextEdit, QWidget

from fgviewer.widgets.controls import make_plain_label
from fgviewer.widgets.layouts import set_panel_layout
from fgviewer.workbench.controller import WorkbenchController

if TYPE_CHECKING:
    from fgcore.analysis.results import Evaluation


def show_unmatched_names(controller: WorkbenchController) -> None:
    run = controller.model.run
    if run is None or run.predictions_path is None:
        controller.window.show_notice("Open a predictions file first.")
    else:
        UnmatchedNamesDialog(run.evaluation, controller.window).show()


class UnmatchedNamesDialog(QDialog):
    def __init__(self, evaluation: Evaluation, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Unmatched predictions")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.unmatched_names, self.missing_names = (
            QPlainTextEdit(readOnly=True),
            QPlainTextEdit(readOnly=True),
        )
        self.unmatched_names.setPlainText("\n".join(evaluation.unmatched_names))
        self.missing_names.setPlainText("\n".join(evaluation.missing_names))
        set_panel_layout(
            self,
            make_plain_label(
                f"In the file, but not in the data set: {len(evaluation.unmatched_names):,}", "heading"
            ),
            self.unmatched_names,
            make_plain_label(
                f"In the split, but not in the file: {len(evaluation.missing_names):,}", "heading"
            ),
            self.missing_names,
        )
        self.resize(440, 480)
