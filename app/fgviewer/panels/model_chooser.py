"""Choosing among the shipped models and the user's model files and Python files."""

from contextlib import suppress
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QInputDialog, QWidget

from fgcore.errors import InputError
from fgcore.inference.model_names import CHECKPOINT_SUFFIXES, is_python_model, list_model_functions
from fgcore.model_info import SHIPPED_MODELS, get_model_path
from fgviewer.session import Session
from fgviewer.state.models import get_model_title
from fgviewer.widgets.controls import ValueComboBox, escape_tooltip

MODEL_SUFFIXES = (".safetensors", ".py", *CHECKPOINT_SUFFIXES)  # a checkpoint gets instructions
MODEL_FILE_FILTER = "Models (*.safetensors *.py);;All files (*)"


def list_installed_models() -> list[str]:
    def is_installed(name: str) -> bool:
        try:
            return bool(get_model_path(name))
        except InputError:
            return False

    return [name for name in SHIPPED_MODELS if is_installed(name)]


def prompt_for_model(parent: QWidget) -> str:
    """Ask for a model file or a Python function. Returns its name, or "" if the user cancels."""
    path = QFileDialog.getOpenFileName(parent, "Open a model", "", MODEL_FILE_FILTER)[0]
    return prompt_for_function(parent, Path(path)) if is_python_model(path) else path


def prompt_for_function(parent: QWidget, path: Path) -> str:
    """FILE.py:FUNCTION for `path`, asking only if it has several functions. The file is parsed, not run."""
    function_names = []
    with suppress(InputError):  # reported when the model is loaded
        function_names = list_model_functions(path)
    if len(function_names) < 2:
        return f"{path}:{next(iter(function_names), 'load')}"
    function_name, is_accepted = QInputDialog.getItem(
        parent,
        "Open a model",
        "The function that returns fgcore.wrap_model(…):",
        function_names,
        editable=False,
    )
    return f"{path}:{function_name}" if is_accepted else ""


class ModelChooser(ValueComboBox):
    def __init__(self, session: Session) -> None:
        super().__init__("Model", self._on_model_chosen)
        self._session = session
        self._model_names = dict.fromkeys(list_installed_models())
        self.refresh()

    def refresh(self) -> None:
        current_name = self._session.store.state.pane.model
        self._model_names[current_name] = None
        items = [(name, get_model_title(name)) for name in self._model_names]
        self.set_items([*items, (None, "Your own model (.py, .safetensors)…")], current_name)
        self.setToolTip("" if current_name in SHIPPED_MODELS else escape_tooltip(current_name))

    def _on_model_chosen(self, name: str | None) -> None:
        if name := name or prompt_for_model(self):
            self._session.set_model(name)
        self.refresh()
