"""Erasing the cells in a box, with the prediction updated while the box is dragged."""

from dataclasses import replace

from fgviewer.session import Session
from fgviewer.state.view import Box
from fgviewer.viewport.viewport import Viewport


class EraseTool:
    def __init__(self, session: Session, viewport: Viewport) -> None:
        self._session, self._viewport = session, viewport
        self._is_active = False
        self._previewed_box: Box | None = None
        self._preview_pane = 0
        viewport.canvas.box_changed.connect(self._preview_box)

    def start(self) -> None:
        """Show a box around the last quarter of the shape along x."""
        if (result := self._session.result) is None:
            return
        low, high = result.outer_box.low, result.outer_box.high
        box = Box(((low[0] + 3 * high[0]) / 4, low[1], low[2]), high)
        prompt = "Drag the handles and watch the prediction."
        self._viewport.prompt_for_box(prompt, "Erase", self._session.erase, box)
        self._is_active = True
        self._preview_box(box)

    def _preview_box(self, box: Box | None) -> None:
        """Replace the previewed box in the pane's state, without an undo entry. None ends the preview."""
        store, result = self._session.store, self._session.result
        if not self._is_active or (box and result and box.contains(result.cell_centers).all()):
            return
        panes = list(store.state.panes)
        if self._previewed_box is not None and self._preview_pane < len(panes):
            pane = panes[self._preview_pane]
            # Only the last entry: an equal box may have been applied earlier.
            if pane.erased[-1:] == (self._previewed_box,):
                panes[self._preview_pane] = replace(pane, erased=pane.erased[:-1])
        self._is_active, self._previewed_box = box is not None, box
        if box is not None:
            self._preview_pane, pane = store.state.active, panes[store.state.active]
            panes[self._preview_pane] = replace(pane, erased=(*pane.erased, box))
        store.change(None, panes=tuple(panes))
