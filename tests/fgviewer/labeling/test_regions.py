import numpy as np
import pytest

from fgcore.errors import InputError
from fgcore.shape import Shape
from fgviewer.labeling.regions import MAX_GAP_RATIO, MAX_POINT_COUNT, NEIGHBOR_COUNT, build_surface_graph


def flood_fill(is_adjacent, seed_row, is_allowed):
    region, frontier = {seed_row}, [seed_row]
    while frontier:
        added = set(np.flatnonzero(is_adjacent[frontier.pop()] & is_allowed).tolist()) - region
        region |= added
        frontier += added
    return sorted(region)


@pytest.mark.parametrize("seed", range(5))
def test_cloud_region_equals_a_flood_fill_over_all_distances(seed):
    random = np.random.default_rng(seed)
    points = random.normal(size=(300, 3)) * random.choice([0.1, 0.3], (300, 1)) + random.integers(
        0, 3, (300, 1)
    )
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    radii = np.sort(distances)[:, NEIGHBOR_COUNT]
    is_adjacent = distances <= np.minimum(radii[:, None], MAX_GAP_RATIO * radii)
    is_allowed, graph = random.random(300) < 0.5, build_surface_graph(Shape(points))
    for row in np.flatnonzero(is_allowed)[:10].tolist():
        assert graph.find_region(row, is_allowed).tolist() == flood_fill(
            is_adjacent | is_adjacent.T, row, is_allowed
        )


@pytest.mark.parametrize("seed", range(5))
def test_mesh_region_equals_a_flood_fill_also_with_unwelded_vertices(seed):
    random = np.random.default_rng(seed)
    points, faces = random.random((120, 3)), random.integers(0, 120, (50, 3))
    is_adjacent, is_allowed = np.zeros((120, 120), bool), random.random(120) < 0.7
    for face in faces:
        is_adjacent[np.ix_(face, face)] = True
    corners = faces.ravel()
    graph = build_surface_graph(Shape(points, faces))
    soup_graph = build_surface_graph(Shape(points[corners], np.arange(150).reshape(50, 3)))
    for corner in np.flatnonzero(is_allowed[corners])[:10]:
        expected = flood_fill(is_adjacent, int(corners[corner]), is_allowed)
        assert graph.find_region(corners[corner], is_allowed).tolist() == expected
        assert np.unique(corners[soup_graph.find_region(corner, is_allowed[corners])]).tolist() == expected


def test_an_outlier_does_not_connect_two_sheets_and_repeated_points_do_not_split_one():
    sheet = np.random.default_rng(0).random((1000, 3)) * (1, 1, 0)
    points = np.vstack([sheet.repeat(12, axis=0), [[0.5, 0.5, 0.15]], sheet + np.array([0, 0, 0.3])])
    region = build_surface_graph(Shape(points)).find_region(0, np.ones(len(points), bool))
    assert region.tolist() == list(range(12_000))


def test_a_single_point_is_a_region():
    assert build_surface_graph(Shape(np.zeros((1, 3)))).find_region(0, np.ones(1, bool)).tolist() == [0]


def test_a_shape_above_the_limit_is_refused():
    with pytest.raises(InputError, match="Crop the shape"):
        build_surface_graph(Shape(np.broadcast_to(np.zeros(3), (MAX_POINT_COUNT + 1, 3))))
