"""Thumbnails, rendered in the background for the samples that are visible."""

from collections import OrderedDict
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtGui import QImage, QPixmap

from fgcore.errors import InputError
from fgcore.names import find_name
from fgviewer import colors
from fgviewer.jobs.runner import Job
from fgviewer.workbench.model import WorkbenchModel

if TYPE_CHECKING:
    from fgcore.datasets import Dataset, Sample

THUMBNAIL_SIZE = 144
MAX_CACHED = 600
MAX_PENDING = 200  # older requests have been scrolled out of view
BATCH_SIZE = 12
THUMBNAIL_JOB = "thumbnails"


class ThumbnailKey(NamedTuple):
    name: str
    up: str
    part_colors: tuple[str, ...]  # by part label; empty for an uncolored thumbnail
    edit_digest: bytes


class ThumbnailCache(QObject):
    thumbnail_ready = Signal()

    def __init__(self, model: WorkbenchModel, parent: QObject) -> None:
        super().__init__(parent)
        self._model = model
        self._pixmaps: OrderedDict[ThumbnailKey, QPixmap] = OrderedDict()
        self._pending: dict[ThumbnailKey, None] = {}  # in the order of their last request
        self._timer = QTimer(self, singleShot=True, interval=0)  # leaves the paint event that requests
        self._timer.timeout.connect(self._render_next_batch)
        model.dataset_closing.connect(self._clear)
        model.run_started.connect(self._clear)  # the files may have changed

    def get_pixmap(self, sample: Sample) -> QPixmap | None:
        """Return None until it has been rendered, and a null pixmap for a file that cannot be read."""
        dataset, outcome = self._get_dataset(), self._model.get_outcome(sample.name)
        part_colors = tuple(self.get_part_colors(dataset.by_name[sample.name].truth).values())
        edit_digest = dataset.get_edit_digest(sample) if part_colors else b""
        key = ThumbnailKey(sample.name, outcome.up if outcome else dataset.up, part_colors, edit_digest)
        if key in self._pixmaps:
            self._pixmaps.move_to_end(key)
            return self._pixmaps[key]
        self._pending.pop(key, None)
        self._pending[key] = None
        if len(self._pending) > MAX_PENDING:
            del self._pending[next(iter(self._pending))]
        self._timer.start()
        return None

    def get_part_colors(self, category: str) -> dict[str, str]:
        """Map the category's part names to their colors in the 3D view; empty unless the run scores parts."""
        run, dataset = self._model.run, self._get_dataset()
        if run is None or not run.evaluation.parts:
            return {}
        names = dataset.parts.get(find_name(category, dataset.parts) or "", ())
        model_parts = run.info.parts if run.info else {}
        predicted_names = model_parts.get(find_name(category, model_parts) or "", ())
        spellings = [find_name(name, predicted_names) or name for name in names]
        order = list(dict.fromkeys([*predicted_names, *spellings]))
        return {
            name: colors.get_category_color(order.index(spelling))
            for name, spelling in zip(names, spellings, strict=True)
        }

    def _get_dataset(self) -> Dataset:
        dataset = self._model.corrected_dataset or self._model.dataset
        assert dataset is not None
        return dataset

    def _clear(self) -> None:
        self._model.jobs.discard(THUMBNAIL_JOB)
        self._pending.clear()
        self._pixmaps.clear()
        self.thumbnail_ready.emit()

    def _render_next_batch(self) -> None:
        self._pending = {key: None for key in self._pending if key not in self._pixmaps}
        if not self._pending or self._model.jobs.is_job_running(THUMBNAIL_JOB):
            return
        dataset, batch = self._get_dataset(), list(self._pending)[-BATCH_SIZE:]
        for key in batch:
            del self._pending[key]

        def render_batch(job: Job) -> None:
            for key in batch:
                job.raise_if_cancelled()
                job.publish((key, _render_sample(dataset, key)))

        self._model.jobs.start(
            None, render_batch, lambda _: self._render_next_batch(), self._store_pixels, key=THUMBNAIL_JOB
        )

    def _store_pixels(self, rendered: tuple[ThumbnailKey, np.ndarray | None]) -> None:
        key, pixels = rendered
        image = QImage()
        if pixels is not None:
            image = QImage(pixels.data, THUMBNAIL_SIZE, THUMBNAIL_SIZE, QImage.Format.Format_RGBA8888)
        self._pixmaps[key] = QPixmap.fromImage(image.copy())
        if len(self._pixmaps) > MAX_CACHED:
            self._pixmaps.popitem(last=False)
        self.thumbnail_ready.emit()


def _render_sample(dataset: Dataset, key: ThumbnailKey) -> np.ndarray | None:
    from fgcore.analysis.thumbnails import render_thumbnail

    label_colors = np.array([colors.to_rgb(color) for color in key.part_colors]) if key.part_colors else None
    try:
        return render_thumbnail(dataset.load(dataset.by_name[key.name]), key.up, THUMBNAIL_SIZE, label_colors)
    except InputError, OSError:
        return None
