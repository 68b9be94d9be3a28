"""The error workbench: from a data set's confusion matrix to the cause of one error, and its correction."""

from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QWidget

from fgviewer.workbench.actions import add_actions
from fgviewer.workbench.controller import WorkbenchController

if TYPE_CHECKING:
    from fgviewer.window.main_window import MainWindow

ANALYSIS_AREA = {"errors": "center"}
# Key: title, class name and areas. The module `panels/<key>_panel.py` is imported when the panel first shows.
PANELS = {
    "samples": ("Samples", "SamplesPanel", {"inspect": "left", "errors": "left", "labels": "left"}),
    "part_scores": ("Part IoU", "PartScoresPanel", ANALYSIS_AREA),
    "confusion": ("Confusion", "ConfusionPanel", ANALYSIS_AREA),
    "why": ("Why", "WhyPanel", {**ANALYSIS_AREA, "inspect": "bottom"}),
    "labels": ("Suspects", "LabelsPanel", {**ANALYSIS_AREA, "labels": "left"}),
    "runs": ("Runs", "RunsPanel", ANALYSIS_AREA),
    "classes": ("Classes", "ClassesPanel", ANALYSIS_AREA),
    "map": ("Map", "MapPanel", ANALYSIS_AREA),
    "sweep": ("Sweep", "SweepPanel", ANALYSIS_AREA),
}


def install(window: MainWindow) -> None:
    controller = WorkbenchController(window)
    for key, (title, _, areas) in PANELS.items():
        window.add_panel(key, title, areas, partial(_create_panel, controller, key), visible=key == "samples")
    for key in ("samples", "part_scores"):
        window.set_panel_available(key, False)
    add_actions(controller)
    window.add_workspace_data("workbench", controller.save_workspace, controller.restore_workspace)


def _create_panel(controller: WorkbenchController, key: str) -> QWidget:
    panel: QWidget = getattr(import_module(f"{__name__}.panels.{key}_panel"), PANELS[key][1])(controller)
    return panel
