"""A drop-down in which several models can be checked."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMenu, QPushButton

from fgcore.errors import InputError
from fgviewer.panels.model_chooser import list_installed_models, prompt_for_model
from fgviewer.session import Session
from fgviewer.state.models import get_model_title
from fgviewer.state.view import ViewState, apply_model
from fgviewer.widgets.controls import escape_menu_text, escape_tooltip

BUTTON_WIDTH, MAX_TEXT_WIDTH = 144, 112  # pixels


def make_unique_titles(names: Sequence[str]) -> dict[str, str]:
    """Map model names to titles. Files of the same name get their directory's name, or their whole path."""
    titles = {name: get_model_title(name) for name in names}
    for qualify in (lambda name: str(Path(Path(name).parent.name, get_model_title(name))), str):
        counts = Counter(titles.values())
        titles = {name: title if counts[title] == 1 else qualify(name) for name, title in titles.items()}
    return titles


class ModelSelector(QPushButton):
    """Offers the shipped models and those that the view has used. The default is the view's models."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._offered_names = dict.fromkeys(list_installed_models())
        self._chosen_names: list[str] | None = None
        self._displayed_names: list[str] = []
        self.setAccessibleName("Models to measure")
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setFixedWidth(BUTTON_WIDTH)
        self.setMenu(menu := QMenu(self))
        menu.aboutToShow.connect(self._populate_menu)
        session.store.subscribe(lambda state, old_state: self._update_displayed_names(state))
        self._update_displayed_names(session.store.state)

    @property
    def names(self) -> list[str]:
        return self._chosen_names or self._displayed_names

    def set_chosen_names(self, names: Sequence[str] | None) -> None:
        """Check `names`. With none, follow the view's models."""
        self._chosen_names = list(dict.fromkeys(names or ()))
        self._offered_names |= dict.fromkeys(self._chosen_names)
        self._update_text()

    def _update_displayed_names(self, state: ViewState) -> None:
        names = list(dict.fromkeys(pane.without_scan().model for pane in state.panes))
        if names != self._displayed_names:
            self._displayed_names = names
            self._offered_names |= dict.fromkeys(names)
            self._update_text()

    def _update_text(self) -> None:
        titles = list(make_unique_titles(self.names).values())
        text = titles[0] if len(titles) == 1 else f"{len(titles)} models"
        elided_text = self.fontMetrics().elidedText(text, Qt.TextElideMode.ElideMiddle, MAX_TEXT_WIDTH)
        self.setText(escape_menu_text(elided_text))
        self.setToolTip(escape_tooltip(f"Models to measure: {', '.join(titles)}"))

    def _populate_menu(self) -> None:
        menu = self.menu()
        menu.clear()
        for name, title in make_unique_titles(list(self._offered_names)).items():
            action = menu.addAction(escape_menu_text(title), partial(self._toggle_model, name))
            action.setCheckable(True)
            action.setChecked(name in self.names)
        menu.addSeparator()
        menu.addAction("Your own model (.py, .safetensors)…", self._add_model_file)

    def _toggle_model(self, name: str) -> None:
        others = [other for other in self.names if other != name]
        self.set_chosen_names(others if name in self.names else [*others, name])

    def _add_model_file(self) -> None:
        if not (name := prompt_for_model(self)):
            return
        try:
            name = apply_model(self._session.store.state.pane, name).model  # validates a model file's header
        except (InputError, OSError) as error:
            self._session.failed.emit(str(error))
            return
        self._session.resources.allow_model(name)
        self.set_chosen_names([*self.names, name])
