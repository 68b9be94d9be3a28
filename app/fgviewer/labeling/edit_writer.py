"""Saving part edits in the order in which they were made, off the GUI thread."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import QObject, Signal

from fgcore.datasets.part_edits import PartEdit
from fgcore.errors import InputError
from fgviewer.jobs.runner import JobRunner, describe_error
from fgviewer.state.view import Source, get_file_stamp


@dataclass(frozen=True, eq=False)
class Revision:
    """One state of a shape's labels."""

    source: Source
    file_stamp: int  # of the file whose points were labeled
    shown_edit: PartEdit  # displayed while the revision is in memory
    stored_edit: PartEdit | None  # `shown_edit`, or None to delete the shape's edit


def write_revision(revision: Revision) -> None:
    """Raises InputError or OSError."""
    from fgcore.datasets import open_dataset
    from fgcore.datasets.correction_store import CorrectionStore
    from fgcore.datasets.selector_files import find_variant_path

    source = revision.source
    # The store binds an edit to the file's current content, whose points may be in another order.
    if get_file_stamp(source.path) != revision.file_stamp:
        raise InputError(f"{source.path}: the file has changed or moved since it was opened")
    if source.dataset is None:
        store, name = CorrectionStore.for_file(source.path), source.path.name
    else:
        dataset = source.owner or open_dataset(find_variant_path(source.dataset, source.path))
        store, name = CorrectionStore(dataset), source.name
    store.save_part_edit(name, revision.stored_edit)


class EditWriter(QObject):
    """A revision stays in `unsaved` until it is written. One that failed is retried with the next."""

    saved = Signal()
    failed = Signal(str)

    def __init__(self, jobs: JobRunner, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._jobs = jobs
        self.unsaved: dict[Source, Revision] = {}
        self.errors: dict[Source, str] = {}  # for those of `unsaved` whose last write failed
        # One thread keeps the writes in order, and finishes its queue before the process exits.
        self._executor = ThreadPoolExecutor(1, "fgviewer part edits")

    def save_revision(self, revision: Revision) -> None:
        self.unsaved[revision.source] = revision
        for source in {revision.source, *self.errors}:
            self._submit_write(self.unsaved[source])

    def retry_failed(self) -> None:
        for source in self.errors:
            self._submit_write(self.unsaved[source], always_report=True)

    def _submit_write(self, revision: Revision, always_report: bool = False) -> None:
        future = self._executor.submit(write_revision, revision)
        self._jobs.start(
            None,
            lambda job: future.result(),
            lambda _: self._on_written(revision),
            on_error=partial(self._on_failed, revision, always_report),
            saves=True,
        )

    def _on_written(self, revision: Revision) -> None:
        if self.unsaved.get(revision.source) is revision:
            del self.unsaved[revision.source]
            self.errors.pop(revision.source, None)
            self.saved.emit()

    def _on_failed(self, revision: Revision, always_report: bool, error: Exception) -> None:
        source, message = revision.source, describe_error(error)
        if self.unsaved.get(source) is revision and (always_report or self.errors.get(source) != message):
            self.errors[source] = message
            self.failed.emit(
                f"The labels of {source.title} were not saved: {message}. They stay in the window: "
                "fix the cause and choose Labels > Save again, or export them."
            )
