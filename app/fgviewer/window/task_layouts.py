"""The task layouts, and the default size of each area in them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TaskLayout:
    title: str
    shortcut: str
    description: str


TASK_LAYOUTS = {
    "inspect": TaskLayout("Inspect", "F2", "One shape, with its grid and prediction"),
    "errors": TaskLayout("Find errors", "F3", "A data set's samples beside its confusion matrix and map"),
    "labels": TaskLayout("Fix labels", "F4", "True and predicted parts, with the painting tools"),
}
DEFAULT_LAYOUT = "inspect"
REFERENCE_SIZE = (1366, 700)  # what a 1366x768 screen leaves between the header and the status bar


def expand_area(area: str) -> dict[str, str]:
    """Map each layout to its equivalent of the "left", "bottom" or "right" area."""
    errors_area = {"left": "left", "bottom": "center", "right": "below"}.get(area, area)
    return {"inspect": area, "errors": errors_area, "labels": area}


def compute_default_extents(layout: str, width: int, height: int, pane_count: int) -> dict[str, int]:
    """Return each area's extent in pixels along its splitter. "side" is the width of the right column.

    Panels grow a little with the window, and the 3D view takes the remainder.
    """
    extra_width, extra_height = max(width - REFERENCE_SIZE[0], 0), max(height - REFERENCE_SIZE[1], 0)
    gallery_fraction, center_fraction = (0.295, 0.39) if pane_count == 1 else (0.245, 0.36)
    extents = {
        "left": gallery_fraction * width if layout == "errors" else 260 + 0.13 * extra_width,
        "center": center_fraction * width,
        "below": 215 + 0.2 * extra_height,
        "bottom": 235 + 0.25 * extra_height,
        "side": (328 if layout == "labels" else 312) + 0.08 * extra_width,
        "grid": 256 + 0.2 * extra_height,
        "prediction": 216 + 0.4 * extra_height,
    }
    return {name: round(extent) for name, extent in extents.items()}
