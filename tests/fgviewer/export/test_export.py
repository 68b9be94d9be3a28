import errno
import os
from pathlib import Path

import laspy
import numpy as np
import pytest
import pyvista
from numpy.testing import assert_array_equal

from fgcore import load
from fgcore.datasets.correction_store import CorrectionStore
from fgcore.datasets.part_edits import PartEdit
from fgcore.preprocessing.sampling import sample_points
from fgviewer.jobs.coloring import CellGrid, Coloring


@pytest.fixture
def export_to(window, wait_until_idle, monkeypatch):
    """export_to(text, path): trigger the menu entry, give its save dialog `path`, and wait."""

    def export(text, path):
        monkeypatch.setattr(window.documents, "prompt_for_save_path", lambda *_: path)
        next(action for action in window.menus.entries if action.text().startswith(text)).trigger()
        wait_until_idle(window)

    return export


def test_masked_shape_keeps_its_colors_and_normals_on_screen_and_in_the_export(
    window, export_to, wait_until_idle, tmp_path
):
    points = sample_points(window.session.result.shape, 3000, 0)[0]
    table = np.hstack([points, np.eye(3)[np.arange(3000) % 3], np.arange(9000).reshape(-1, 3) % 256])
    np.savetxt(path := tmp_path / "chair.csv", table, "%g", ",", header="x,y,z,nx,ny,nz,r,g,b", comments="")
    window.open_paths([path])
    wait_until_idle(window)
    upper = points[:, 2] > np.median(points[:, 2])
    window.session.keep_points(upper, "Crop", color="file")
    export_to("Labelled points", tmp_path / "upper.ply")
    exported = load(tmp_path / "upper.ply")
    assert_array_equal(np.hstack([exported.normals, exported.colors]), table[upper, 3:])
    assert_array_equal(window.session.result.render_data.surface_colors, table[upper, 6:])


def test_failed_export_reports_the_cause_and_keeps_the_old_file(window, export_to, tmp_path, monkeypatch):
    path = tmp_path / "out" / "grid.vtu"
    path.parent.mkdir()
    export_to("Grid (", path)
    assert_array_equal(pyvista.read(path)["count"], window.session.result.grid.counts)
    before, write = path.read_bytes(), Path.write_bytes

    def raise_disk_full(target, data):
        write(target, data[:100])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Path, "write_bytes", raise_disk_full)
    export_to("Grid (", path)
    assert window.errors == [f"{path}: it could not be written: {os.strerror(errno.ENOSPC)}"]
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]


def test_stored_part_edit_is_exported_instead_of_the_prediction(window, export_to, wait_until_idle, tmp_path):
    points = sample_points(window.session.result.shape, 3000, 0)[0]
    np.save(path := tmp_path / "chair.npy", points)
    labels = np.digitize(points[:, 2], np.quantile(points[:, 2], [0.2, 0.6])) - 1
    edit = PartEdit.from_labels(load(path), labels, "chair", ("lower", "upper"))
    CorrectionStore.for_file(path).save_part_edit(path.name, edit)
    window.open_paths([path])
    wait_until_idle(window)
    window.session.keep_points(keep := points[:, 0] > np.median(points[:, 0]), "Crop")
    export_to("Labelled points", tmp_path / "edited.las")
    exported = laspy.read(tmp_path / "edited.las")
    assert_array_equal(exported.part, labels[keep])
    assert_array_equal(exported.confidence, labels[keep] >= 0)


def test_coarse_cell_colors_are_exported_for_each_input_cell(window, export_to, tmp_path):
    def color_by_coarse_cell(data):
        cells = np.unique(data.grid.cells // 4, axis=0)
        return Coloring("Coarse", None, cells.astype(np.uint8), grid=CellGrid(data.grid.size / 4, cells))

    window.session.add_color_mode("coarse", "Coarse", color_by_coarse_cell)
    window.session.set_color("coarse")
    export_to("Grid (", tmp_path / "grid.vtu")
    exported = pyvista.read(tmp_path / "grid.vtu")
    colors = np.column_stack([exported[name] for name in ("red", "green", "blue")])
    assert_array_equal(colors, window.session.result.grid.cells // 4)
