import shutil

import numpy as np
import pytest
from PySide6.QtCore import Qt

from fgcore import open_dataset
from fgcore.datasets import bundled_samples
from fgviewer.workbench.controller import WorkbenchController

LEFT_BUTTON = Qt.MouseButton.LeftButton


@pytest.fixture
def furniture_directory(tmp_path):
    """Desks, tables and chairs. Three tables are filed as desks, so any sound model confuses the two."""
    root = tmp_path / "furniture"
    for name in ("desk", "table", "chair"):
        shutil.copytree(bundled_samples() / name, root / name)
    shutil.copy(bundled_samples() / "fgdataset.json", root)
    for source, name in (
        ("train/dining", "dining"),
        ("train/coffee", "coffee"),
        ("test/pedestal", "pedestal"),
    ):
        shutil.copy(root / "table" / f"{source}-table.ply", root / "desk" / "test" / f"{name}-desk.ply")
    return root


@pytest.fixture
def parts_directory(tmp_path):
    """Chairs and tables with part labels. In `farmhouse-table`, top and leg are swapped."""
    root, bundled = tmp_path / "parts", open_dataset(bundled_samples())
    for sample in bundled.samples:
        shape = bundled.load(sample) if sample.truth in bundled.parts else None
        if shape is None or shape.labels is None or "table-to-desk" in sample.name:
            continue
        labels = np.array([1, 0, 2])[shape.labels] if sample.name == "farmhouse-table" else shape.labels
        path = root / sample.truth / sample.split / f"{sample.name}.ply"
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w") as file:
            file.write(
                f"ply\nformat ascii 1.0\nelement vertex {len(labels)}\n"
                "property float x\nproperty float y\nproperty float z\nproperty int label\n"
                f"element face {len(shape.faces)}\nproperty list uchar int vertex_indices\nend_header\n"
            )
            np.savetxt(file, np.column_stack([shape.points, labels]), "%.5f %.5f %.5f %d")
            np.savetxt(file, shape.faces, "3 %d %d %d")
    shutil.copy(bundled_samples() / "fgdataset.json", root)
    return root


@pytest.fixture
def get_model():
    """get_model(window): the window's WorkbenchModel."""
    return lambda window: window.findChild(WorkbenchController).model


@pytest.fixture
def workbench_window(make_window, furniture_directory):
    window = make_window(furniture_directory)
    yield window
    assert not window.errors


@pytest.fixture
def click_cell(qtbot):
    def click(heat_map, row, column):
        qtbot.mouseClick(heat_map.viewport(), LEFT_BUTTON, pos=heat_map.get_cell_rect(row, column).center())

    return click


@pytest.fixture
def click_row(qtbot):
    def click(view, row, modifier=Qt.KeyboardModifier.NoModifier):
        index = view.model().index(row, 0)
        view.scrollTo(index)
        qtbot.mouseClick(view.viewport(), LEFT_BUTTON, modifier, view.visualRect(index).center())

    return click


@pytest.fixture
def choose_item():
    """choose_item(combo_box, text): choose an item as the user would."""

    def choose(combo_box, text):
        combo_box.setCurrentText(text)
        assert combo_box.currentText() == text
        combo_box.activated.emit(combo_box.currentIndex())

    return choose


@pytest.fixture
def show_panel(wait_until_idle):
    """show_panel(window, key): raise a panel, let it finish its work, and return it."""

    def show(window, key):
        window.show_panel(key)
        wait_until_idle(window)
        return window.panel(key)

    return show
