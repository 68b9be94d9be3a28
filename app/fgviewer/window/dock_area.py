"""An area of tabbed panels, each built when it is first shown."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import QSignalBlocker, QSize, Qt, Signal
from PySide6.QtGui import QResizeEvent, QShowEvent
from PySide6.QtWidgets import QMenu, QScrollArea, QTabWidget, QToolButton, QWidget

from fgviewer.widgets import theme
from fgviewer.widgets.controls import escape_menu_text, make_tool_button, set_style_role
from fgviewer.widgets.layouts import make_row

MIN_SIZE = QSize(240, 100)


class PanelPage(QScrollArea):
    def __init__(self, key: str, title: str, factory: Callable[[], QWidget], parent: QWidget) -> None:
        super().__init__(parent)
        self.key, self.title, self._factory = key, title, factory
        self._content: QWidget | None = None
        self.setWidgetResizable(True)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.hide()

    def get_content(self) -> QWidget:
        if self._content is None:
            self._content = self._factory()
            self.setWidget(self._content)
        return self._content


class PanelArea(QTabWidget):
    page_selected = Signal(str)  # panel key
    close_requested = Signal()
    maximize_requested = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("area")
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        self.setMinimumSize(MIN_SIZE)
        self.tabBar().setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.pages: Sequence[PanelPage] = ()
        self._fitted_layout_key: object = None
        self._is_started = self._is_maximized = False
        self._overflow_button = self._make_button(self._show_overflow_menu, "All tabs")
        self.maximize_button = self._make_button(self.maximize_requested.emit, "Maximize or restore (Ctrl+M)")
        self.close_button = self._make_button(
            self.close_requested.emit, "Hide. View > Panels shows it again."
        )
        corner = QWidget()
        buttons = make_row(self._overflow_button, self.maximize_button, self.close_button, spacing=0)
        buttons.setContentsMargins(0, 0, 3, 2)
        corner.setLayout(buttons)
        self.setCornerWidget(corner)
        self.currentChanged.connect(self._on_current_changed)
        self.tabBarDoubleClicked.connect(self.maximize_requested)
        self.hide()

    @property
    def current_page(self) -> PanelPage | None:
        page = self.currentWidget()
        return page if isinstance(page, PanelPage) else None

    def remove_pages_except(self, pages: Sequence[PanelPage]) -> None:
        with QSignalBlocker(self):
            for page in set(self.pages) - set(pages):
                self.removeTab(self.indexOf(page))

    def set_pages(self, pages: Sequence[PanelPage], current_key: str | None) -> None:
        """Insert the missing `pages` as tabs. The first is selected if none has `current_key`."""
        with QSignalBlocker(self):
            for index, page in enumerate(pages):
                if self.indexOf(page) != index:
                    self.insertTab(index, page, escape_menu_text(page.title))
            self.pages = pages
            self.setCurrentIndex(next((i for i, page in enumerate(pages) if page.key == current_key), 0))
        self._fit_tabs()

    def set_maximized(self, is_maximized: bool) -> None:
        if is_maximized != self._is_maximized:
            self._is_maximized = is_maximized
            self.update_icons()

    def start(self) -> None:
        """Allow panels and icons to be built. Until now they would have delayed the first paint."""
        self._is_started = True
        self.update_icons()
        self.build_current_page()

    def build_current_page(self) -> None:
        if self._is_started and self.isVisible() and self.current_page is not None:
            self.current_page.get_content()

    def update_icons(self) -> None:
        if self._is_started:
            maximize_icon = "mdi6.arrow-collapse" if self._is_maximized else "mdi6.arrow-expand"
            self.maximize_button.setIcon(theme.get_icon(maximize_icon))
            self.close_button.setIcon(theme.get_icon("mdi6.close"))
            self._overflow_button.setIcon(theme.get_icon("mdi6.chevron-down"))

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self.build_current_page()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit_tabs()

    def _make_button(self, on_click: Callable[[], object], tooltip: str) -> QToolButton:
        button = make_tool_button("", on_click, "icon", tooltip)
        button.setAccessibleName(tooltip)
        button.setFixedSize(22, 22)
        button.setIconSize(QSize(14, 14))
        return button

    def _fit_tabs(self) -> None:
        available_width = self.width() - 2 * self.close_button.width() - 3
        tab_bar, layout_key = self.tabBar(), (available_width, [page.key for page in self.pages])
        if layout_key == self._fitted_layout_key:
            return
        self._fitted_layout_key = layout_key
        for role in (None, "compact"):
            set_style_role(tab_bar, role)
            tab_bar.setIconSize(tab_bar.iconSize())  # invalidates the cached tab sizes
            if fits := tab_bar.sizeHint().width() <= available_width:
                break
        self._overflow_button.setVisible(not fits)

    def _show_overflow_menu(self) -> None:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        for page in self.pages:
            menu.addAction(escape_menu_text(page.title), partial(self.setCurrentWidget, page))
        menu.popup(self._overflow_button.mapToGlobal(self._overflow_button.rect().bottomLeft()))

    def _on_current_changed(self) -> None:
        if (page := self.current_page) is not None:
            self.page_selected.emit(page.key)
            self.build_current_page()
