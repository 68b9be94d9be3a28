"""Exporting the active shape's part labels and grid."""

from dataclasses import replace
from functools import partial

from fgviewer.export.writers import write_grid_values, write_part_labels
from fgviewer.window.main_window import MainWindow
from fgviewer.window.pane_export import POINT_FILE_FILTER, export_pane

GRID_FILE_FILTER = "NumPy arrays (*.npz);;VTK unstructured grid (*.vtu);;Legacy VTK (*.vtk)"


def install(window: MainWindow) -> None:
    def export_part_labels() -> None:
        # The file's own points are exported, not a corrupted copy of them.
        pane = replace(window.store.state.pane, needs_parts=True, corruption=None)
        ending = "-parts.ply" if pane.scan.picked is None else f"-object-{pane.scan.picked + 1}.ply"
        write = partial(write_part_labels, window.session.resources)
        export_pane(window, pane, "Export labelled points", ending, POINT_FILE_FILTER, write)

    def export_grid() -> None:
        pane = window.store.state.pane
        export_pane(window, pane, "Export the grid", "-grid.npz", GRID_FILE_FILTER, write_grid_values)

    actions = [
        window.add_action("File/Export", "Labelled points (PLY, LAS, CSV)…", export_part_labels, "Ctrl+E"),
        window.add_action("File/Export", "Grid (NPZ, VTK)…", export_grid),
    ]

    def update_actions(*_: object) -> None:
        for action in actions:
            action.setEnabled(window.store.state.pane.source is not None)

    window.store.subscribe(update_actions)
    update_actions()
