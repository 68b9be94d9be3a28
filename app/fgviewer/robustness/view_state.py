"""How corrupting and restoring a shape change the panes. No Qt."""

from dataclasses import replace

from fgcore.analysis.corruptions import Corruption
from fgviewer.state.view import ViewState


def apply_corruption(state: ViewState, corruption: Corruption | None) -> ViewState:
    """Set the active pane's corruption.

    A pane that shows the same cloud through another model or color mode follows, so that the comparison
    stays valid. An identical pane does not: it becomes the reference.
    """
    active = state.pane
    panes = tuple(
        replace(pane, corruption=corruption)
        if index == state.active
        or (pane != active and (pane.source, pane.corruption) == (active.source, active.corruption))
        else pane
        for index, pane in enumerate(state.panes)
    )
    return replace(state, panes=panes)


def remove_corruptions(state: ViewState) -> ViewState:
    """Restore every pane's shape, and close a pane that only served as the clean reference."""
    panes = tuple(replace(pane, corruption=None) for pane in state.panes)
    return replace(state, panes=panes[:1], active=0) if has_clean_pane(state) else replace(state, panes=panes)


def add_clean_pane(state: ViewState) -> ViewState:
    """Show the active pane's shape without its corruption on the left, and with it on the right."""
    return replace(state, panes=(replace(state.pane, corruption=None), state.pane), active=1)


def has_clean_pane(state: ViewState) -> bool:
    """Whether the first pane is the second without a corruption."""
    return len(state.panes) == 2 and state.panes[0] == replace(state.panes[1], corruption=None)


def activate_corrupted_pane(state: ViewState) -> ViewState:
    """Activate the corrupted pane if the active one is clean, so that a clean reference stays clean."""
    if has_clean_pane(state):
        return replace(state, active=1)
    if state.pane.corruption is not None:
        return state
    indices = (index for index, pane in enumerate(state.panes) if pane.corruption is not None)
    return replace(state, active=next(indices, state.active))
