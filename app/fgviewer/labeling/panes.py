"""The pair of panes for editing: the prediction beside the labels, on the same inputs."""

from dataclasses import replace

from fgviewer.labeling.color_mode import LABELS_COLOR
from fgviewer.state.store import Store
from fgviewer.state.view import Pane, Source, ViewState


def find_labels_pane(state: ViewState) -> int | None:
    return next((index for index, pane in enumerate(state.panes) if pane.color == LABELS_COLOR), None)


def _set_color(pane: Pane, color: str) -> Pane:
    return replace(pane, color=color, color_args=(), isolate=None)


def _copy_colors(pane: Pane, colored_pane: Pane) -> Pane:
    return replace(
        pane, color=colored_pane.color, color_args=colored_pane.color_args, isolate=colored_pane.isolate
    )


def _restore_pane(pane: Pane, initial_pane: Pane, final_pane: Pane) -> Pane:
    """Update a pane from before the editing, which began on `initial_pane` and ended on `final_pane`."""
    has_same_inputs = _copy_colors(pane, initial_pane) == initial_pane
    if final_pane.source is not None and pane.source == initial_pane.source != final_pane.source:
        pane = pane.with_source(final_pane.source)
    return _copy_colors(final_pane, pane) if has_same_inputs else pane


def _is_editing_pair(state: ViewState) -> bool:
    panes = state.panes
    return len(panes) == 2 and panes[1].color == LABELS_COLOR and panes[0].source == panes[1].source


class EditingPanes:
    """Its changes have no undo entries, so that undo steps through the edits alone."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._is_active = False
        self._previous_state = store.state
        store.subscribe(self._on_state_changed)

    def set_active(self, is_active: bool) -> None:
        """While active, a shape that opens is shown for editing. Afterwards the earlier panes return."""
        if is_active == self._is_active:
            return
        self._is_active, state = is_active, self._store.state
        if is_active:
            self._previous_state = state
            self.show_pair()
        elif _is_editing_pair(state):
            previous = self._previous_state
            panes = tuple(_restore_pane(pane, previous.pane, state.panes[0]) for pane in previous.panes)
            self._store.change(None, panes=panes, active=previous.active)

    def show_pair(self, source: Source | None = None) -> None:
        """Show `source`, by default the active pane's, unless its labels are already shown for editing."""
        state = self._store.state
        pane, index = state.pane, find_labels_pane(state)
        if (
            index is not None
            and source in (None, state.panes[index].source)
            and not state.panes[index].corruption
        ):
            return
        if source not in (None, pane.source):
            pane = pane.with_source(source)
        if pane.source is not None:
            pane = replace(pane, corruption=None)
            self._store.change(
                None, panes=(_set_color(pane, "parts"), _set_color(pane, LABELS_COLOR)), active=0
            )

    def _on_state_changed(self, state: ViewState, old_state: ViewState) -> None:
        if _is_editing_pair(state):
            self._synchronize_inputs(state, old_state)
        elif self._is_active and find_labels_pane(state) is None:
            has_new_shape = len(state.panes) == 1 and state.pane.source != old_state.pane.source
            if has_new_shape or (_shows_truth_beside(state) and len(old_state.panes) == 1):
                self._previous_state = state
                self.show_pair()

    def _synchronize_inputs(self, state: ViewState, old_state: ViewState) -> None:
        """Copy a change of model, settings or mask to the other pane, so that both have one prediction."""
        first, second = state.panes
        if not _is_editing_pair(old_state) or _copy_colors(first, second) == second:
            return
        if first == old_state.panes[0]:
            self._store.change(None, panes=(_copy_colors(second, first), second))
        else:
            self._store.change(None, panes=(first, _copy_colors(first, second)))


def _shows_truth_beside(state: ViewState) -> bool:
    first, last = state.panes[0], state.panes[-1]
    return len(state.panes) == 2 and last.color == "truth" and first.source == last.source
