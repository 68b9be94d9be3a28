import numpy as np
import pytest


@pytest.fixture
def sphere_window(make_window, tmp_path):
    """A window on a cloud of 6,000 points on a sphere."""
    points = np.random.default_rng(0).normal(size=(6000, 3))
    np.save(path := tmp_path / "sphere.npy", points / np.linalg.norm(points, axis=1, keepdims=True))
    return make_window(path)


@pytest.fixture
def cube_window(make_window, tmp_path, wait_until_idle):
    """A window on a cube of 12 triangles, which fills the unit box."""
    corners = "".join(f"{x} {y} {z}\n" for x in (0, 1) for y in (0, 1) for z in (0, 1))
    faces = "4 0 1 3 2\n4 4 6 7 5\n4 0 4 5 1\n4 2 3 7 6\n4 0 2 6 4\n4 1 5 7 3\n"
    (path := tmp_path / "cube.off").write_text(f"OFF\n8 6 0\n{corners}{faces}")
    window = make_window(path)
    window.store.change_settings(None, up="z", heading=0.0)
    wait_until_idle(window)
    return window
