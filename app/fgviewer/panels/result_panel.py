"""The base class of panels that show the active pane."""

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from fgviewer.jobs.result import PaneResult
from fgviewer.session import Session
from fgviewer.state.view import ViewState


class ResultPanel(QWidget):
    """Calls `refresh` when the result or the state changes, but only while it is visible."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session, self.store = session, session.store
        session.result_changed.connect(self._refresh_if_visible)
        session.store.subscribe(self._on_state_changed)

    def refresh(self, result: PaneResult | None, state: ViewState) -> None:
        raise NotImplementedError

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._refresh_if_visible()

    def _on_state_changed(self, state: ViewState, old_state: ViewState) -> None:
        if not self.session.busy:  # otherwise a result follows, and one repaint serves both
            self._refresh_if_visible()

    def _refresh_if_visible(self) -> None:
        if self.isVisible():
            self.refresh(self.session.result, self.store.state)
