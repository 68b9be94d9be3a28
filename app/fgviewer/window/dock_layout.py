"""Arranges the panels around the 3D view, differently for each task layout."""

from collections.abc import Callable, Mapping
from functools import partial

from PySide6.QtCore import QSettings, Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QApplication, QSplitter, QWidget

from fgviewer.widgets.layouts import make_row
from fgviewer.window.dock_area import PanelArea, PanelPage
from fgviewer.window.layout_preferences import LayoutState, read_layout_states, write_layout_states
from fgviewer.window.task_layouts import DEFAULT_LAYOUT, TASK_LAYOUTS, compute_default_extents

VIEW = "view"
AREAS = ("left", "center", "below", "bottom", "grid", "prediction", "right")
# The same tree serves every layout, because reparenting the 3D view would destroy its OpenGL context.
# Children precede their parents. In each splitter, the last visible child without a default extent stretches.
SPLITTERS = {
    "view column": (Qt.Orientation.Vertical, (VIEW, "below")),
    "upper row": (Qt.Orientation.Horizontal, ("left", "center", "view column")),
    "main": (Qt.Orientation.Vertical, ("upper row", "bottom")),
    "side": (Qt.Orientation.Vertical, ("grid", "prediction", "right")),
    "root": (Qt.Orientation.Horizontal, ("main", "side")),
}


class DockLayout(QWidget):
    layout_changed = Signal(str)
    maximized_changed = Signal(bool)

    def __init__(self, view: QWidget, preferences: QSettings) -> None:
        super().__init__()
        self._preferences = preferences
        self._states = read_layout_states(preferences)
        self.layout_name = DEFAULT_LAYOUT
        self.maximized: str | None = None  # an area's name, or VIEW
        self._pane_count = 1
        self.pages: dict[str, PanelPage] = {}
        self.areas = {name: PanelArea() for name in AREAS}
        self._placements: dict[str, dict[str, str]] = {name: {} for name in TASK_LAYOUTS}  # panel key to area
        self._unavailable: set[str] = set()
        self._opening_panels: set[str] = set()  # those that open their area by default
        self._widgets: dict[str, QWidget] = {VIEW: view, **self.areas}
        self._splitters: dict[str, QSplitter] = {}
        for name, (orientation, children) in SPLITTERS.items():
            splitter = QSplitter(orientation, childrenCollapsible=False, handleWidth=4)
            splitter.setObjectName("areas")
            for child in children:
                splitter.addWidget(self._widgets[child])
            splitter.splitterMoved.connect(partial(self._store_extents, name))
            self._widgets[name] = self._splitters[name] = splitter
        for name, area in self.areas.items():
            area.page_selected.connect(partial(self._store_current_tab, name))
            area.close_requested.connect(partial(self.close_area, name))
            area.maximize_requested.connect(partial(self._toggle_maximized, name))
        self.setLayout(make_row(self._splitters["root"]))

    def add_panel(
        self, key: str, title: str, areas: Mapping[str, str], factory: Callable[[], QWidget], visible: bool
    ) -> None:
        """Register a panel. `areas` maps layout names to area names; `visible` opens those areas."""
        if not areas:
            raise ValueError(f"panel {key!r}: `areas` names no layout")
        self.pages[key] = PanelPage(key, title, factory, self)
        if visible:
            self._opening_panels.add(key)
        for layout, area in areas.items():
            self.assign_area(key, layout, area)

    def assign_area(self, key: str, layout: str, area: str) -> None:
        """Make a registered panel the last tab of `area` in `layout`."""
        if layout not in TASK_LAYOUTS or area not in AREAS:
            raise ValueError(
                f"panel {key!r}: expected a layout in {tuple(TASK_LAYOUTS)} and an area in {AREAS}, "
                f"got {layout!r} and {area!r}"
            )
        self._placements[layout][key] = area
        if layout == self.layout_name:
            self._rearrange()

    def set_layout(self, name: str) -> None:
        if name not in TASK_LAYOUTS:
            raise ValueError(f"layout {name!r} is not one of {tuple(TASK_LAYOUTS)}")
        previous, self.layout_name = self.layout_name, name
        self._set_maximized(None)
        if name != previous:
            self.layout_changed.emit(name)

    def show_panel(self, key: str) -> None:
        """Open and select a panel. Switch to the first layout that has it, if the current one does not."""
        self._unavailable.discard(self.pages[key].key)
        layout = next(name for name in (self.layout_name, *TASK_LAYOUTS) if key in self._placements[name])
        area, state = self._placements[layout][key], self._states[layout]
        state.is_open[area], state.current_tabs[area] = True, key
        if layout == self.layout_name and area == self.maximized:
            self._rearrange()
        else:
            self.set_layout(layout)

    def select_panel(self, key: str) -> None:
        """Make a panel its area's current tab in the current layout, without opening the area."""
        if area := self._placements[self.layout_name].get(key):
            self._store_current_tab(area, key)
            self._rearrange()

    def set_panel_available(self, key: str, is_available: bool) -> None:
        if is_available == (key in self._unavailable):
            self._unavailable ^= {key}
            self._rearrange()

    def set_pane_count(self, pane_count: int) -> None:
        """Adapt the default sizes to the number of panes in the 3D view."""
        if pane_count != self._pane_count:
            self._pane_count = pane_count
            self._apply_extents("root", self.width(), self.height())

    def close_area(self, name: str) -> None:
        self._state.is_open[name] = False
        self._set_maximized(None)

    def maximize_panel(self, key: str | None) -> None:
        """Give a panel's area the whole window. None restores the layout."""
        if key is not None:
            self.show_panel(key)
        self._set_maximized(key and self._placements[self.layout_name][key])

    def toggle_maximized(self) -> None:
        """Maximize the area under the pointer, or else the focused one, or else the 3D view; or restore."""
        widgets = {name: self._widgets[name] for name in (VIEW, *AREAS)}
        hovered = [name for name, widget in widgets.items() if widget.underMouse() and widget.isVisible()]
        focus = QApplication.focusWidget()
        focused = [name for name, widget in widgets.items() if focus and widget.isAncestorOf(focus)]
        self._toggle_maximized([*hovered, *focused, VIEW][0])

    def reset_layout(self) -> None:
        self._states[self.layout_name] = LayoutState(current_tabs=self._state.current_tabs)
        self._set_maximized(None)

    def start(self) -> None:
        for area in self.areas.values():
            area.start()

    def update_icons(self) -> None:
        for area in self.areas.values():
            area.update_icons()

    def save_preferences(self) -> None:
        write_layout_states(self._preferences, self._states)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._apply_extents("root", self.width(), self.height())

    @property
    def _state(self) -> LayoutState:
        return self._states[self.layout_name]

    def _toggle_maximized(self, name: str) -> None:
        self._set_maximized(None if self.maximized else name)

    def _set_maximized(self, name: str | None) -> None:
        previous, self.maximized = self.maximized, name
        self._rearrange()
        if name != previous:
            page = self.areas[name].current_page if name in self.areas else None
            (self._widgets[VIEW] if page is None else page.get_content()).setFocus()
            self.maximized_changed.emit(name is not None)

    def _get_pages(self, area: str) -> list[PanelPage]:
        placements = self._placements[self.layout_name].items()
        return [self.pages[key] for key, name in placements if name == area and key not in self._unavailable]

    def _rearrange(self) -> None:
        pages = {name: self._get_pages(name) for name in AREAS}
        if self.maximized in pages and not pages[self.maximized]:
            self._set_maximized(None)
            return
        for name, area in self.areas.items():
            area.remove_pages_except(pages[name])  # first, so that a page is never in two areas
        for name, area in self.areas.items():
            area.set_pages(pages[name], self._state.current_tabs.get(name))
            area.set_maximized(name == self.maximized)
        self._show_widgets(self._list_visible_widgets())
        self._apply_extents("root", self.width(), self.height())
        for area in self.areas.values():
            area.build_current_page()

    def _list_visible_widgets(self) -> set[str]:
        """Return the names of the areas and splitters to show, and VIEW if the view is shown."""
        visible = {VIEW}
        for name, area in self.areas.items():
            keys = {page.key for page in area.pages}
            is_open_by_default = self.layout_name == "errors" or bool(keys & self._opening_panels)
            if keys and self._state.is_open.get(name, is_open_by_default):
                visible.add(name)
        if self.maximized is not None:
            visible = {self.maximized}
        for name, (_, children) in SPLITTERS.items():
            if visible.intersection(children):
                visible.add(name)
        return visible

    def _show_widgets(self, visible: set[str]) -> None:
        focus_widget = QApplication.focusWidget()
        hidden_widgets = [widget for name, widget in self._widgets.items() if name not in visible]
        if focus_widget is not None and any(widget.isAncestorOf(focus_widget) for widget in hidden_widgets):
            self.setFocus()  # Qt would focus the next control, which would then react to keys
        # Hide first, or the union of both arrangements would raise the window's minimum size.
        for name in sorted(self._widgets, key=visible.__contains__):
            self._widgets[name].setVisible(name in visible)

    def _compute_default_extents(self) -> dict[str, int]:
        return compute_default_extents(self.layout_name, self.width(), self.height(), self._pane_count)

    def _get_stretching_child(self, splitter_name: str) -> str | None:
        shown = [child for child in SPLITTERS[splitter_name][1] if not self._widgets[child].isHidden()]
        defaults = self._compute_default_extents()
        return next(reversed([child for child in shown if child not in defaults] or shown), None)

    def _apply_extents(self, name: str, width: int, height: int) -> None:
        """Divide `width` or `height` among the children of splitter `name`, recursively."""
        if name not in SPLITTERS or (stretching := self._get_stretching_child(name)) is None:
            return
        (orientation, children), splitter = SPLITTERS[name], self._splitters[name]
        is_horizontal = orientation == Qt.Orientation.Horizontal
        extents = self._compute_default_extents() | self._state.extents
        sizes = {
            child: 0 if child == stretching or self._widgets[child].isHidden() else extents[child]
            for child in children
        }
        used = sum(size + splitter.handleWidth() for size in sizes.values() if size)
        sizes[stretching] = max((width if is_horizontal else height) - used, 1)
        for index, child in enumerate(children):
            splitter.setStretchFactor(index, child == stretching)
        splitter.setSizes(list(sizes.values()))
        for child, size in sizes.items():
            self._apply_extents(child, *((size, height) if is_horizontal else (width, size)))

    def _store_extents(self, splitter_name: str, *_: int) -> None:
        stretching = self._get_stretching_child(splitter_name)
        for child, size in zip(
            SPLITTERS[splitter_name][1], self._splitters[splitter_name].sizes(), strict=True
        ):
            if size and child != stretching:
                self._state.extents[child] = size

    def _store_current_tab(self, area: str, key: str) -> None:
        self._state.current_tabs[area] = key
