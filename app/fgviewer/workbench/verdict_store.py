"""The open data set's verdicts and part edits: applied in memory at once, saved in the background."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QObject, Signal

from fgcore.datasets.correction_store import CorrectionStore
from fgcore.datasets.corrections import Corrections, read_corrections
from fgcore.datasets.part_edits import PartEdit
from fgcore.datasets.verdicts import Verdict
from fgviewer.jobs.runner import describe_error
from fgviewer.session import Session

if TYPE_CHECKING:
    from fgcore.datasets import Dataset

type Changes[Value] = Mapping[str, Value | None]  # by sample name; None removes the value


class VerdictStore(QObject):
    changed = Signal()
    notice_raised = Signal(str)

    def __init__(self, session: Session, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._session = session
        self.corrections = Corrections()
        self._store: CorrectionStore | None = None
        self._is_loaded = False
        self._removed_verdicts: dict[str, Verdict] = {}  # restores `note` when a verdict is set again
        self._revision = 0  # counts in-memory changes, so that a read that started earlier is ignored
        # One thread keeps reads and writes in order, and finishes its queue before the process exits.
        self._executor = ThreadPoolExecutor(1, "fgviewer verdicts")
        session.dataset_context.corrections_changed.connect(self._reload)

    @property
    def verdicts(self) -> dict[str, Verdict]:
        return self.corrections.verdicts

    @property
    def path(self) -> Path | None:
        return None if self._store is None else self._store.path

    def set_dataset(self, dataset: Dataset) -> None:
        """Switch to `dataset`. The previous data set's changes can no longer be undone."""
        if self._store is not None:
            self._session.store.discard_external_changes(self._store.dataset.root)
        self._store, self._is_loaded = CorrectionStore(dataset), False
        self.corrections, self._removed_verdicts = Corrections(), {}
        self._reload()

    def get_last_verdict(self, name: str) -> Verdict | None:
        """Return the sample's verdict, or else the one that was removed last."""
        return self.verdicts.get(name) or self._removed_verdicts.get(name)

    def save_changes(
        self,
        undo_label: str | None,
        verdicts: Changes[Verdict] | None = None,
        part_edits: Changes[PartEdit] | None = None,
    ) -> None:
        """Apply and save the changes. With `undo_label`, they form one undo entry."""
        assert self._store is not None
        if not self._is_loaded:
            self.notice_raised.emit("The stored verdicts are still being read, so nothing was changed.")
            return
        pending_verdicts = _drop_unchanged(verdicts or {}, self.verdicts)
        pending_edits = _drop_unchanged(part_edits or {}, self.corrections.part_edits)
        if not pending_verdicts and not pending_edits:
            return

        def swap() -> None:
            nonlocal pending_verdicts, pending_edits
            previous_verdicts = {name: self.verdicts.get(name) for name in pending_verdicts}
            previous_edits = {name: self.corrections.part_edits.get(name) for name in pending_edits}
            self._apply_changes(pending_verdicts, pending_edits)
            pending_verdicts, pending_edits = previous_verdicts, previous_edits

        swap()
        if undo_label is not None:
            self._session.store.push_external_change(undo_label, swap, self._store.dataset.root)

    def import_file(self, path: Path) -> None:
        """Add the verdicts and part edits in `path` to the samples that have none."""
        assert self._store is not None
        dataset = self._store.dataset

        def merge(imported: Corrections) -> None:
            verdicts = {
                name: imported.verdicts[name] for name in imported.verdicts.keys() - self.verdicts.keys()
            }
            new_edit_names = imported.part_edits.keys() - self.corrections.part_edits.keys()
            self.notice_raised.emit(
                f"Imported {len(verdicts):,} of {len(imported.verdicts):,} verdicts and "
                f"{len(new_edit_names):,} of {len(imported.part_edits):,} part edits. "
                "Samples that had one keep it."
            )
            self.save_changes(
                "Import verdicts", verdicts, {name: imported.part_edits[name] for name in new_edit_names}
            )

        self._submit(lambda: read_corrections(path, dataset), merge, self._session.failed.emit)

    def _apply_changes(self, verdicts: Changes[Verdict], part_edits: Changes[PartEdit]) -> None:
        assert self._store is not None
        store, context = self._store, self._session.dataset_context
        self._removed_verdicts |= {
            name: self.verdicts[name] for name in verdicts.keys() & self.verdicts.keys() if not verdicts[name]
        }
        self._revision += 1
        self.corrections = replace(
            self.corrections,
            verdicts=_merge_changes(self.verdicts, verdicts),
            part_edits=_merge_changes(self.corrections.part_edits, part_edits),
        )
        self.changed.emit()

        def write_changes() -> None:
            if verdicts:
                store.save_verdicts(verdicts)
            for name, edit in part_edits.items():
                store.save_part_edit(name, edit)

        def on_saved(_: None) -> None:
            context.corrections_changed.emit()
            if part_edits:
                self._session.reload_part_edits()

        def on_failed(message: str) -> None:
            self._session.failed.emit(f"The change was not saved: {message}")
            on_saved(None)

        self._submit(write_changes, on_saved, on_failed, is_long_write=len(verdicts) + len(part_edits) > 1)

    def _reload(self) -> None:
        if (store := self._store) is None:
            return
        self._revision += 1
        revision = self._revision

        def read_unless_outdated() -> Corrections | None:
            return store.read() if revision == self._revision else None

        def on_read(corrections: Corrections | None) -> None:
            if corrections is None or revision != self._revision:
                return
            if corrections.unmatched_count and not self._is_loaded:
                self.notice_raised.emit(
                    f"{corrections.unmatched_count:,} stored verdicts or part edits are not applied, "
                    "because their files are missing or have changed."
                )
            self._is_loaded = True
            if corrections != self.corrections:
                self.corrections = corrections
                self.changed.emit()

        def on_failed(message: str) -> None:
            if not self._is_loaded:
                self._session.failed.emit(
                    f"{message}. The file is unchanged; move it away to give new verdicts."
                )
            on_read(Corrections())

        self._submit(read_unless_outdated, on_read, on_failed)

    def _submit(
        self,
        work: Callable[[], Any],
        on_done: Callable[[Any], object],
        on_failed: Callable[[str], object],
        is_long_write: bool = False,
    ) -> None:
        """Queue `work`. `on_done` is skipped if another data set has been opened meanwhile."""
        store, future = self._store, self._executor.submit(work)
        self._session.jobs.start(
            None,
            lambda job: future.result(),
            lambda value: on_done(value) if store is self._store else None,
            on_error=lambda error: on_failed(describe_error(error)),
            saves=is_long_write,
        )


def _drop_unchanged[Value](changes: Changes[Value], current: Mapping[str, Value]) -> Changes[Value]:
    return {name: value for name, value in changes.items() if value != current.get(name)}


def _merge_changes[Value](current: Mapping[str, Value], changes: Changes[Value]) -> dict[str, Value]:
    return {name: value for name, value in {**current, **changes}.items() if value is not None}
