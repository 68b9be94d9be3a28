"""The scan steps as background jobs that end in one undoable change of the active pane."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QObject, Signal

from fgcore.errors import InputError
from fgcore.system.allocator import release_freed_memory
from fgviewer.jobs.runner import Job, describe_error
from fgviewer.scans import operations
from fgviewer.scans.operations import ScanEdit, ScanInput
from fgviewer.scene.picking import Click
from fgviewer.state.scan import OBJECTS_COLOR
from fgviewer.state.view import Box, Pane
from fgviewer.window.main_window import MainWindow

SCAN_MODEL = "furniture-scans"  # replaces the default model when a scan is split


class ScanEditor(QObject):
    step_failed = Signal()

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window, self.session, self._store = window, window.session, window.store
        self.keep_walls = False
        window.view.add_click_handler(self._on_click)

    def prompt_for_crop(self) -> None:
        def crop_to_box(box: Box) -> None:
            if (result := self.session.result) is not None:
                self._start_step("Crop", partial(operations.crop_scan, box=box, frame=result.prepared.frame))

        self._window.view.prompt_for_box("Drag the handles around what to keep.", "Crop", crop_to_box)

    def remove_floor(self) -> None:
        self._start_step("Remove the floor", partial(operations.remove_floor, keep_walls=self.keep_walls))

    def split_scan(self) -> None:
        self._window.show_panel("scan")
        self._start_step("Split into objects", partial(operations.split_scan, keep_walls=self.keep_walls))

    def pick_object(self, index: int | None) -> None:
        if self._store.state.pane.scan.objects:
            label = "Show all objects" if index is None else f"Pick object {index + 1}"
            self._start_step(label, partial(operations.pick_object, index=index))

    def show_all_objects(self) -> None:
        self.pick_object(None)

    def restore_scan(self) -> None:
        state = self._store.state
        if (source := state.pane.source) is not None:
            self._store.set(
                "Restore the whole scan", state.with_pane(state.active, state.pane.with_source(source))
            )

    def _start_step(self, label: str, step: Callable[[ScanInput], ScanEdit]) -> None:
        pane, resources = self._store.state.pane, self.session.resources
        if (source := pane.source) is None:
            return

        def run_step(job: Job) -> ScanEdit:
            loaded = resources.load_shape(source)
            shape = resources.get_masked_surface(source, loaded, pane.mask).shape
            release_freed_memory(len(loaded.shape.points))
            return step(ScanInput(pane, shape))

        on_done = partial(self._on_step_done, label, pane)
        self.session.jobs.start(label, run_step, on_done, on_error=self._on_step_failed, key="scan step")

    def _on_step_done(self, label: str, old_pane: Pane, edit: ScanEdit) -> None:
        state = self._store.state
        if (state.pane.source, state.pane.mask) != (old_pane.source, old_pane.mask):
            self._window.show_status(f"{label}: the shape changed meanwhile, so nothing was done")
            return
        self._store.set(
            label, replace(state.with_pane(state.active, apply_edit(state.pane, edit)), cell=None)
        )
        self._window.banner.hide()
        if edit.message:
            self._window.show_status(edit.message)

    def _on_step_failed(self, error: Exception) -> None:
        self.step_failed.emit()
        show_message = self._window.show_notice if isinstance(error, InputError) else self._window.show_error
        show_message(describe_error(error))

    def _on_click(self, click: Click) -> bool:
        coloring = click.result.coloring
        if click.result.pane.color != OBJECTS_COLOR or coloring is None or coloring.shape is None:
            return False
        if click.row is not None and coloring.shape[click.row] >= 0:
            self.pick_object(int(coloring.shape[click.row]))
        return True


def apply_edit(pane: Pane, edit: ScanEdit) -> Pane:
    """`pane` after a scan step. A picked object returns to the color mode from before the split."""
    old = pane.scan
    color = old.previous_color if pane.color == OBJECTS_COLOR or pane.color_args else pane.color
    scan = replace(edit.scan, previous_color=color, previous_model=old.previous_model)
    if scan.objects and not old.objects and pane.model == Pane().model:
        pane, scan = replace(pane, model=SCAN_MODEL), replace(scan, previous_model=pane.model)
    pane = replace(pane, mask=edit.mask, scan=scan, level=edit.level or pane.level)
    pane = replace(pane, erased=(), isolate=None, corruption=None)
    if scan.picked != old.picked:
        pane = replace(pane, category=None)
    if scan.objects and scan.picked is None:
        return replace(pane, color=OBJECTS_COLOR, color_args=())
    return replace(pane, color=color, color_args=()) if pane.color == OBJECTS_COLOR else pane
