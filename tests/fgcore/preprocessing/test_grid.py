from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fgcore import InputError, voxelize
from fgcore.settings import SAMPLERS


@st.composite
def clouds(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    count = draw(st.sampled_from([1, 2, 30, 400, 2500]))
    # Lattices put many points on cell borders and at equal distances.
    points = rng.integers(0, 17, (count, 3)) if draw(st.booleans()) else rng.normal(size=(count, 3)) ** 3
    return points * draw(st.sampled_from([(1, 1, 1), (4, 1, 0), (1e-3, 1e-3, 1e-4)])) + draw(
        st.sampled_from([0, 5e6])
    )


def group_rows_by_cell(unit, size):
    members = defaultdict(list)
    for row, point in enumerate(unit.astype(float)):
        members[tuple(min(max(int(value * size), 0), size - 1) for value in point)].append(row)
    return dict(sorted(members.items()))


def sort_by_center_distance(unit, size, cell, rows):
    def get_distance(row):
        return np.float32(((unit[row].astype(float) * size - cell - 0.5) ** 2).sum())

    return sorted(rows, key=lambda row: (get_distance(row), row))


def select_farthest_rows(unit, size, cell, rows, k):
    chosen = sort_by_center_distance(unit, size, cell, rows)[:1]
    while len(chosen) < min(k, len(rows)):
        remaining = [row for row in rows if row not in chosen]
        distances = ((unit[remaining, None].astype(float) - unit[chosen]) ** 2).sum(2).min(1)
        chosen.append(remaining[distances.argmax()])
    return chosen


@given(clouds(), st.integers(8, 64), st.integers(1, 32), st.sampled_from(["nearest", "farthest"]))
def test_grid_equals_the_python_reference(points, size, k, sampler):
    grid = voxelize(points, size, k, sampler)

    shifted = points - points[0]
    low, high = shifted.min(0), shifted.max(0)
    unit = (shifted - (low + high) / 2) / ((high - low).max() or 1) + 0.5
    np.testing.assert_allclose(grid.points, unit, atol=1e-5)
    members = group_rows_by_cell(grid.points, size)
    assert [tuple(cell) for cell in grid.cells] == list(members)
    assert grid.counts.tolist() == [len(rows) for rows in members.values()]
    for index, (cell, rows) in enumerate(members.items()):
        assert (grid.point_cells[rows] == index).all()
        if sampler == "nearest":
            best = sort_by_center_distance(grid.points, size, cell, rows)[:k]
        else:
            best = select_farthest_rows(grid.points, size, cell, rows, k)
        assert grid.kept[index].tolist() == [best[slot % len(best)] for slot in range(k)]


@given(clouds(), st.integers(1, 31), st.sampled_from(SAMPLERS))
def test_raising_k_keeps_the_points_already_kept(points, k, sampler):
    fewer, more = voxelize(points, 8, k, sampler, seed=3), voxelize(points, 8, k + 1, sampler, seed=3)
    assert (more.kept[:, :k] == fewer.kept).all()
    assert (more.point_cells[more.kept] == np.arange(len(more.cells))[:, None]).all()
    assert more.kept_mask.sum() == np.minimum(more.counts, k + 1).sum()


def test_threads_give_the_grid_of_one_thread(monkeypatch):
    points = np.random.default_rng(0).normal(size=(300_001, 3))
    monkeypatch.setattr("os.process_cpu_count", lambda: 3)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    actual = voxelize(points, 20, 4)
    with pytest.raises(InputError, match="finite"):
        voxelize(np.vstack([points, [0, 0, np.nan]]))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    np.testing.assert_equal(vars(actual), vars(voxelize(points, 20, 4)))


def test_the_random_sampler_follows_its_seed():
    points = np.random.default_rng(0).random((5000, 3))
    first, repeated, other = (voxelize(points, 8, 2, "random", seed).kept for seed in (1, 1, 2))
    assert (first == repeated).all()
    assert (first != other).mean() > 0.5


def test_fractions_and_cell_removal():
    grid = voxelize(np.array([[0, 0, 0], [0, 0, 0.01], [0, 0, 0.02], [1, 1, 1]]), 8, 2)
    assert (grid.kept_fraction, grid.padded_fraction) == (0.75, 0.25)
    erased = grid.remove_cells(np.array([True, False]))
    assert erased.cells.tolist() == [[7, 7, 7]]
    assert erased.point_cells.tolist() == [-1, -1, -1, 0]
    assert erased.remove_cells(np.array([True])).point_cells.tolist() == [-1] * 4


@pytest.mark.parametrize(
    ("points", "options", "cause"),
    [
        (np.zeros((0, 3)), {}, "at least one row"),
        (np.zeros((5, 2)), {}, r"\(N, 3\)"),
        ([[0, 0, 0], [1, np.nan, 1]], {}, "finite"),
        ([[0, 0, 0], [1, 1, np.inf]], {}, "finite"),
        (np.eye(3), {"grid": 65}, "8 to 64"),
        (np.eye(3), {"k": 0}, "1 to 32"),
        (np.eye(3), {"sampler": "best"}, "nearest, random, farthest"),
    ],
)
def test_bad_input_names_the_cause(points, options, cause):
    with pytest.raises(InputError, match=cause):
        voxelize(points, **options)
