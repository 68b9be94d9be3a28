import numpy as np
import pytest
from sklearn.decomposition import PCA

import fgcore
from fgcore.datasets import get_default_sample
from fgcore.network.stages import list_blocks
from fgviewer.network.activations import PrincipalColors, get_occupied_features
from fgviewer.network.thumbnails import CellRaster, shade_colors
from fgviewer.state.camera import Camera


def test_principal_colors_match_scikit_learn_s_components():
    random = np.random.default_rng(0)
    values = (random.normal(size=(500, 12)) * np.arange(1, 13) + 5).astype(np.float32)
    colors, reference = PrincipalColors.fit(values), PCA(3).fit(values)
    assert colors.explained_variance == pytest.approx(reference.explained_variance_ratio_.sum(), abs=1e-4)
    for levels, scores in zip(colors.to_colors(values).T, reference.transform(values).T, strict=True):
        assert abs(np.corrcoef(levels, scores)[0, 1]) > 0.99


@pytest.mark.parametrize("shape", [(1, 8), (5, 2)])
def test_constant_activations_give_one_gray(shape):
    values = np.ones(shape, np.float32)
    assert np.ptp(PrincipalColors.fit(values).to_colors(values)) <= 1


@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
def test_a_thumbnail_shows_the_nearer_of_two_aligned_cells(order):
    cells = np.array([[20, 20, 20], np.rint(20 + 9 * Camera().axes[2])], int)
    colors = np.array([[255, 0, 0], [0, 0, 255]], np.uint8)
    image = CellRaster.from_cells(cells[order], 4, 48).render_values(np.array(order), shade_colors(colors))
    red, _, blue, alpha = image[24, 24]
    assert (red, blue > 150, alpha) == (0, True, 255)
    assert not image[[0, -1]].any() and not image[:, [0, -1]].any()


@pytest.mark.parametrize(("model_name", "grid_size"), [("shapenetpart", 23), ("modelnet10-paper", None)])
def test_every_block_has_the_occupied_cells_of_its_stride_in_one_order(model_name, grid_size):
    """The diagram shares one raster between the blocks of a stride."""
    model = fgcore.load_model(model_name, "cpu")
    prediction = model.predict(
        fgcore.load(get_default_sample()), grid=grid_size, up="z", return_features=True
    )
    cells_by_stride = {1: prediction.grid.cells}
    for block in list_blocks(model.info, prediction.grid.size):
        cells, values = get_occupied_features(prediction, block)
        assert np.array_equal(
            np.unique(cells, axis=0), np.unique(prediction.grid.cells // block.stride, axis=0)
        )
        assert np.array_equal(cells, cells_by_stride.setdefault(block.stride, cells))
        assert values.shape == (len(cells), block.channels)
