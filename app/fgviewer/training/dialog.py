"""The dialog that starts a training run."""

import math
from functools import partial
from pathlib import Path

from PySide6.QtCore import QFileInfo
from PySide6.QtWidgets import QCheckBox, QFileDialog, QLineEdit, QSpinBox

from fgcore.datasets.verdicts import get_verdicts_path
from fgcore.settings import GRID_RANGE, K_RANGE, UP_DIRECTIONS
from fgviewer.panels.model_chooser import list_installed_models
from fgviewer.state.models import get_model_title, is_custom_model
from fgviewer.training.process import TrainingProcess
from fgviewer.training.request import TrainingRequest
from fgviewer.widgets.controls import ValueComboBox, make_plain_label
from fgviewer.widgets.form_dialog import FormDialog, PathField
from fgviewer.window.main_window import MainWindow

MODEL_SUFFIX = ".safetensors"
TASK_TITLES = {"classes": "Classes, from the folder names", "parts": "Parts, from point labels"}
AUTOMATIC_TEXT = "Automatic"


def prompt_and_train(window: MainWindow, process: TrainingProcess) -> None:
    if process.is_active:
        window.show_panel("training")
        window.show_status("A model is training already. Stop it first.")
    else:
        TrainingDialog(window, process).open()


def path_exists(path: Path) -> bool:
    return QFileInfo.exists(str(path))  # `Path.exists` raises for some typed text, such as an overlong name


class OptionalSpinBox(QSpinBox):
    """Shows "Automatic" one step below `limits`."""

    def __init__(self, name: str, limits: tuple[int, int], tooltip: str) -> None:
        super().__init__(minimum=limits[0] - 1, maximum=limits[1])
        self.setSpecialValueText(AUTOMATIC_TEXT)
        self.setValue(self.minimum())
        self.setAccessibleName(name)
        self.setToolTip(tooltip)

    @property
    def option_value(self) -> int:
        """0 for "Automatic"."""
        return 0 if self.value() == self.minimum() else self.value()


class TrainingDialog(FormDialog):
    def __init__(self, window: MainWindow, process: TrainingProcess) -> None:
        super().__init__(window, "Train on a folder", "Train")
        self._window, self._process = window, process
        source, dataset = window.store.state.pane.source, window.session.dataset_context.dataset
        open_directory = source.dataset if source and not source.synthetic else None
        last_directory = process.request.dataset_directory if process.request else ""
        has_parts = dataset is not None and dataset.root == open_directory and bool(dataset.parts)
        task = "parts" if has_parts else "classes"

        self.dataset_field = PathField("Shapes", open_directory or last_directory)
        self.task_box = ValueComboBox("Learn", self._list_base_models)
        self.task_box.set_items(list(TASK_TITLES.items()), task)
        self.base_box = ValueComboBox("Start from", lambda _: None)
        self.up_box = ValueComboBox("Up axis", lambda _: None)
        self.up_box.set_items([("", AUTOMATIC_TEXT), *((axis, axis.upper()) for axis in UP_DIRECTIONS)], "")
        self.epochs_box = OptionalSpinBox("Epochs", (1, 100_000), "Passes over the training shapes")
        self.learning_rate_field = QLineEdit(placeholderText=AUTOMATIC_TEXT)
        self.learning_rate_field.setAccessibleName("Learning rate")
        self.learning_rate_field.setToolTip("The peak, such as 0.0005. A lower one changes the model less")
        self.grid_box = OptionalSpinBox(
            "G", GRID_RANGE, "The model's default number of cells along each side"
        )
        self.k_box = OptionalSpinBox("K", K_RANGE, "The model's default number of points kept in each cell")
        self.output_field = PathField("Model file", "")
        self.verdicts_checkbox = QCheckBox("Use my corrected labels (verdicts and part edits)")
        self.verdicts_checkbox.setChecked(True)
        self.replace_checkbox = QCheckBox("Replace the model or unfinished run of that name")
        self._add_rows()

        self.dataset_field.textChanged.connect(self._on_dataset_changed)
        self.output_field.textChanged.connect(self._on_output_changed)
        self._suggested_output = ""
        self._list_base_models(task)
        self._on_dataset_changed()
        self._on_output_changed()

    def _add_rows(self) -> None:
        hint = "One subfolder a class. Some shapes are held out to validate; test folders are not used."
        prompt_for_directory = partial(QFileDialog.getExistingDirectory, self, "Choose the shapes")
        self.form.addRow("Shapes", self.dataset_field.make_row_with_button(prompt_for_directory))
        self.form.addRow("", make_plain_label(hint, "muted", wrap=True))
        self.form.addRow("", self.verdicts_checkbox)
        self.form.addRow("Up axis", self.up_box)
        self.form.addRow("Learn", self.task_box)
        self.form.addRow("Start from", self.base_box)
        self.form.addRow("Epochs", self.epochs_box)
        self.form.addRow("Learning rate", self.learning_rate_field)
        self.form.addRow("Grid size G", self.grid_box)
        self.form.addRow("Points per cell K", self.k_box)
        self.form.addRow("Save as", self.output_field.make_row_with_button(self._prompt_for_output))
        self.form.addRow("", self.replace_checkbox)
        self.end_form()

    @property
    def request(self) -> TrainingRequest:
        verdicts_path = get_verdicts_path(self.dataset_field.path)
        uses_verdicts = self.verdicts_checkbox.isChecked() and path_exists(verdicts_path)
        return TrainingRequest(
            dataset_directory=str(self.dataset_field.path),
            model_path=str(self.output_field.path).removesuffix(MODEL_SUFFIX) + MODEL_SUFFIX,
            task=self.task_box.values[self.task_box.currentIndex()],
            base_model=self.base_box.values[self.base_box.currentIndex()],
            epoch_count=self.epochs_box.option_value,
            verdicts_path=str(verdicts_path) if uses_verdicts else "",
            up=self.up_box.values[self.up_box.currentIndex()],
            learning_rate=parse_learning_rate(self.learning_rate_field.text()),
            grid=self.grid_box.option_value,
            k=self.k_box.option_value,
            overwrite=self.replace_checkbox.isChecked(),
        )

    def accept(self) -> None:
        request = self.request
        if not self.dataset_field.text().strip() or not QFileInfo(request.dataset_directory).isDir():
            self.show_validation_error("Choose the folder that holds the shapes.")
        elif math.isnan(request.learning_rate):
            text = self.learning_rate_field.text()
            self.show_validation_error(f"The learning rate must be a number between 0 and 1, not {text!r}.")
        elif not self.output_field.text().strip() or not path_exists(self.output_field.path.parent):
            self.show_validation_error("Name a model file in a folder that exists.")
        elif self._is_name_taken() and not self.replace_checkbox.isChecked():
            self.form.setRowVisible(self.replace_checkbox, True)
            self.show_validation_error("That name is taken. Choose another, or tick Replace.")
        else:
            self._process.start(request)
            self._window.show_panel("training")
            super().accept()

    def _is_name_taken(self) -> bool:
        return path_exists(Path(self.request.model_path)) or path_exists(self.request.checkpoint_path)

    def _list_base_models(self, task: str) -> None:
        """Preselect the model that the view uses for `task`. A model wrapped from Python cannot be a base."""
        pane = self._window.store.state.pane
        current = pane.parts_model if task == "parts" else pane.model
        models = dict.fromkeys([*list_installed_models(), pane.model, pane.parts_model])
        choices = [(model, get_model_title(model)) for model in models if not is_custom_model(model)]
        selected = choices[0][0] if is_custom_model(current) else current
        self.base_box.set_items([*choices, ("", "Nothing (needs many more shapes)")], selected)

    def _prompt_for_output(self) -> str:
        options = QFileDialog.Option.DontConfirmOverwrite  # the Replace check box confirms
        file_filter = f"Models (*{MODEL_SUFFIX})"
        return QFileDialog.getSaveFileName(
            self, "Save as", self.output_field.text(), file_filter, "", options
        )[0]

    def _on_dataset_changed(self) -> None:
        directory, has_text = self.dataset_field.path, bool(self.dataset_field.text().strip())
        self.form.setRowVisible(
            self.verdicts_checkbox, has_text and path_exists(get_verdicts_path(directory))
        )
        if self.output_field.text() == self._suggested_output:
            self._suggested_output = f"{directory}{MODEL_SUFFIX}" if has_text else ""
            self.output_field.setText(self._suggested_output)

    def _on_output_changed(self) -> None:
        self.show_validation_error("")
        self.replace_checkbox.setChecked(False)
        self.form.setRowVisible(self.replace_checkbox, self._is_name_taken())


def parse_learning_rate(text: str) -> float:
    """0 for blank `text`, and NaN unless it is a number between 0 and 1 with a decimal point or comma."""
    if not text.strip():
        return 0.0
    try:
        learning_rate = float(text.replace(",", "."))
    except ValueError:
        return math.nan
    return learning_rate if 0 < learning_rate < 1 else math.nan
