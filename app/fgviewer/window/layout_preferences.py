"""Reading and writing the user's changes to each task layout."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field

from PySide6.QtCore import QByteArray, QSettings, Qt
from PySide6.QtWidgets import QDockWidget, QMainWindow, QWidget

from fgviewer.window.task_layouts import DEFAULT_LAYOUT, REFERENCE_SIZE, TASK_LAYOUTS

VERSION_1_AREAS = ("left", "bottom", "grid", "prediction", "right")


@dataclass
class LayoutState:
    """Overrides of a layout's defaults, by area name."""

    extents: dict[str, int] = field(default_factory=dict)
    is_open: dict[str, bool] = field(default_factory=dict)
    current_tabs: dict[str, str] = field(default_factory=dict)


def write_layout_states(preferences: QSettings, states: Mapping[str, LayoutState]) -> None:
    for name, state in states.items():
        record = {"extents": state.extents, "open": state.is_open, "tabs": state.current_tabs}
        preferences.setValue(f"layouts/{name}", json.dumps(record))


def read_layout_states(preferences: QSettings) -> dict[str, LayoutState]:
    """Return a state for every layout. A missing or damaged entry gives the defaults."""
    states = {name: _parse_state(str(preferences.value(f"layouts/{name}"))) for name in TASK_LAYOUTS}
    if not preferences.contains(f"layouts/{DEFAULT_LAYOUT}"):
        states[DEFAULT_LAYOUT] = _read_version_1_state(preferences)
    return states


def _parse_state(text: str) -> LayoutState:
    try:
        record = json.loads(text)
        return LayoutState(
            {name: min(max(int(extent), 0), 100_000) for name, extent in record["extents"].items()},
            {name: bool(is_open) for name, is_open in record["open"].items()},
            {name: str(key) for name, key in record["tabs"].items()},
        )
    except ValueError, LookupError, TypeError, AttributeError, OverflowError:
        return LayoutState()


def _read_version_1_state(preferences: QSettings) -> LayoutState:
    """Version 1 had one layout, stored by `QMainWindow.saveState`, which only a QMainWindow can decode."""
    geometry, dock_state = preferences.value("geometry"), preferences.value("layout")
    if not (isinstance(geometry, QByteArray) and isinstance(dock_state, QByteArray)):
        return LayoutState()
    window = QMainWindow()
    window.setAttribute(Qt.WidgetAttribute.WA_DontShowOnScreen)
    window.setCentralWidget(QWidget())
    docks = {name: QDockWidget(name) for name in VERSION_1_AREAS}
    for name, dock in docks.items():
        dock.setObjectName(name)
        dock.setWidget(QWidget())
        window.addDockWidget(Qt.DockWidgetArea.LeftDockWidgetArea, dock)
    window.resize(*REFERENCE_SIZE)  # Qt rejects the geometry of a screen of a very different size
    window.restoreGeometry(geometry)
    window.setWindowState(Qt.WindowState.WindowNoState)  # Qt defers restoring a maximized window's docks
    state = LayoutState()
    if window.restoreState(dock_state, 1):
        window.show()
        for name, dock in docks.items():
            state.current_tabs[name] = str(preferences.value(f"tabs/{name}", ""))
            if dock.isHidden():
                state.is_open[name] = False
            else:
                state.extents[name] = dock.width() if name == "left" else dock.height()
                if name not in ("left", "bottom"):
                    state.extents["side"] = dock.width()
        window.hide()
    return state
