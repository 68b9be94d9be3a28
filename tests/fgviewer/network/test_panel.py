"""The Network panel in the real window."""

from unittest.mock import Mock

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt

import fgcore
from fgviewer.network.activations import PrincipalColors

LEFT_BUTTON = Qt.MouseButton.LeftButton


@pytest.fixture
def panel(window, wait_until_idle):
    window.action("Show the network").trigger()
    wait_until_idle(window)
    return window.panel("network")


@pytest.fixture
def click_block(window, panel, qtbot, wait_until_idle):
    """click_block(key, on_switch=False): click a card of the diagram, or its power symbol."""

    def click(key, on_switch=False):
        cards = panel.diagram.get_layout().block_cards
        block = next(block for block in cards if block.key == key)
        box = panel.diagram.get_switch_box(block) if on_switch else cards[block]
        qtbot.mouseClick(panel.diagram, LEFT_BUTTON, pos=box.center().toPoint())
        wait_until_idle(window)
        return window.session.result

    return click


def predict_with_library(result, **options):
    model = fgcore.load_model(result.pane.model, "cpu")
    return model.predict(result.shape, result.pane.effective_settings, return_features=True, **options)


def test_features_are_computed_only_while_the_panel_is_visible(window, wait_until_idle):
    assert window.session.result.prediction.features == {}
    window.show_panel("network")
    wait_until_idle(window)
    assert "dgfe.16" in window.session.result.prediction.features
    window.set_panel_available("network", False)
    window.store.change_settings(None, grid=20)
    wait_until_idle(window)
    assert window.session.result.prediction.features == {}


def test_a_clicked_block_shows_its_cells_and_follows_the_slider(
    window, panel, click_block, qtbot, wait_until_idle
):
    result = click_block("dgfe.8")
    expected = predict_with_library(result).features["dgfe.8"]
    assert np.array_equal(result.coloring.grid.cells, expected.cells)
    assert result.coloring.cells == pytest.approx(np.linalg.norm(expected.values, axis=1), rel=1e-4)

    qtbot.mouseClick(panel.chart, LEFT_BUTTON, pos=QPoint(panel.chart.width() // 2, 5))
    window.panel("grid").sliders["grid"].number.setValue(21)
    wait_until_idle(window)
    result = window.session.result
    expected = predict_with_library(result).features["dgfe.11"]
    assert panel.channel.value() == expected.values.shape[1] // 2
    assert result.coloring.cells == pytest.approx(expected.values[:, panel.channel.value()], abs=1e-4)
    # At an odd G, the coarse cells still contain every input point.
    point_cells = np.minimum(result.grid.points * result.coloring.grid.size, 10).astype(int)
    assert set(map(tuple, point_cells)) == set(map(tuple, result.coloring.grid.cells))


def test_principal_component_colors_are_steady_while_sliders_move(
    window, panel, click_block, wait_until_idle, monkeypatch
):
    fit_colors = Mock(wraps=PrincipalColors.fit)
    monkeypatch.setattr(PrincipalColors, "fit", fit_colors)
    click_block("encoder.16")
    panel.view_buttons["pca"].click()
    point_colors = []
    for settings in ({"grid": 16}, {"grid": 17}, {"grid": 18, "k": 6}):
        window.store.change_settings(None, **settings)
        wait_until_idle(window)
        result = window.session.result
        point_colors.append(result.coloring.cells[result.grid.point_cells])
    assert fit_colors.call_count == 1
    for colors in point_colors[1:]:  # a point's cell changes with G, so its color only correlates
        assert min(np.corrcoef(point_colors[0][:, axis], colors[:, axis])[0, 1] for axis in range(3)) > 0.25


def test_a_switched_off_branch_gives_the_library_s_prediction(window, panel, click_block):
    intact_logits = window.session.result.prediction.logits
    result = click_block("dgfe.4", on_switch=True)
    expected = predict_with_library(result, disabled_branches=["dgfe.4"])
    assert result.prediction.logits == pytest.approx(expected.logits, abs=1e-4)
    assert not np.allclose(expected.logits, intact_logits, atol=0.01)
    assert "switched off" in window.panel("prediction").note.text()
    assert click_block("dgfe.4", on_switch=True).prediction.logits == pytest.approx(intact_logits)


def test_encoder_and_dgfe_side_by_side_have_equal_settings(window, panel, click_block, wait_until_idle):
    panel.pair_button.click()
    click_block("dgfe.8")
    window.panel("grid").sliders["grid"].number.setValue(20)
    wait_until_idle(window)
    titles = [result.coloring.title.split(":")[0] for result in window.session.results]
    assert titles == ["Encoder 10³", "DGFE 10³"]
    window.store.undo()
    assert [pane.settings.grid for pane in window.store.state.panes] == [16, 16]
    wait_until_idle(window)
    assert len(window.session.results) == 2 and click_block("fusion.2") and len(window.session.results) == 1


def test_the_top_shapes_of_a_channel_equal_a_plain_loop(window, panel, click_block, qtbot, wait_until_idle):
    result, context = click_block("encoder.4"), window.session.dataset_context
    panel.channel.setValue(3)
    with qtbot.waitSignal(context.samples_requested, timeout=60_000) as request:
        panel.top_shapes_button.click()
    model, dataset = fgcore.load_model("modelnet10", "cpu"), context.dataset
    predictions = {
        sample.name: model.predict(dataset.load(sample), result.pane.effective_settings, return_features=True)
        for sample in dataset.samples
    }
    peaks = {name: each.features["encoder.4"].values[:, 3].max() for name, each in predictions.items()}
    names = request.args[1]
    assert [peaks[name] for name in names] == pytest.approx(
        sorted(peaks.values())[::-1][: len(names)], abs=1e-4
    )
    wait_until_idle(window)
    assert window.session.result.pane.source.name == names[0]


@pytest.mark.parametrize("model", ["modelnet10-paper", "shapenetpart"])
def test_every_block_of_other_architectures_can_be_shown(window, panel, wait_until_idle, model):
    window.session.set_model(model)
    wait_until_idle(window)
    panel.view_buttons["pca"].click()
    titles = set()
    for _ in range(len(blocks := panel.diagram.content.blocks) + 1):
        window.action("Next block").trigger()
        wait_until_idle(window)
        titles.add((coloring := window.session.result.coloring) and coloring.title)
    assert len(titles - {None}) == len(blocks) and window.errors == []
