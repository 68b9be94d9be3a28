"""Cutting objects out of a scan, and classifying them."""

from functools import partial

from fgviewer.jobs.result import PaneResult
from fgviewer.scans.classification import ObjectClassifier, color_objects
from fgviewer.scans.editor import ScanEditor
from fgviewer.scans.export import export_objects
from fgviewer.scans.floor_detection import FloorDetector
from fgviewer.scans.panel import ScanPanel
from fgviewer.state.scan import OBJECTS_COLOR
from fgviewer.window.main_window import MainWindow


def install(window: MainWindow) -> None:
    editor, classifier = ScanEditor(window), ObjectClassifier(window.session)
    FloorDetector(window)
    export = partial(export_objects, window)
    window.session.add_color_mode(OBJECTS_COLOR, "Objects", color_objects, listed=False)
    window.add_panel(
        "scan", "Scan", {"inspect": "left"}, partial(ScanPanel, editor, classifier, export), False
    )
    add_action = window.add_action
    shape_actions = [
        add_action("Scan", "Crop with a box", editor.prompt_for_crop, "T"),
        add_action("Scan", "Remove the floor", editor.remove_floor, "F"),
        add_action("Scan", "Split into objects", editor.split_scan, "O"),
    ]
    back_action = add_action("Scan", "Back to all objects", editor.show_all_objects, "Backspace")
    restore_action = add_action("Scan", "Restore the whole scan", editor.restore_scan)
    export_action = add_action("File/Export", "Scan with its objects (PLY, LAS, CSV)…", export)

    def update_actions(*_: object) -> None:
        pane = window.store.state.pane
        for action in shape_actions:
            action.setEnabled(pane.source is not None)
        back_action.setEnabled(pane.scan.picked is not None)
        restore_action.setEnabled(pane.mask is not None)
        export_action.setEnabled(bool(pane.scan.objects))

    def update_panel_availability(result: PaneResult | None) -> None:
        if result is None or result.pane.source is None:
            return
        is_lone_cloud = result.original.faces is None and result.pane.source.dataset is None
        # Any other shape gets the panel once its floor is found or a step has run.
        window.set_panel_available("scan", is_lone_cloud or bool(result.pane.mask or result.pane.scan.up))

    window.session.result_changed.connect(update_panel_availability)
    window.store.subscribe(update_actions)
    update_actions()
