"""The verdict controls for the current or the selected samples: kind, corrected label and note."""

from dataclasses import replace
from functools import partial
from itertools import batched

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtWidgets import QLineEdit, QPushButton, QWidget

from fgcore.datasets.verdicts import KINDS
from fgviewer.widgets.controls import ValueComboBox, make_plain_label, make_tool_button, set_optional_text
from fgviewer.widgets.layouts import make_column, make_row
from fgviewer.workbench import labeling
from fgviewer.workbench.controller import WorkbenchController

NOTE_SAVE_DELAY_MS = 300  # after the last keystroke


class VerdictBox(QWidget):
    editing_finished = Signal()  # keys should act on the samples again

    def __init__(self, controller: WorkbenchController) -> None:
        super().__init__()
        self._model = model = controller.model
        self._note_sample_name: str | None = None
        self.buttons: dict[str, QPushButton] = {}
        for index, kind in enumerate(KINDS):
            button = self.buttons[kind] = QPushButton(f"{index + 1}  {kind.capitalize()}")
            button.setCheckable(True)
            button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            button.setStyleSheet("font-size: 11px; padding: 3px 5px; text-align: left")
            button.setToolTip(f"Give this verdict ({index + 1}), or remove it (0)")
            button.clicked.connect(partial(self._on_button_clicked, kind))
        self.selection_label = make_plain_label("", "heading")
        self.label_box = ValueComboBox("Corrected class", self._on_label_chosen)
        self.label_box.setToolTip("Relabel (5): the class for corrected metrics and for training")
        self.label_box.setPlaceholderText("Several labels")
        self.label_box.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.note = QLineEdit(placeholderText="Note (V)")
        self.note.setAccessibleName("Note")
        self.part_buttons = QWidget()
        self.part_buttons.setLayout(
            make_row(
                make_plain_label("Parts:", "muted"),
                *(
                    make_tool_button(text, partial(edit_parts, model), tooltip=tooltip)
                    for text, edit_parts, tooltip in (
                        (
                            "Swap",
                            labeling.swap_worst_part_pairs,
                            "Exchange two part labels where they look swapped",
                        ),
                        ("Accept", labeling.accept_predicted_parts, "Take the predicted parts as the labels"),
                        ("Restore", labeling.revert_part_edits, "Go back to the data set's part labels"),
                    )
                ),
                None,
                spacing=2,
            )
        )
        fields = make_row((self.label_box, 1), (self.note, 1), spacing=3)
        button_rows = [
            (make_row(*((button, 1) for button in pair), spacing=3), 1)
            for pair in batched(self.buttons.values(), 2, strict=True)
        ]
        self.rows = make_column(*button_rows, (fields, 1), self.part_buttons, spacing=3)
        self.setLayout(make_column(self.selection_label, self.rows, spacing=3))
        self._note_timer = QTimer(self, singleShot=True, interval=NOTE_SAVE_DELAY_MS)
        self._note_timer.timeout.connect(self._save_note)
        self.note.textEdited.connect(lambda: self._note_timer.start())
        self.note.returnPressed.connect(self.editing_finished)
        for signal in (self.note.editingFinished, controller.window.closing, model.dataset_closing):
            signal.connect(self._save_pending_note)
        for signal in (model.changed, model.view_changed, model.corrections_changed):
            signal.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        model, names = self._model, self._model.target_names
        note_sample_name = names[0] if len(names) == 1 else None
        if note_sample_name != self._note_sample_name:
            self._save_pending_note()
        self._note_sample_name = note_sample_name
        verdicts = [model.verdict_store.verdicts.get(name) for name in names]
        kinds = {verdict and verdict.kind for verdict in verdicts}
        for kind, button in self.buttons.items():
            button.setEnabled(bool(names))
            button.setChecked(kinds == {kind})
        set_optional_text(
            self.selection_label, f"For the {len(names):,} selected samples" if len(names) > 1 else ""
        )

        labels = {verdict.corrected_label if verdict else None for verdict in verdicts} or {None}
        choices = dict.fromkeys([*model.list_label_choices().values(), *filter(None, labels)])
        items = [(None, "Keep label"), *((name, name) for name in choices)]
        self.label_box.set_items(items, next(iter(labels)) if len(labels) == 1 else "")
        self.label_box.setEnabled(bool(names))
        self.part_buttons.setVisible(model.run is not None and bool(model.run.evaluation.parts))

        verdict = verdicts[0] if note_sample_name else None
        note = verdict.note if verdict else ""
        if not self._note_timer.isActive() and self.note.text() != note:
            self.note.setText(note)
            self.note.setCursorPosition(0)
        self.note.setEnabled(verdict is not None)

    def _on_button_clicked(self, kind: str, checked: bool = False) -> None:
        self._save_pending_note()
        labeling.set_verdict(self._model, kind)
        self._refresh()  # a click toggles the button even if the verdict is unchanged

    def _on_label_chosen(self, label: str | None) -> None:
        self._save_pending_note()
        labeling.relabel_samples(self._model, label)

    def _save_pending_note(self) -> None:
        if self._note_timer.isActive():
            self._save_note()

    def _save_note(self) -> None:
        self._note_timer.stop()
        store, name = self._model.verdict_store, self._note_sample_name
        if name is not None and (verdict := store.verdicts.get(name)):
            store.save_changes(None, {name: replace(verdict, note=self.note.text())})
