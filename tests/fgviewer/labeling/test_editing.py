"""The tools and commands in the real window."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QInputDialog

import fgcore
from fgcore.datasets import bundled_samples
from fgcore.datasets.corrected import apply_corrections
from fgcore.datasets.correction_store import CorrectionStore
from fgcore.datasets.verdicts import Verdict
from fgviewer.state.view import Source
from tests.fgviewer.window.frames import frames_differ, match_hue

Key, CONTROL, SHIFT = Qt.Key, Qt.KeyboardModifier.ControlModifier, Qt.KeyboardModifier.ShiftModifier


@pytest.fixture
def enter_name(monkeypatch):
    """enter_name(user, action_text, name): trigger an action, and type `name` into its dialog."""

    def enter(user, action_text, name):
        monkeypatch.setattr(QInputDialog, "getText", lambda *_, **__: (name, True))
        user.trigger(action_text)

    return enter


def choose_menu_entry(user, menu, text):
    menu.aboutToShow.emit()
    next(action for action in menu.actions() if action.text() == text).trigger()
    user.wait()


def read_stored_names(dataset_directory, name):
    dataset = fgcore.open_dataset(dataset_directory)
    corrected = apply_corrections(dataset, CorrectionStore(dataset).read())
    sample = corrected.by_name[name]
    return np.array([*corrected.parts[sample.truth], ""])[corrected.load(sample).labels]


def test_label_a_new_category_in_a_lone_file_and_export_it(
    start_labeling, spheres_path, enter_name, monkeypatch, grab_frame
):
    user = start_labeling(spheres_path)
    window, lower_rows = user.window, np.arange(1500)
    enter_name(user, "Name the category", " snow  man ")
    user.trigger("Clear all labels")
    for name in ("body", "<b>head"):
        enter_name(user, "Add a part", name)
    user.press_key(Key.Key_G)
    user.drag(user.get_pixel(lower_rows + 1500))
    assert user.label_names.tolist() == [""] * 1500 + ["<b>head"] * 1500

    user.press_key(Key.Key_1)
    user.press_key(Key.Key_Q)
    pixel, frame = user.get_pixel(lower_rows), grab_frame(window)
    user.drag(pixel, pixel + 15, release=False)
    assert frames_differ(grab_frame(window), frame)
    user.press_key(Key.Key_Escape)
    user.drag(pixel, modifier=CONTROL)  # picks "No label"
    assert not frames_differ(grab_frame(window), frame) and window.store.undo_label == "Fill"

    user.press_key(Key.Key_1)
    projection = window.view.project_shape(1)
    is_under_brush = np.linalg.norm(projection.pixels - pixel, axis=1)[:, None] <= (17, 19)
    user.drag(pixel, pane=0)
    is_painted = user.label_names == "body"
    assert is_painted[is_under_brush[:, 0] & projection.visible].all()
    assert not is_painted[~(is_under_brush[:, 1] & projection.visible)].any()
    user.press_key(Key.Key_H)
    user.drag(pixel)
    assert (user.label_names == "body")[is_under_brush[:, 0]].all()
    assert np.count_nonzero(user.label_names == "body") > np.count_nonzero(is_painted) > 0

    user.panel.replaced_box.activated.emit(user.panel.replaced_box.findText("Only unlabeled points"))
    user.press_key(Key.Key_L)
    user.lasso_pane()
    enter_name(user, "Rename the part", "base")
    enter_name(user, "Add a part", "BASE")
    assert window.errors == ["There already is a part named 'base'."]
    window.close()

    user = start_labeling(spheres_path)
    assert user.panel.category_box.currentText() == "snow man"
    output_path = spheres_path.with_name("labeled.ply")
    monkeypatch.setattr(user.window, "prompt_for_save_path", lambda *_: output_path)
    user.press_key(Key.Key_E, CONTROL)
    assert user.label_names.tolist() == ["base"] * 1500 + ["<b>head"] * 1500
    assert fgcore.load(output_path).labels.tolist() == [0] * 1500 + [1] * 1500


def test_unlabeled_meshes_start_from_the_prediction_and_list_the_same_parts(
    start_labeling, write_mesh, enter_name
):
    write_mesh("new/a.off")
    directory = write_mesh("new/b.off", lambda vertices: vertices * 2).parent
    user = start_labeling(directory)
    window, dataset = user.window, fgcore.open_dataset(directory)
    result, predicted = window.session.results[0], user.label_names
    predicted_names = np.array(result.segmentation.names)[result.segmentation.labels]
    assert np.mean(result.gather_point_values(predicted) == predicted_names) > 0.9
    assert not CorrectionStore(dataset).read()
    user.press_key(Key.Key_A, SHIFT)
    first_name = window.store.state.pane.source.name
    assert np.array_equal(read_stored_names(directory, first_name), predicted)

    enter_name(user, "Add a part", "cushion")
    user.press_key(Key.Key_Right)
    assert window.store.state.pane.source.name != first_name
    user.drag(user.get_pixel(np.flatnonzero(predicted == "seat")))
    assert "cushion" in read_stored_names(directory, window.store.state.pane.source.name)
    user.trigger("Restore the original labels")
    assert list(CorrectionStore(dataset).read().part_edits) == [first_name]
    assert "cushion" not in user.label_names and not window.errors


def test_a_stroke_in_the_middle_of_a_large_face_paints_that_face(
    start_labeling, tmp_path, enter_name, grab_frame
):
    corners = "".join(f"{x} {y} {z}\n" for x, y, z in np.random.default_rng(0).random((4, 3)))
    (path := tmp_path / "tetrahedron.off").write_text(
        f"OFF\n4 4 0\n{corners}3 0 1 2\n3 0 1 3\n3 0 2 3\n3 1 2 3\n"
    )
    user = start_labeling(path)
    enter_name(user, "Add a part", "side")
    user.panel.size_slider.setValue(2)
    pixels = user.window.view.project_shape(1).pixels
    x, y = pixel = np.array([0.4, 0.3, 0.2, 0.1]) @ pixels
    user.drag(pixel)
    assert np.linalg.norm(pixels - pixel, axis=1).min() > 10
    assert np.count_nonzero(user.label_names == "side") == 3
    drawn_color = grab_frame(user.window)[round(y), round(x + user.window.view.canvas.pane_size[0])]
    assert match_hue(drawn_color, user.editor.editable.part_colors[-1])


def test_swap_merge_and_a_cropped_stroke_can_be_undone_and_redone(start_labeling, cloud_dataset):
    user = start_labeling(cloud_dataset)
    window, history = user.window, [user.label_names]
    user.click_palette("seat")
    choose_menu_entry(user, window.menus.get_menu("Labels/Selected part/Swap with"), "seat ↔ back")
    history.append(user.label_names)
    assert np.array_equal(history[1] == "seat", history[0] == "back")
    choose_menu_entry(user, window.menus.get_menu("Labels/Selected part/Merge into"), "seat → leg")
    history.append(user.label_names)
    assert np.array_equal(history[2], np.where(history[1] == "seat", "leg", history[1]))

    keep = np.arange(2000) % 3 == 0
    window.session.keep_points(keep, "Crop")
    user.press_key(Key.Key_H)
    user.press_key(Key.Key_L)
    user.lasso_pane()
    history += [history[2], np.where(keep, "seat", history[2])]
    for expected in history[:0:-1]:
        assert np.array_equal(read_stored_names(cloud_dataset, "cafe-chair"), expected)
        user.press_key(Key.Key_Z, CONTROL)
    assert np.array_equal(user.label_names, history[0])
    assert not CorrectionStore(fgcore.open_dataset(cloud_dataset)).read()
    for expected in history[1:]:
        user.press_key(Key.Key_Z, CONTROL | SHIFT)
        assert np.array_equal(read_stored_names(cloud_dataset, "cafe-chair"), expected)
    assert not window.errors


def test_undo_shows_the_labels_that_it_changes_and_spares_a_closed_data_set(start_labeling, cloud_dataset):
    user = start_labeling(cloud_dataset)
    window, original = user.window, user.label_names
    user.trigger("Clear all labels")
    user.press_key(Key.Key_Z, CONTROL)
    user.press_key(Key.Key_F2)
    window.store.change(None, panes=(replace(window.store.state.pane, color="plain"),))
    user.press_key(Key.Key_Z, CONTROL | SHIFT)
    user.press_key(Key.Key_F4)
    user.press_key(Key.Key_F2)
    window.store.change(
        None,
        panes=(
            window.store.state.pane.with_source(
                Source.from_file(bundled_samples() / "chair/train/cafe-chair.ply")
            ),
        ),
    )
    user.press_key(Key.Key_Z, CONTROL)
    assert np.array_equal(user.label_names, original)
    user.press_key(Key.Key_Z, CONTROL | SHIFT)
    assert window.store.state.pane.source.dataset == cloud_dataset and set(user.label_names) == {""}

    window.open_paths([shutil.copytree(cloud_dataset / "chair" / "train", cloud_dataset.with_name("other"))])
    user.wait()
    while window.store.undo_label:
        window.store.undo()
    user.wait()
    assert set(read_stored_names(cloud_dataset, "cafe-chair")) == {""}


def test_digits_choose_parts_only_while_painting_and_edits_use_a_corrected_class(
    start_labeling, cloud_dataset
):
    user = start_labeling(cloud_dataset)
    store = CorrectionStore(fgcore.open_dataset(cloud_dataset))
    user.press_key(Key.Key_Q)
    user.press_key(Key.Key_2)
    assert user.panel.part_palette.current_label == user.panel.part_palette.rows[1].label
    assert not store.read()
    user.press_key(Key.Key_Escape)
    user.press_key(Key.Key_2)
    assert list(store.read().verdicts) == ["cafe-chair"]

    store.save_verdicts({"cafe-chair": Verdict("wrong label", corrected_label="stool")})
    user.window.session.dataset_context.corrections_changed.emit()
    user.press_key(Key.Key_Q)
    user.press_key(Key.Key_A, SHIFT)
    assert user.panel.category_box.currentText() == "stool"
    assert "leg" in user.label_names
    assert np.array_equal(read_stored_names(cloud_dataset, "cafe-chair"), user.label_names)


def test_both_panes_keep_one_prediction_and_leaving_the_layout_restores_a_comparison(
    start_labeling, write_mesh
):
    user = start_labeling(write_mesh())
    session = user.window.session
    user.press_key(Key.Key_F2)
    assert [pane.color for pane in session.store.state.panes] == ["plain"]
    session.compare(model="modelnet40")
    user.press_key(Key.Key_F4)
    user.panel.category_box.activated.emit(user.panel.category_box.findText("table"))
    session.store.change_settings("Change G", grid=16)
    user.wait()
    assert [(result.segmentation.category, result.grid.size) for result in session.results] == [
        ("table", 16)
    ] * 2
    user.press_key(Key.Key_F2)
    panes = session.store.state.panes
    assert [(pane.model, pane.color) for pane in panes] == [("modelnet10", "plain"), ("modelnet40", "plain")]


def test_a_shape_in_memory_keeps_its_edits_and_says_that_they_are_not_saved(start_labeling, spheres_path):
    user, source = start_labeling(spheres_path), Source.from_shape(fgcore.load(spheres_path))
    user.window.session.open(source)
    user.wait()
    user.editor.apply_edit(
        "Add a part",
        lambda labels: labels.add_part("new").assign_labels(np.arange(9), len(labels.part_names)),
    )
    for other_source in (Source.from_file(spheres_path), source):
        user.window.session.open(other_source)
        user.wait()
        assert np.count_nonzero(user.label_names == "new") == 9 * (other_source is source)
    assert "Not saved" in user.panel.status_label.text() and not user.window.errors
