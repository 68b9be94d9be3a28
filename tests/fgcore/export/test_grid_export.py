import numpy as np
import pytest
import pyvista
from numpy.testing import assert_allclose, assert_array_equal

from fgcore import InputError, Settings, Shape
from fgcore.export import write_grid
from fgcore.preprocessing.grid import voxelize_normalized_points
from fgcore.preprocessing.pipeline import preprocess_shape

POINTS = np.random.default_rng(0).random((500, 3)) * [1, 2, 3] + 5_000_000


@pytest.fixture
def grid_and_frame():
    prepared = preprocess_shape(Shape(POINTS), Settings(points=500, up="y", heading=30))
    return voxelize_normalized_points(prepared.points, 8, 2), prepared.frame


@pytest.mark.parametrize("suffix", [".vtu", ".vtk"])
def test_vtk_cells_are_in_source_coordinates(tmp_path, grid_and_frame, suffix):
    grid, frame = grid_and_frame
    attribution = np.linspace(-1, 1, len(grid.cells))
    write_grid(tmp_path / f"grid{suffix}", grid, frame, {"evidence": attribution})
    mesh = pyvista.read(tmp_path / f"grid{suffix}")
    centers = mesh.cell_centers().points
    assert_array_equal(np.linalg.norm(POINTS[:, None] - centers, axis=2).argmin(axis=1), grid.point_cells)
    assert_allclose(mesh.compute_cell_sizes()["Volume"], (8 * frame.scale) ** -3, rtol=1e-4)
    assert_array_equal(mesh["count"], grid.counts)
    assert_allclose(mesh["evidence"], attribution, atol=1e-6)


def test_npz_contains_the_grid_and_source_coordinates(tmp_path, grid_and_frame):
    grid, frame = grid_and_frame
    write_grid(tmp_path / "grid.npz", grid, frame)
    with np.load(tmp_path / "grid.npz", allow_pickle=False) as arrays:
        assert (arrays["grid"], arrays["k"], arrays["format_version"]) == (8, 2, 1)
        assert_array_equal(arrays["kept"], grid.kept)
        assert_allclose(arrays["points"], POINTS, rtol=0, atol=1e-5)
    with pytest.raises(InputError, match="already exists"):
        write_grid(tmp_path / "grid.npz", grid)
