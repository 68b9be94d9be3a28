"""Why the current shape got its prediction: the evidence, its stability, and similar training shapes."""

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QPushButton, QWidget

from fgcore.analysis.label_errors import find_worst_part_pair
from fgcore.metrics import compute_confusion_iou
from fgviewer.jobs.result import PaneResult
from fgviewer.widgets.controls import NameComboBox, make_plain_label, set_optional_text
from fgviewer.widgets.heat_map import HeatMap
from fgviewer.widgets.layouts import make_column, make_row
from fgviewer.workbench import labeling
from fgviewer.workbench.color_modes import (
    EVIDENCE,
    PART_PAIR,
    compute_part_confusion,
    get_evidence_pair,
    has_scored_parts,
)
from fgviewer.workbench.controller import WorkbenchController
from fgviewer.workbench.panels.base import WorkbenchPanel
from fgviewer.workbench.panels.matrix_cells import CORNER_TEXT, format_percent, make_confusion_cells
from fgviewer.workbench.panels.neighbor_grid import NeighborGrid
from fgviewer.workbench.panels.stability_section import StabilitySection


def _make_evidence_button(text: str, controller: WorkbenchController) -> QPushButton:
    button = QPushButton(text)
    button.setCheckable(True)
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    button.clicked.connect(lambda: controller.toggle_evidence())
    return button


class ClassEvidenceSection(QWidget):
    def __init__(self, controller: WorkbenchController) -> None:
        super().__init__()
        self._store = controller.store
        self.first_class = NameComboBox("Evidence for this class", self._on_pair_chosen, width=6)
        self.second_class = NameComboBox("Against this class", self._on_pair_chosen, width=6)
        self.button = _make_evidence_button("Paint on the shape (E)", controller)
        self.margin = make_plain_label("", "muted", wrap=True)
        self.setLayout(
            make_column(
                make_row(make_plain_label("Evidence", "heading"), None, self.button),
                make_row(
                    make_plain_label("for", "muted"),
                    (self.first_class, 1),
                    make_plain_label("not", "muted"),
                    (self.second_class, 1),
                ),
                self.margin,
                None,
            )
        )

    def refresh(self, result: PaneResult) -> None:
        assert result.prediction is not None and result.unerased_prediction is not None
        classes, (first, second) = result.info.classes, get_evidence_pair(result)
        self.first_class.set_names(classes, first)
        self.second_class.set_names(classes, second)
        self.button.setChecked(result.pane.color == EVIDENCE)
        unerased_margin, margin = (
            float(prediction.logits[classes.index(first)] - prediction.logits[classes.index(second)])
            for prediction in (result.unerased_prediction, result.prediction)
        )
        if result.pane.erased:
            text = f"Margin {unerased_margin:+.1f} → {margin:+.1f} logits after erasing."
        else:
            text = f"Margin {margin:+.1f} logits. Erase cells (X) to test it."
        text = text.replace("-", "−")
        self.margin.setText(text if result.prediction.label else f"{text} The shape is unlike every class.")

    def _on_pair_chosen(self) -> None:
        pair = (self.first_class.currentText(), self.second_class.currentText())
        self._store.change_pane("Show evidence", color=EVIDENCE, color_args=pair, isolate=None)


class PartEvidenceSection(QWidget):
    """The current shape's part confusion, and the pair of parts that costs it the most IoU."""

    def __init__(self, controller: WorkbenchController) -> None:
        super().__init__()
        self._controller = controller
        self.title = make_plain_label("", "heading")
        self.explanation = make_plain_label("", wrap=True)
        self.button = _make_evidence_button("Highlight (E)", controller)
        self.swap_button = QPushButton("Swap the two labels")
        self.swap_button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.swap_button.clicked.connect(self._swap_labels)
        self.matrix = HeatMap("This shape's part confusion", CORNER_TEXT)
        self.matrix.setMinimumSize(200, 100)
        self.matrix.cell_clicked.connect(self._on_cell_clicked)
        text = make_column(self.title, self.explanation, self.button, self.swap_button, None)
        self.setLayout(make_row((text, 4), (self.matrix, 5), spacing=10))

    def refresh(self, result: PaneResult, confusion: np.ndarray, part_names: tuple[str, ...]) -> None:
        """Explain the (P, P + 1) `confusion` of the shape in `result`."""
        pair, iou = find_worst_part_pair(confusion, part_names), compute_confusion_iou(confusion).mean()
        self.title.setText(f"Mean IoU {iou:.0%}")
        text = "No two parts are confused."
        if pair is not None:
            text = (
                f"{format_percent(pair.fraction)} of the points labeled {pair.labeled_name} "
                f"are predicted as {pair.predicted_name}."
            )
        if pair is not None and pair.swapped:
            swapped = confusion.copy()
            swapped[[pair.labeled, pair.predicted]] = confusion[[pair.predicted, pair.labeled]]
            swapped_iou = compute_confusion_iou(swapped).mean()
            text += f" The two labels look swapped: exchanging them gives an IoU of {swapped_iou:.0%}."
        self.explanation.setText(text)
        self.button.setChecked(result.pane.color == PART_PAIR)
        self.button.setVisible(pair is not None and has_scored_parts(result))
        is_sample = self._controller.model.current_sample is not None
        self.swap_button.setVisible(pair is not None and pair.swapped and is_sample)
        column_names = [*part_names, "no part"] if confusion[:, -1].any() else part_names
        get_cell = make_confusion_cells(
            confusion[:, : len(column_names)], part_names, column_names, "points", False
        )
        self.matrix.set_data(part_names, column_names, get_cell)
        self.matrix.set_marked_cell((pair.labeled, pair.predicted) if pair else None)

    def _swap_labels(self) -> None:
        self._controller.model.set_selected_names(())
        labeling.swap_worst_part_pairs(self._controller.model)

    def _on_cell_clicked(self, row: int, column: int) -> None:
        if min(row, column) >= 0:
            self._controller.highlight_part_pair(self.matrix.row_names[row], self.matrix.column_names[column])


class WhyPanel(WorkbenchPanel):
    def __init__(self, controller: WorkbenchController) -> None:
        super().__init__(controller)
        self.warning = make_plain_label("", "warning", wrap=True)
        self.class_evidence, self.part_evidence = (
            ClassEvidenceSection(controller),
            PartEvidenceSection(controller),
        )
        self.stability_section, self.neighbor_grid = StabilitySection(controller), NeighborGrid(controller)
        sections = self.make_adaptive_layout(
            self.class_evidence, (self.part_evidence, 3), (self.stability_section, 3), (self.neighbor_grid, 5)
        )
        self.set_body(self.warning, (sections, 1))
        for signal in (
            self.model.session.result_changed,
            self.model.reference_changed,
            self.model.corrections_changed,
        ):
            signal.connect(self.refresh_if_visible)

    def get_empty_message(self) -> str:
        result = self.model.session.result
        if result is None or result.prediction is None:
            return (result and result.model_error) or "Open a shape to see the reasons for its prediction."
        return ""

    def refresh(self) -> None:
        session, run = self.model.session, self.model.run
        result = session.result
        assert result is not None and result.model is not None
        sample = self.model.find_sample(result.pane.source)
        is_stored_run = run is not None and run.config is None and sample is not None
        outcome = self.model.get_outcome(sample.name, corrected=True) if sample and is_stored_run else None
        warning = ""
        if run is not None and is_stored_run:
            warning = (
                f"{run.evaluation.model} holds predictions but no network, so evidence and stability "
                f"are those of the view's model, {result.model.name}."
            )
        explains_parts = True
        if outcome is not None and outcome.part_confusion is not None and run is not None:
            parts = (self.model.corrected or run).evaluation.parts
            self.part_evidence.refresh(result, outcome.part_confusion, tuple(parts[outcome.truth]))
        elif result.scores is not None and has_scored_parts(result):
            self.part_evidence.refresh(result, compute_part_confusion(result), result.scores.names)
        else:
            explains_parts = False
        explains_class = not explains_parts and result.info.predicts_category
        if explains_class:
            self.class_evidence.refresh(result)
        elif not explains_parts:
            warning = (
                f"{result.model.name} predicts only parts, and this shape has no part labels to compare."
            )
        set_optional_text(self.warning, warning)
        self.class_evidence.setVisible(explains_class)
        self.part_evidence.setVisible(explains_parts)
        self.stability_section.setVisible(explains_class or has_scored_parts(result))
        self.stability_section.refresh(result)
        # While the second pane shows one of the neighbors, they stay those of the first pane.
        first_result = session.results[0]
        is_beside = first_result.pane.source != result.pane.source and first_result.prediction is not None
        self.neighbor_grid.refresh(first_result if is_beside else result)
