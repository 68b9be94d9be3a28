"""Exporting a whole scan with the object and class of each point."""

import numpy as np

from fgcore.errors import InputError
from fgcore.system.allocator import release_freed_memory
from fgviewer.jobs.result import PaneResult
from fgviewer.scans.classification import classify_objects
from fgviewer.scans.objects import unpack_objects
from fgviewer.window.main_window import MainWindow
from fgviewer.window.pane_export import POINT_FILE_FILTER, ExportTarget, export_pane


def export_objects(window: MainWindow) -> None:
    if (pane := window.store.state.pane).scan.objects:
        export_pane(
            window,
            pane,
            "Export the scan with its objects",
            "-objects.ply",
            POINT_FILE_FILTER,
            _write_objects,
        )


def _write_objects(result: PaneResult, target: ExportTarget) -> None:
    """`part` indexes the model's classes, followed by "unknown" if an object is; -1 is no object."""
    if result.model is None:
        raise InputError(result.model_error or f"{result.pane.model}: the model is not loaded")
    predictions = classify_objects(result, target.job)
    titles = [prediction.title for prediction in predictions]
    class_names = list(dict.fromkeys([*result.info.classes, *titles]))
    # The last entry of each table serves object index -1.
    labels = np.array([*map(class_names.index, titles), -1], np.int32)
    confidence = np.array([*(prediction.probability for prediction in predictions), 0], np.float32)
    indices = unpack_objects(result.pane.scan.objects, len(result.original.points))
    release_freed_memory(len(indices))
    object_numbers = {"object": np.add(indices, 1, dtype=np.int32)}
    write_points = target.bind_point_writer()
    write_points(
        result.original, labels[indices], confidence[indices], class_names, more_fields=object_numbers
    )
