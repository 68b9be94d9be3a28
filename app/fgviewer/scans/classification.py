"""The classes of a split scan's objects, which follow the pane's model and settings."""

from collections.abc import Hashable
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QObject, Signal

from fgcore.errors import InputError
from fgcore.shape import Shape
from fgviewer.jobs.coloring import CategoricalScale, Coloring
from fgviewer.jobs.pane_data import PaneData
from fgviewer.jobs.runner import Job
from fgviewer.scans.objects import unpack_objects
from fgviewer.session import Session
from fgviewer.state.scan import OBJECTS_COLOR

UNKNOWN_LABEL = "unknown"


class ObjectPrediction(NamedTuple):
    label: str | None  # None for an object unlike all of the model's classes
    probability: float  # of `label`; 0 without one
    point_count: int

    @property
    def title(self) -> str:
        return self.label or UNKNOWN_LABEL


def classify_objects(data: PaneData, job: Job) -> list[ObjectPrediction]:
    """Classify each object exactly as it is when picked, so that the list and the view agree."""
    assert data.model is not None
    scan = Shape(data.original.points, data.original.faces)  # spares copies of colors and normals
    indices = unpack_objects(data.pane.scan.objects, len(scan.points))
    predictions, object_count = [], int(indices.max()) + 1
    for index in range(object_count):
        job.raise_if_cancelled()
        job.report_progress(index, object_count)
        shape = scan.subset(indices == index)
        try:
            prediction = data.model.predict(shape, data.pane.effective_settings)
            label = prediction.label
        except InputError:  # a fragment with no area or extent
            label = None
        probability = prediction.probabilities[label] if label else 0.0
        predictions.append(ObjectPrediction(label, probability, len(shape.points)))
    return predictions


def color_objects(data: PaneData) -> Coloring:
    """One color for each object. `pane.color_args` holds their classes, once those are known."""
    pane = data.pane
    if not pane.scan.objects:
        raise InputError("Choose Scan > Split into objects first.")
    if pane.corruption is not None:
        raise InputError("Objects are not shown on a corrupted scan.")
    indices = unpack_objects(pane.scan.objects, len(data.original.points))
    titles = pane.color_args or [""] * (int(indices.max()) + 1)
    names = [f"{number}  {title}".strip() for number, title in enumerate(titles, 1)]
    return Coloring("Objects", CategoricalScale(names), shape=data.apply_mask(indices))


class ObjectClassifier(QObject):
    """Classifies the active pane's objects in the background when its split, model or settings change."""

    classified = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self._request_key: Hashable = None
        self._classified_objects = ""
        self._predictions: list[ObjectPrediction] = []
        session.result_changed.connect(self._on_result_changed)

    @property
    def predictions(self) -> list[ObjectPrediction]:
        """For the active pane's objects; empty until they have been classified."""
        return (
            self._predictions
            if self._classified_objects == self._session.store.state.pane.scan.objects
            else []
        )

    def _on_result_changed(self, data: PaneData | None) -> None:
        if data is None or data.model is None or not (objects := data.pane.scan.objects):
            return
        key = (data.pane.source, objects, data.model.fingerprint, data.pane.effective_settings)
        if key != self._request_key:
            self._request_key = key
            work, on_done = partial(classify_objects, data), partial(self._on_classified, objects)
            self._session.jobs.start("Classifying objects", work, on_done, key="scan classes")
        elif not self._session.jobs.is_job_running("scan classes"):
            self._update_legend()

    def _on_classified(self, objects: str, predictions: list[ObjectPrediction]) -> None:
        self._classified_objects, self._predictions = objects, predictions
        self.classified.emit()
        self._update_legend()

    def _update_legend(self) -> None:
        store = self._session.store
        if store.state.pane.color == OBJECTS_COLOR and self.predictions:
            store.change_pane(None, color_args=tuple(prediction.title for prediction in self.predictions))
