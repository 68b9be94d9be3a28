"""The only owner of the view state, with undo and redo."""

from collections import deque
from collections.abc import Callable, Hashable, MutableSequence
from dataclasses import replace
from typing import Any, NamedTuple

from fgviewer.state.view import ViewState

MAX_UNDO_ENTRIES = 200

Listener = Callable[[ViewState, ViewState], None]
Swap = Callable[[], object]


class UndoEntry(NamedTuple):
    label: str
    state: ViewState
    swap: Swap | None = None  # reverts a change outside the state, and reapplies it when called again
    scope: Hashable = None


class Store:
    """A change with a label can be undone; one with the label None cannot."""

    def __init__(self, state: ViewState) -> None:
        self.state = state
        self._listeners: list[Listener] = []
        self._undo_stack: deque[UndoEntry] = deque(maxlen=MAX_UNDO_ENTRIES)
        self._redo_stack: list[UndoEntry] = []
        self._in_gesture = False
        self._gesture_recorded = False

    def subscribe(self, listener: Listener) -> None:
        """Call `listener(new_state, old_state)` after every change."""
        self._listeners.append(listener)

    @property
    def undo_label(self) -> str | None:
        return self._undo_stack[-1].label if self._undo_stack else None

    @property
    def redo_label(self) -> str | None:
        return self._redo_stack[-1].label if self._redo_stack else None

    def set(
        self, label: str | None, state: ViewState, swap: Swap | None = None, scope: Hashable = None
    ) -> None:
        """Replace the state. `swap` and `scope` are as in `push_external_change`, in the same undo entry."""
        if state == self.state and swap is None:
            return
        if label is not None:
            if swap is not None or not self._gesture_recorded:
                self._undo_stack.append(UndoEntry(label, self.state, swap, scope))
            self._gesture_recorded = self._in_gesture
            self._redo_stack.clear()
        self._publish(state)

    def change(self, label: str | None, **fields: Any) -> None:
        self.set(label, replace(self.state, **fields))

    def change_pane(self, label: str | None, index: int | None = None, **fields: Any) -> None:
        index = self.state.active if index is None else index
        self.set(label, self.state.with_pane(index, replace(self.state.panes[index], **fields)))

    def change_settings(self, label: str | None, **fields: Any) -> None:
        self.change_pane(label, settings=replace(self.state.pane.settings, **fields))

    def push_external_change(self, label: str, swap: Swap, scope: Hashable = None) -> None:
        """Add an undo entry for a change to stored data. Undo and redo both call `swap`."""
        self.set(label, self.state, swap, scope)

    def discard_external_changes(self, scope: Hashable) -> None:
        """Remove the entries of `scope`, so that undo cannot change stored data that is no longer shown."""
        for stack in (self._undo_stack, self._redo_stack):
            remaining = [entry for entry in stack if entry.swap is None or entry.scope != scope]
            stack.clear()
            stack.extend(remaining)
        self._publish(self.state)

    def begin_gesture(self) -> None:
        """Merge all changes until `end_gesture` into one undo entry, as for a slider drag."""
        self._in_gesture = True

    def end_gesture(self) -> None:
        self._in_gesture = self._gesture_recorded = False

    def undo(self) -> None:
        self._apply_history_entry(self._undo_stack, self._redo_stack)

    def redo(self) -> None:
        self._apply_history_entry(self._redo_stack, self._undo_stack)

    def roll_back(self, state: ViewState) -> None:
        """Restore `state`, and drop the undo entries made since unless one of them changed stored data."""
        for depth, entry in enumerate(reversed(self._undo_stack), start=1):
            if entry.swap is not None:
                break
            if entry.state.panes == state.panes:
                for _ in range(depth):
                    self._undo_stack.pop()
                break
        self._publish(state)

    def _apply_history_entry(
        self, source_stack: MutableSequence[UndoEntry], target_stack: MutableSequence[UndoEntry]
    ) -> None:
        if source_stack:
            entry = source_stack.pop()
            target_stack.append(entry._replace(state=self.state))
            if entry.swap is not None:  # first, because the listeners may read the stored data
                entry.swap()
            self._publish(entry.state)

    def _publish(self, state: ViewState) -> None:
        old_state, self.state = self.state, state
        for listener in self._listeners:
            # A listener may itself change the state; later listeners must receive the current one.
            listener(self.state, old_state)
