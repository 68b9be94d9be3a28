"""The View > Layout menu."""

from functools import partial

from PySide6.QtGui import QAction, QActionGroup

from fgviewer.window.dock_layout import DockLayout
from fgviewer.window.menu_bar import MenuBar
from fgviewer.window.task_layouts import TASK_LAYOUTS

MENU = "View/Layout"


def add_layout_actions(menus: MenuBar, dock_layout: DockLayout) -> list[QAction]:
    """Populate the menu, and return the actions that select a task layout."""
    group, actions = QActionGroup(menus), {}
    for name, layout in TASK_LAYOUTS.items():
        action = menus.add_action(MENU, layout.title, partial(dock_layout.set_layout, name), layout.shortcut)
        action.setCheckable(True)
        action.setChecked(name == dock_layout.layout_name)
        action.setToolTip(f"{layout.description} ({layout.shortcut})")
        actions[name] = group.addAction(action)
    dock_layout.layout_changed.connect(lambda name: actions[name].setChecked(True))
    menus.add_separator(MENU)
    maximize = menus.add_action(MENU, "Maximize the panel or view", dock_layout.toggle_maximized, "Ctrl+M")
    maximize.setCheckable(True)
    dock_layout.maximized_changed.connect(maximize.setChecked)
    menus.add_action(MENU, "Reset this layout", dock_layout.reset_layout)
    return list(actions.values())
