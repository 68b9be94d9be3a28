"""The Labels menu and its keys."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QInputDialog, QMenu

from fgviewer.labeling.commands import Label, LabelCommands
from fgviewer.labeling.palette import PART_KEYS, SPECIAL_KEYS
from fgviewer.labeling.panes import find_labels_pane
from fgviewer.labeling.tools import BrushTool, FillTool, LabelTool, LassoTool
from fgviewer.state.view import ViewState
from fgviewer.widgets.controls import escape_menu_text

if TYPE_CHECKING:
    from fgviewer.window.main_window import MainWindow

PANEL = "paint"
MENU = "Labels"
LABEL_MENU, PART_MENU = f"{MENU}/Paint with", f"{MENU}/Selected part"
TOOL_KEYS = {BrushTool: "Q", LassoTool: "L", FillTool: "G"}


class LabelActions(QObject):
    """While a tool is active, the digits and brackets belong to painting instead of verdicts and G."""

    def __init__(self, window: MainWindow, commands: LabelCommands) -> None:
        super().__init__(window)
        self._window, self._view, self.commands = window, window.view, commands
        self.tools = [tool_class(commands, window.view, window) for tool_class in TOOL_KEYS]
        self._last_tool = self.tools[0]
        self._tool_shortcuts: dict[QAction, QKeySequence] = {}
        self._suspended_shortcuts: dict[QAction, QKeySequence] = {}
        self._shape_actions: list[QAction] = []  # those that need a shape in the labels pane
        self._add_tool_actions()
        self._add_label_actions()
        self._add_part_actions()
        self._add_shape_actions()
        commands.changed.connect(self._update_actions)
        self._view.tool_changed.connect(self._on_tool_changed)
        window.store.subscribe(self._on_state_changed)
        self._update_actions()

    @property
    def is_painting(self) -> bool:
        return self._view.tool in self.tools

    def activate_tool(self, tool: LabelTool | None) -> None:
        if tool is not None:
            self._last_tool = tool
            self._window.show_panel(PANEL)
            self.commands.editor.panes.show_pair()
        self._view.set_tool(tool)
        self._update_actions()

    def choose_label(self, label: Label) -> None:
        """Choosing a label is the start of painting, so it also activates the last tool."""
        self.commands.set_label(label)
        if not self.is_painting:
            self.activate_tool(self._last_tool)

    def _add_tool_actions(self) -> None:
        add_action, commands = partial(self._window.add_action, MENU), self.commands
        self.tool_actions: dict[LabelTool | None, QAction] = {
            tool: add_action(tool.title, partial(self._toggle_tool, tool), TOOL_KEYS[type(tool)])
            for tool in self.tools
        }
        self.tool_actions[None] = add_action("Orbit", partial(self.activate_tool, None))
        for action in self.tool_actions.values():
            action.setCheckable(True)
        self.through_action = add_action("Paint through the shape", commands.set_through_shape, "H", True)
        for text, steps, key in (("Larger brush", 2, "]"), ("Smaller brush", -2, "[")):
            self._tool_shortcuts[add_action(text, partial(commands.scale_brush, steps))] = QKeySequence(key)
        self._window.menus.add_separator(MENU)

    def _add_label_actions(self) -> None:
        add_action = partial(self._window.add_action, LABEL_MENU)
        self._part_key_actions = [
            add_action(f"Part {key}", partial(self._choose_part, int(key) - 1)) for key in PART_KEYS
        ]
        self._tool_shortcuts |= zip(self._part_key_actions, map(QKeySequence, PART_KEYS), strict=True)
        for label, key in SPECIAL_KEYS.items():
            action = add_action(label.value, partial(self.choose_label, label))
            self._tool_shortcuts[action] = QKeySequence(key)
            self._shape_actions.append(action)

    def _add_part_actions(self) -> None:
        add_action, commands = self._window.add_action, self.commands
        self.add_part_action = add_action(MENU, "Add a part…", self._prompt_for_part, "Shift+P")
        self.part_menu = self._window.menus.get_menu(PART_MENU)
        self.swap_menu = self._add_other_part_menu("Swap with", "↔", commands.swap_part_with)
        self.merge_menu = self._add_other_part_menu("Merge into", "→", commands.merge_part_into)
        self.rename_action = add_action(PART_MENU, "Rename the part…", self._prompt_for_part_name)
        self.remove_action = add_action(PART_MENU, "Remove the part", commands.remove_part)
        self.category_action = add_action(MENU, "Name the category…", self._prompt_for_category)
        self._shape_actions.append(self.add_part_action)
        self._window.menus.add_separator(MENU)

    def _add_shape_actions(self) -> None:
        add_action, commands, editor = (
            partial(self._window.add_action, MENU),
            self.commands,
            self.commands.editor,
        )
        self.accept_action = add_action("Accept the whole prediction", commands.accept_prediction, "Shift+A")
        self.clear_action = add_action("Clear all labels", commands.clear_labels)
        self.restore_action = add_action("Restore the original labels", editor.restore_original)
        self.retry_action = add_action("Save again", editor.writer.retry_failed)
        self._shape_actions.append(self.clear_action)

    def _add_other_part_menu(self, title: str, arrow: str, apply: Callable[[str], None]) -> QMenu:
        menu = self._window.menus.get_menu(f"{PART_MENU}/{title}")

        def populate_menu() -> None:
            menu.clear()
            if selected_name := self.commands.part_name:
                for name in self.commands.part_names:
                    if name != selected_name:
                        text = escape_menu_text(f"{selected_name} {arrow} {name}")
                        menu.addAction(text, partial(apply, name))

        menu.aboutToShow.connect(populate_menu)
        return menu

    def _toggle_tool(self, tool: LabelTool) -> None:
        self.activate_tool(None if tool is self._view.tool else tool)

    def _choose_part(self, index: int) -> None:
        self.choose_label(self.commands.part_names[index])

    def _prompt_for_name(self, title: str, current: str, apply: Callable[[str], object]) -> None:
        name, is_accepted = QInputDialog.getText(self._window, title, "Name", text=current)
        if is_accepted:
            apply(name)

    def _prompt_for_part(self) -> None:
        def add_part(name: str) -> None:
            if self.commands.add_part(name):
                self.choose_label(self.commands.label)

        self._prompt_for_name("Add a part", "", add_part)

    def _prompt_for_part_name(self) -> None:
        self._prompt_for_name("Rename the part", self.commands.part_name or "", self.commands.rename_part)

    def _prompt_for_category(self) -> None:
        self._prompt_for_name("Name the category", "", self.commands.set_category)

    def _on_state_changed(self, state: ViewState, old_state: ViewState) -> None:
        if self.is_painting and find_labels_pane(state) is None:
            self.activate_tool(None)

    def _on_tool_changed(self) -> None:
        is_painting = self.is_painting
        for action, shortcut in self._suspended_shortcuts.items():
            action.setShortcut(shortcut)
        self._suspended_shortcuts = {
            action: action.shortcut()
            for action in self._window.menus.entries
            if is_painting
            and action not in self._tool_shortcuts
            and action.shortcut() in self._tool_shortcuts.values()
        }
        for action in self._suspended_shortcuts:
            action.setShortcut(QKeySequence())
        for action, shortcut in self._tool_shortcuts.items():
            action.setShortcut(shortcut if is_painting else QKeySequence())
        self._update_actions()

    def _update_actions(self) -> None:
        commands, editable = self.commands, self.commands.editor.editable
        part_names = commands.part_names
        for tool, action in self.tool_actions.items():
            action.setChecked(tool is self._view.tool)
        self.through_action.setChecked(not commands.visible_only)
        for index, action in enumerate(self._part_key_actions):
            action.setVisible(index < len(part_names))
            if index < len(part_names):
                action.setText(escape_menu_text(f"Part {index + 1}: {part_names[index]}"))
        for action in self._shape_actions:
            action.setEnabled(editable is not None)
        for action in (self.rename_action, self.remove_action):
            action.setEnabled(commands.part_name is not None)
        for menu in (self.swap_menu, self.merge_menu):
            menu.setEnabled(commands.part_name is not None and len(part_names) > 1)
        self.category_action.setEnabled(editable is not None and not editable.has_class)
        self.accept_action.setEnabled(editable is not None and bool(editable.predicted.part_names))
        self.restore_action.setEnabled(editable is not None and editable.stored_edit is not None)
        self.retry_action.setEnabled(bool(commands.editor.writer.errors))
        if self.is_painting:
            self._view.canvas.update_tool_overlay()
