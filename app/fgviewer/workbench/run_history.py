"""The open data set's saved runs, read and written in the background."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from fgviewer.jobs.runner import JobRunner, describe_error
from fgviewer.workbench.tasks import EvaluationRun

if TYPE_CHECKING:
    from fgcore.analysis.saved_runs import RunStore, SavedRun
    from fgcore.datasets import Dataset

LIST_JOB = "list runs"


class RunHistory(QObject):
    changed = Signal()
    notice_raised = Signal(str)

    def __init__(self, jobs: JobRunner, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._jobs = jobs
        self._dataset: Dataset | None = None
        self.runs: list[SavedRun] = []  # oldest first

    def set_dataset(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._set_runs([])
        self._reload()

    def save_run(self, run: EvaluationRun, name: str = "") -> None:
        reference = run.config.model if run.config else ""
        self._modify(
            lambda store: store.save_run(run.evaluation, run.split, name, reference, run.model_fingerprint)
        )

    def rename_run(self, run: SavedRun, name: str) -> None:
        self._modify(lambda store: store.rename_run(run, name))

    def delete_run(self, run: SavedRun) -> None:
        self._modify(lambda store: store.delete_run(run))

    def _modify(self, operation: Callable[[RunStore], object]) -> None:
        dataset = self._dataset
        assert dataset is not None
        self._jobs.start(
            None,
            lambda job: operation(open_run_store(dataset)),
            lambda _: self._reload(),
            on_error=lambda error: self.notice_raised.emit(
                f"The saved runs were not updated: {describe_error(error)}"
            ),
        )

    def _reload(self) -> None:
        dataset = self._dataset
        assert dataset is not None
        self._jobs.start(None, lambda job: open_run_store(dataset).list_runs(), self._set_runs, key=LIST_JOB)

    def _set_runs(self, runs: list[SavedRun]) -> None:
        self.runs = runs
        self.changed.emit()


def open_run_store(dataset: Dataset) -> RunStore:
    """Import the analysis package on first use, which should be on a worker thread."""
    from fgcore.analysis.saved_runs import RunStore

    return RunStore(dataset)
