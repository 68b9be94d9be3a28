"""Looking for a floor in each large file that opens, since a classifier takes a whole room for one shape."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject

from fgviewer.jobs.result import PaneResult
from fgviewer.jobs.runner import Job
from fgviewer.scans.operations import get_level
from fgviewer.state.view import Source
from fgviewer.window.main_window import MainWindow

if TYPE_CHECKING:
    from fgcore.scan import Room

MIN_POINTS = 20_000
NOTICE = "This scan has a floor, but is classified as one shape. Press O to split it into objects."


class FloorDetector(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window = window
        self._checked_source: Source | None = None
        window.session.result_changed.connect(self._on_result_changed)

    def _on_result_changed(self, result: PaneResult | None) -> None:
        if result is None or result.model is None or result.pane.source == self._checked_source:
            return
        pane = result.pane
        source = self._checked_source = pane.source
        if source is None or source.dataset is not None or pane.mask is not None:
            return
        shape = result.original

        def find_floor(job: Job) -> Room | None:
            from fgcore.scan import find_room

            return find_room(shape, pane.settings.up)

        if len(shape.points) >= MIN_POINTS:
            self._window.jobs.start(None, find_floor, partial(self._on_room_found, source), key="scan floor")

    def _on_room_found(self, source: Source, room: Room | None) -> None:
        pane = self._window.store.state.pane
        if room is not None and pane.source == source and pane.mask is None:
            self._window.store.change_pane(None, scan=replace(pane.scan, up=room.up), level=get_level(room))
            self._window.show_panel("scan")
            self._window.show_notice(NOTICE)
