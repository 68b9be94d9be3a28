"""The window's own File, Edit and Model menu entries, kept in sync with the state."""

from functools import partial

from fgcore.settings import GRID_RANGE, K_RANGE
from fgviewer.panels.model_chooser import list_installed_models, prompt_for_model
from fgviewer.session import Session
from fgviewer.viewport.erase_tool import EraseTool
from fgviewer.viewport.viewport import Viewport
from fgviewer.widgets.controls import escape_menu_text
from fgviewer.window.documents import DocumentController
from fgviewer.window.figure_dialog import FigureDialog
from fgviewer.window.menu_bar import MenuBar
from fgviewer.window.notifier import Notifier


class WindowActions:
    def __init__(
        self,
        session: Session,
        viewport: Viewport,
        menus: MenuBar,
        notifier: Notifier,
        documents: DocumentController,
    ) -> None:
        self._session, self._store, self._viewport = session, session.store, viewport
        self._menus, self._notifier, self._documents = menus, notifier, documents
        self._erase_tool = EraseTool(session, viewport)
        self._add_file_actions()
        self._add_edit_actions()
        self._add_model_actions()
        self._store.subscribe(lambda state, old_state: self._update_enabled())
        self._update_enabled()

    def choose_model_file(self) -> None:
        if name := prompt_for_model(self._viewport):
            self._session.set_model(name)

    def _add_file_actions(self) -> None:
        documents, add_action = self._documents, partial(self._menus.add_action, "File")
        add_action("Open…", documents.prompt_for_files, "Ctrl+O")
        add_action("Open folder…", documents.prompt_for_directory, "Ctrl+Shift+O")
        self._menus.get_menu("File/Open recent").aboutToShow.connect(self._populate_recent_menu)
        add_action("Choose columns…", documents.prompt_for_columns)
        self._menus.add_separator("File")
        add_action("Next shape", partial(self._session.step, 1), "Right")
        add_action("Previous shape", partial(self._session.step, -1), "Left")
        self._menus.add_separator("File")
        add_action("Save workspace", lambda: documents.save_workspace(documents.workspace_path), "Ctrl+S")
        add_action("Save workspace as…", documents.save_workspace, "Ctrl+Shift+S")
        self._export_figure = self._menus.add_action(
            "File/Export", "Figure (PNG)…", lambda: FigureDialog(self._viewport, documents).open(), "Ctrl+P"
        )

    def _add_edit_actions(self) -> None:
        add_action = partial(self._menus.add_action, "Edit")
        self._undo = add_action("Undo", self._store.undo, "Ctrl+Z")
        self._redo = add_action("Redo", self._store.redo, "Ctrl+Shift+Z")
        self._menus.get_menu("Edit").aboutToShow.connect(partial(self._update_history_texts, True))
        self._menus.get_menu("Edit").aboutToHide.connect(partial(self._update_history_texts, False))
        self._menus.add_separator("Edit")
        self.erase_action = add_action("Erase cells in a box…", self._erase_tool.start, "X")
        restore_cells = partial(self._store.change_pane, "Restore cells", erased=())
        self._restore_cells = add_action("Restore erased cells", restore_cells, "Shift+X")

    def _add_model_actions(self) -> None:
        for name in list_installed_models():
            self._menus.add_action("Model/Use", name, partial(self._session.set_model, name))
        self._menus.add_action("Model/Use", "A model file…", self.choose_model_file)
        add_action = partial(self._menus.add_action, "Model")
        add_action("Reload the model", self._session.reload_model)
        self._menus.add_separator("Model")
        add_action("Finer grid", partial(self._step_setting, "grid", 4, GRID_RANGE), "]")
        add_action("Coarser grid", partial(self._step_setting, "grid", -4, GRID_RANGE), "[")
        add_action("Keep more points", partial(self._step_setting, "k", 1, K_RANGE), "=")
        add_action("Keep fewer points", partial(self._step_setting, "k", -1, K_RANGE), "-")
        add_action("Use the paper's rule for K", self._session.apply_paper_k)
        use_defaults = partial(self._store.change_settings, "Use defaults", grid=None, k=None, points=None)
        add_action("Use the model's G, K and N", use_defaults, "Ctrl+0")
        self._menus.add_separator("Model")

    def _update_enabled(self) -> None:
        pane = self._store.state.pane
        self._undo.setEnabled(self._store.undo_label is not None)
        self._redo.setEnabled(self._store.redo_label is not None)
        self._restore_cells.setEnabled(bool(pane.erased))
        self._export_figure.setEnabled(pane.source is not None)

    def _update_history_texts(self, with_labels: bool) -> None:
        entries = (self._undo, "Undo", self._store.undo_label), (self._redo, "Redo", self._store.redo_label)
        for action, verb, label in entries:
            action.setText(escape_menu_text(f"{verb}: {label}") if with_labels and label else verb)

    def _populate_recent_menu(self) -> None:
        menu, documents = self._menus.get_menu("File/Open recent"), self._documents
        menu.clear()
        for path in documents.recent:
            menu.addAction(escape_menu_text(str(path)), partial(documents.open_paths, [path]))
        menu.addSeparator()
        menu.addAction("Clear the list", documents.clear_recent).setEnabled(bool(documents.recent))

    def _step_setting(self, name: str, step: int, limits: tuple[int, int]) -> None:
        if (result := self._session.result) is None:
            return
        if result.info.has_fixed_grid:
            self._notifier.show_status("This model's G and K are fixed.")
            return
        current = getattr(self._store.state.pane.settings, name) or getattr(result.settings, name)
        value = min(max(current + step, limits[0]), limits[1])
        self._store.change_settings(f"Change {name[0].upper()}", **{name: value})
