"""The open data set, shared between features that must not import each other."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from fgviewer.state.view import Source

if TYPE_CHECKING:
    from fgcore.datasets import Dataset, Sample


class DatasetContext(QObject):
    """The workbench sets the data set and serves the requests; any feature may read and request."""

    changed = Signal()  # `dataset` or `split`
    corrections_changed = Signal()  # emitted by whichever feature stored a verdict or a part-label edit
    samples_requested = Signal(str, object)  # title, tuple of sample names
    evaluation_requested = Signal(str)  # run name

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.dataset: Dataset | None = None
        self.split = "all"
        self.verdicts_path: Path | None = None  # the file does not exist before the first verdict
        self.predictions_path: Path | None = None  # replaces the evaluation of the data set opened next

    def set_dataset(self, dataset: Dataset | None, split: str, verdicts_path: Path | None) -> None:
        self.dataset, self.split, self.verdicts_path = dataset, split, verdicts_path
        self.changed.emit()

    def find_sample(self, source: Source | None) -> Sample | None:
        """Return the sample of the open data set that `source` refers to, or None."""
        if source is None or self.dataset is None or source.dataset != self.dataset.root:
            return None
        return self.dataset.by_name.get(source.name)

    def show_samples(self, title: str, names: Iterable[str]) -> None:
        """List these samples in the gallery, in this order, and open the first."""
        self.samples_requested.emit(title, tuple(names))

    def request_evaluation(self, name: str = "") -> None:
        """Evaluate `split` with the active pane's model and settings, and save the run as `name`."""
        self.evaluation_requested.emit(name)
