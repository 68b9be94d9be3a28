"""Applying edits to the shape in the labels pane: showing, saving and undoing them."""

from collections.abc import Callable
from dataclasses import replace

from PySide6.QtCore import QObject, Signal

from fgcore.errors import InputError
from fgviewer.labeling.catalog import PartCatalog, get_store_root, read_catalog
from fgviewer.labeling.color_mode import (
    LABELS_COLOR,
    EditableShape,
    LabelColoring,
    Origin,
    color_by_editable_labels,
)
from fgviewer.labeling.edit_writer import EditWriter, Revision
from fgviewer.labeling.panes import EditingPanes, find_labels_pane
from fgviewer.labeling.part_labels import PartLabels
from fgviewer.session import Session
from fgviewer.state.view import Pane, Source, ViewState

CATALOG_JOB = "part catalog"


class LabelEditor(QObject):
    """Keeps each pane's `part_edit` equal to its shape's revision in memory, or None if there is none.

    A state from the undo history therefore never brings back an outdated edit.
    """

    changed = Signal()  # `editable`, or the state of saving

    def __init__(self, session: Session, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.session, self._store = session, session.store
        self.writer = EditWriter(session.jobs, self)
        self.editable: EditableShape | None = None
        self.pane_index = 0  # of the pane that shows `editable`
        self._catalog, self._is_catalog_outdated = PartCatalog(), True
        self._revisions: dict[Source, Revision] = {}  # the unsaved ones, and that of the shape being edited
        self._undone_source: Source | None = None
        self._is_announcing_save = False
        self._editable_inputs: tuple[EditableShape | None, Revision | None] = None, None
        session.add_color_mode(
            LABELS_COLOR,
            "Labels for editing",
            lambda data: color_by_editable_labels(data, session.resources, self._catalog),
            listed=False,
            parts=True,
        )
        self.panes = EditingPanes(self._store)
        self._store.subscribe(self._on_state_changed)
        session.result_changed.connect(self._update_editable)
        session.dataset_context.changed.connect(self._invalidate_catalog)
        session.dataset_context.corrections_changed.connect(self._on_corrections_changed)
        self.writer.saved.connect(self._on_saved)
        self.writer.failed.connect(session.failed)
        self.writer.failed.connect(self.changed)

    def apply_edit(self, undo_label: str, change: Callable[[PartLabels], PartLabels]) -> bool:
        """Replace the labels with `change(labels)` as one undo entry. Return whether that changed them.

        An InputError from `change` is reported to the user.
        """
        if (editable := self.editable) is None:
            return False
        try:
            part_labels = change(editable.part_labels)
        except InputError as error:
            self.session.failed.emit(str(error))
            return False
        if part_labels.is_equal(editable.part_labels):
            return False
        self.save_labels(undo_label, part_labels)
        return True

    def save_labels(self, undo_label: str, part_labels: PartLabels) -> None:
        editable = self.editable
        assert editable is not None
        edit = part_labels.to_edit(editable.original)
        self._commit_revision(undo_label, Revision(editable.source, editable.file_stamp, edit, edit))

    def restore_original(self) -> None:
        """Delete the edit, so that the file's labels or the predicted ones apply again."""
        if self.editable is not None and self.editable.stored_edit is not None:
            revision = replace(self._get_current_revision(), stored_edit=None)
            self._commit_revision("Restore the original labels", revision)

    def _get_current_revision(self) -> Revision:
        editable = self.editable
        assert editable is not None
        return self._revisions.get(editable.source) or Revision(
            editable.source,
            editable.file_stamp,
            editable.part_labels.to_edit(editable.original),
            editable.stored_edit,
        )

    def _commit_revision(self, undo_label: str, revision: Revision) -> None:
        other = self._get_current_revision()

        def swap() -> None:
            nonlocal revision, other
            revision, other = other, revision
            self._set_revision(revision)
            self._undone_source = revision.source

        self._set_revision(revision)
        state = self._apply_revisions(self._store.state)
        self._store.set(undo_label, state, swap, get_store_root(revision.source))

    def _set_revision(self, revision: Revision) -> None:
        source = revision.source
        self._revisions[source] = revision
        self._catalog = self._catalog.with_edit(source, revision.stored_edit)
        if source.shape is None:  # a shape in memory has no file to identify it by
            self.writer.save_revision(revision)

    def _apply_revisions(self, state: ViewState, keeps_saved: bool = True) -> ViewState:
        """Forget the revisions that the store can provide, and put the others into their panes."""
        edited_sources = {pane.source for pane in state.panes if pane.color == LABELS_COLOR and keeps_saved}
        self._revisions = {
            source: revision
            for source, revision in self._revisions.items()
            if source in self.writer.unsaved
            or (revision.stored_edit is not None and (source in edited_sources or source.shape is not None))
        }

        def apply_revision(pane: Pane) -> Pane:
            revision = self._revisions.get(pane.source) if pane.source else None
            return replace(pane, part_edit=revision.shown_edit if revision else None)

        return replace(state, panes=tuple(map(apply_revision, state.panes)))

    def _on_state_changed(self, state: ViewState, old_state: ViewState) -> None:
        if (source := self._undone_source) is not None:
            self._undone_source = None
            self.panes.show_pair(source)  # an undo or redo must never change labels that are not shown
        if self._revisions or any(pane.part_edit for pane in self._store.state.panes):
            self._store.set(None, self._apply_revisions(self._store.state))
        self._update_catalog()
        self._update_editable()

    def _on_saved(self) -> None:
        self._is_announcing_save = True
        self.session.dataset_context.corrections_changed.emit()
        self._is_announcing_save = False
        self._store.set(None, self._apply_revisions(self._store.state))
        self.changed.emit()

    def _on_corrections_changed(self) -> None:
        if not self._is_announcing_save:  # another feature has written to the store
            self._store.set(None, self._apply_revisions(self._store.state, keeps_saved=False))
            self._invalidate_catalog()

    def _update_editable(self) -> None:
        """Take the labels from the newest revision, because the pane's result may lag behind a stroke."""
        state, results, shown = self._store.state, self.session.results, None
        if (index := find_labels_pane(state)) is not None and index < len(results):
            pane, result = state.panes[index], results[index]
            is_same_shape = (pane.source, pane.mask) == (result.pane.source, result.pane.mask)
            if is_same_shape and isinstance(result.coloring, LabelColoring):
                shown, self.pane_index = result.coloring.editable, index
        revision = self._revisions.get(shown.source) if shown else None
        if (shown, revision) == self._editable_inputs:
            return
        self._editable_inputs, self.editable = (shown, revision), shown
        if shown is not None and revision is not None:
            edited = replace(shown, origin=Origin.EDIT, stored_edit=revision.stored_edit)
            self.editable = edited.with_labels(PartLabels.from_edit(revision.shown_edit, shown.original))
        self.changed.emit()

    def _invalidate_catalog(self) -> None:
        self._is_catalog_outdated = True
        self._update_catalog()

    def _update_catalog(self) -> None:
        dataset = self.session.dataset_context.dataset
        if dataset is None or not self._is_catalog_outdated or find_labels_pane(self._store.state) is None:
            return
        self._is_catalog_outdated = False
        self.session.jobs.start(
            None,
            lambda job: read_catalog(dataset),
            self._set_catalog,
            on_error=lambda error: None,  # reported when the data set opens
            key=CATALOG_JOB,
        )

    def _set_catalog(self, catalog: PartCatalog) -> None:
        for source, revision in self._revisions.items():
            catalog = catalog.with_edit(source, revision.stored_edit)
        if catalog != self._catalog:
            self._catalog = catalog
            self.session.refresh()
