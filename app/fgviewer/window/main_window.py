"""The main window, and the interface through which features extend it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from PySide6.QtCore import QByteArray, QEvent, QSettings, QSize, Qt, Signal
from PySide6.QtGui import QAction, QActionGroup, QCloseEvent, QDragEnterEvent, QDropEvent, QGuiApplication
from PySide6.QtWidgets import QMainWindow, QWidget

from fgviewer.features import FEATURES
from fgviewer.panels.cell_panel import CellPanel
from fgviewer.panels.grid_panel import GridPanel
from fgviewer.panels.parts_panel import PartsPanel
from fgviewer.panels.pose_panel import PosePanel
from fgviewer.panels.prediction_panel import PredictionPanel
from fgviewer.session import Session
from fgviewer.state.view import ViewState
from fgviewer.viewport.figure import render_figure
from fgviewer.viewport.figure_options import FigureOptions
from fgviewer.viewport.viewport import Viewport
from fgviewer.widgets import theme
from fgviewer.widgets.layouts import make_column
from fgviewer.window.action_search import ActionSearchDialog
from fgviewer.window.actions import WindowActions
from fgviewer.window.banner import Banner
from fgviewer.window.dock_layout import DockLayout
from fgviewer.window.documents import DocumentController, write_png
from fgviewer.window.header_bar import HeaderBar
from fgviewer.window.help_dialogs import show_about, show_shortcuts
from fgviewer.window.layout_actions import add_layout_actions
from fgviewer.window.menu_bar import MenuBar, Shortcut
from fgviewer.window.status_bar import StatusBar
from fgviewer.window.task_layouts import expand_area
from fgviewer.window.view_actions import ViewActions
from fgviewer.window.welcome_panel import WelcomePanel

MAX_INITIAL_SIZE = QSize(1920, 1080)
STATUS_DURATION_MS = 6000
WELCOME_PANEL = "start"
BUILT_IN_PANELS = {  # the class, and its area in the "inspect" layout
    "prediction": (PredictionPanel, "prediction"),
    "grid": (GridPanel, "grid"),
    "pose": (PosePanel, "right"),
    "parts": (PartsPanel, "right"),
    "cell": (CellPanel, "right"),
}


class MainWindow(QMainWindow):
    started = Signal()  # once, after the first paint
    closing = Signal()
    theme_changed = Signal()
    layout_changed = Signal(str)

    def __init__(self, session: Session, preferences: QSettings, paths: Sequence[Path] = ()) -> None:
        theme.apply_theme(str(preferences.value("theme", "system")))
        super().__init__()
        self.session, self.store, self.jobs = session, session.store, session.jobs
        self.preferences = preferences
        self.errors: list[str] = []
        self._initial_paths = paths
        self._is_started = self._is_closed = self._closes_after_save = False
        self._shown_notices: set[str] = set()
        self._welcome_actions: list[tuple[str, Callable[[], object]]] = []
        self.setWindowTitle("fgviewer")
        self.setAcceptDrops(True)
        self.view, self.menus, self.status = Viewport(session), MenuBar(self), StatusBar(session)
        self.banner = Banner()
        self.documents = DocumentController(session, preferences, self.view, self, self)
        self._build_widgets()
        self._install_panels_and_features()
        self._add_closing_actions()
        self._restore_geometry()
        self._connect_signals()

    def add_panel(
        self,
        key: str,
        title: str,
        area: str | Mapping[str, str],
        factory: Callable[[], QWidget],
        visible: bool = True,
    ) -> None:
        """Add a tab, whose widget `factory` builds when it is first shown.

        `area` is "left", "bottom" or "right" for a panel of every layout, or maps the names of the panel's
        layouts to its area in each. Unless `visible`, the panel does not open its area until `show_panel`.
        """
        self.dock_layout.add_panel(
            key, title, expand_area(area) if isinstance(area, str) else area, factory, visible
        )
        self.menus.add_action("View/Panels", title, partial(self.show_panel, key))

    def panel(self, key: str) -> Any:
        """Return a panel's widget, building it if necessary."""
        return self.dock_layout.pages[key].get_content()

    def show_panel(self, key: str) -> None:
        """Open and select a panel. The layout changes only if the current one lacks the panel."""
        self.dock_layout.show_panel(key)

    def set_panel_available(self, key: str, is_available: bool) -> None:
        """Remove or restore a panel's tab. An area without tabs is hidden."""
        self.dock_layout.set_panel_available(key, is_available)

    def maximize_panel(self, key: str | None) -> None:
        self.dock_layout.maximize_panel(key)

    @property
    def layout_name(self) -> str:
        return self.dock_layout.layout_name

    def set_layout(self, name: str) -> None:
        """Switch to the "inspect", "errors" or "labels" layout."""
        self.dock_layout.set_layout(name)

    def add_action(
        self,
        menu: str,
        text: str,
        slot: Callable[..., Any],
        shortcut: Shortcut = None,
        checkable: bool = False,
    ) -> QAction:
        return self.menus.add_action(menu, text, slot, shortcut, checkable)

    def action(self, text: str) -> QAction:
        return self.menus.find_action(text)

    def add_welcome_action(self, text: str, slot: Callable[[], object]) -> None:
        """Add a button to the Start panel, which closes before `slot` runs."""

        def run_slot() -> None:
            self.set_panel_available(WELCOME_PANEL, False)
            slot()

        self._welcome_actions.append((text, run_slot))

    def add_workspace_data(
        self, key: str, save: Callable[[Path], Any], restore: Callable[[Any, Path], object]
    ) -> None:
        """`save(directory)` returns a JSON value, which is later passed to `restore(value, directory)`."""
        self.documents.feature_data[key] = (save, restore)

    def open_paths(self, paths: Iterable[Path | str]) -> None:
        self.documents.open_paths(paths)

    def prompt_for_save_path(self, title: str, suggested_name: str, filters: str) -> Path | None:
        return self.documents.prompt_for_save_path(title, suggested_name, filters)

    def show_error(self, text: str) -> None:
        self._closes_after_save = False  # the user must see a failed save
        self.errors.append(text)
        self.banner.show_message(text, is_error=True)

    def show_notice(self, text: str) -> None:
        self.banner.show_message(text, is_error=False)

    def show_status(self, text: str) -> None:
        self.status.showMessage(text, STATUS_DURATION_MS)

    def save_figure(self, path: Path, size: tuple[int, int] | None = None, transparent: bool = False) -> None:
        """Write the 3D view and its legend as a PNG. The default `size` is twice the view's."""
        options = FigureOptions(
            size or (2 * self.view.width(), 2 * self.view.height()), "transparent" if transparent else "white"
        )
        write_png(render_figure(self.view, options), path)

    def is_idle(self) -> bool:
        return self._is_started and self.session.is_idle()

    def set_theme(self, choice: str) -> None:
        self.preferences.setValue("theme", choice)
        self._apply_theme()

    def event(self, event: QEvent) -> bool:
        # One frame then shows both a slider's new position and its result.
        if event.type() == QEvent.Type.UpdateRequest:
            self.session.wait_for_result()
        return super().event(event)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        self.open_paths(url.toLocalFile() for url in event.mimeData().urls() if url.isLocalFile())
        event.acceptProposedAction()

    def closeEvent(self, event: QCloseEvent) -> None:
        if self.jobs.saving and not self._closes_after_save:
            self._closes_after_save = True
            self.show_notice("The window closes when the file is written. Quit again to go without it.")
            event.ignore()
            return
        if not self._is_closed:
            self._is_closed = True
            self.closing.emit()
            self.preferences.setValue("geometry", self.saveGeometry())
            self.dock_layout.save_preferences()
            self.preferences.sync()
            self.hide()
            self.session.close()
            # Left to the garbage collector, VTK frees its GL objects too late and crashes on real GPUs.
            self.view.canvas.close()
        super().closeEvent(event)

    def _build_widgets(self) -> None:
        self._actions = WindowActions(self.session, self.view, self.menus, self, self.documents)
        self.add_action("Edit", "Cancel or deselect", self._cancel, "Esc")
        view_actions = ViewActions(self.session, self.view, self.menus, self._actions.erase_action)
        view_actions.parts_shown.connect(partial(self.show_panel, "parts"))
        self.toolbar = view_actions.toolbar
        view_with_toolbar = QWidget()
        view_with_toolbar.setLayout(make_column(self.toolbar, (self.view, 1), spacing=0))
        view_with_toolbar.setFocusProxy(self.view.canvas)
        self.dock_layout = DockLayout(view_with_toolbar, self.preferences)
        search_action = self.add_action("Help", "Search actions…", self._search_actions, "Ctrl+K")
        self.header = HeaderBar(self.menus, add_layout_actions(self.menus, self.dock_layout), search_action)
        self.setMenuWidget(self.header)
        self.setCentralWidget(central_widget := QWidget())
        central_widget.setLayout(make_column((self.dock_layout, 1), self.banner, spacing=0))
        self.setStatusBar(self.status)

    def _install_panels_and_features(self) -> None:
        make_welcome_panel = partial(
            WelcomePanel, self.documents, self._actions.choose_model_file, self._welcome_actions
        )
        self.add_panel(WELCOME_PANEL, "Start", {"inspect": "left"}, make_welcome_panel)
        for key, (panel_class, area) in BUILT_IN_PANELS.items():
            areas = {"inspect": area, "errors": "below"}
            self.add_panel(key, key.capitalize(), areas, partial(panel_class, self.session))
        self.set_panel_available("cell", False)
        if self._initial_paths:
            self.set_panel_available(WELCOME_PANEL, False)
        else:
            self.dock_layout.select_panel(WELCOME_PANEL)
        for feature in FEATURES:
            import_module(feature).install(self)
        # Last, so that it overrides a layout that a feature selects while it is restored.
        self.add_workspace_data("layout", lambda _: self.layout_name, lambda name, _: self.set_layout(name))
        for key in ("parts", "prediction", "grid", "cell"):  # after the features' painting tools
            self.dock_layout.assign_area(key, "labels", "right")

    def _add_closing_actions(self) -> None:
        """Add the menu entries that belong below those of the features."""
        theme_group = QActionGroup(self)
        for choice in theme.CHOICES:
            action = self.add_action("View/Theme", choice.capitalize(), partial(self.set_theme, choice))
            action.setCheckable(True)
            action.setChecked(choice == self.preferences.value("theme", "system"))
            theme_group.addAction(action)
        self.add_action(
            "Help", "Keys and mouse", lambda: show_shortcuts(self, self.menus.list_actions()), "F1"
        )
        self.add_action("Help", "Getting started", partial(self.show_panel, WELCOME_PANEL))
        self.add_action("Help", "About fgviewer", lambda: show_about(self, self.session.result))
        self.menus.add_separator("File")
        self.add_action("File", "Quit", self.close, "Ctrl+Q").setMenuRole(QAction.MenuRole.QuitRole)

    def _restore_geometry(self) -> None:
        geometry = self.preferences.value("geometry")
        if not (isinstance(geometry, QByteArray) and self.restoreGeometry(geometry)):
            available_size = QGuiApplication.primaryScreen().availableSize()
            self.resize(available_size.boundedTo(MAX_INITIAL_SIZE))
            if self.size() == available_size:  # the title bar would push it off the screen
                self.setWindowState(Qt.WindowState.WindowMaximized)

    def _connect_signals(self) -> None:
        queued = Qt.ConnectionType.QueuedConnection
        self.session.failed.connect(self.show_error)
        self.session.result_changed.connect(self._on_result_changed)
        self.jobs.changed.connect(self._show_model_notices)
        self.jobs.changed.connect(self._close_if_saved, queued)
        self.store.subscribe(self._on_state_changed)
        self.session.model_recovered.connect(self.banner.hide)
        self.documents.opening.connect(self.banner.hide)
        self.dock_layout.layout_changed.connect(self.layout_changed)
        QGuiApplication.styleHints().colorSchemeChanged.connect(self._apply_theme)
        self.view.canvas.drawn.connect(self._finish_startup, queued)

    def _finish_startup(self) -> None:
        """Do the work that the first paint did not need."""
        if self._is_started or self._is_closed:
            return
        self._is_started = True
        self.view.canvas.drawn.disconnect(self._finish_startup)
        if self._initial_paths:
            self.open_paths(self._initial_paths)
        else:
            self.documents.open_sample()
        self.toolbar.update_icons()
        self.header.update_icons()
        self.dock_layout.start()
        self.view.canvas.setFocus()
        self.started.emit()

    def _search_actions(self) -> None:
        ActionSearchDialog(self, self.menus.list_actions()).show()

    def _cancel(self) -> None:
        if self.view.canvas.cancel_stroke():
            return
        if self.banner.isVisible() and self.view.canvas.box is None:
            self.banner.hide()
        elif not (self.view.isVisible() and self.view.cancel()):
            self.maximize_panel(None)

    def _close_if_saved(self) -> None:
        if self._closes_after_save and not self.jobs.saving:
            self.close()

    def _apply_theme(self) -> None:
        theme.apply_theme(str(self.preferences.value("theme", "system")))
        self.view.apply_theme()
        for widget in (self.toolbar, self.header, self.dock_layout):
            widget.update_icons()
        self.theme_changed.emit()
        self.update()

    def _on_state_changed(self, state: ViewState, old_state: ViewState) -> None:
        self.dock_layout.set_pane_count(len(state.panes))
        if state.cell is None:
            self.set_panel_available("cell", False)
        elif state.cell != old_state.cell:
            self.set_panel_available("cell", True)
            if state.panes == old_state.panes and self.dock_layout.maximized is None:
                self.show_panel("cell")

    def _on_result_changed(self) -> None:
        source = self.session.result and self.session.result.pane.source
        # Qt treats "[*]" in a title as a placeholder unless it is doubled.
        title = f"{source.title.replace('[*]', '[*][*]')} – fgviewer" if source else "fgviewer"
        if title != self.windowTitle():
            self.setWindowTitle(title)
            if source and not source.synthetic:
                self.set_panel_available(WELCOME_PANEL, False)
        self._show_model_notices()

    def _show_model_notices(self) -> None:
        """Show each notice of the loaded models, such as a fallback from the GPU, once."""
        notices = self.session.resources.get_notices()
        if new_notices := [notice for notice in notices if notice not in self._shown_notices]:
            self._shown_notices.update(new_notices)
            self.show_notice(" ".join(new_notices))
