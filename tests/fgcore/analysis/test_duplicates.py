import shutil

import numpy as np

import fgcore
from fgcore.analysis.duplicates import find_duplicates
from fgcore.datasets.hashing import compute_shape_digest
from fgcore.preprocessing.pipeline import preprocess_shape
from fgcore.settings import Settings
from fgcore.shape import Shape


def test_the_digest_ignores_order_but_not_geometry(bundled):
    mesh = bundled.load(bundled.samples[0])
    order = np.random.default_rng(0).permutation(len(mesh.points))
    shuffled = Shape(mesh.points[order], np.argsort(order)[mesh.faces][::-1])
    assert compute_shape_digest(shuffled) == compute_shape_digest(mesh)
    assert compute_shape_digest(Shape(mesh.points, mesh.faces[1:])) != compute_shape_digest(mesh)
    assert compute_shape_digest(Shape(mesh.points[:, [1, 0, 2]], mesh.faces)) != compute_shape_digest(mesh)


def test_copies_under_another_label_or_split_are_found(furniture, cache):
    desks, tables = furniture / "desk", furniture / "table"
    for path in furniture.glob("*/test/table-to-desk-[2356].ply"):
        path.unlink()
    shutil.copy(desks / "train" / "office-desk.ply", tables / "train" / "relabeled.ply")
    shutil.copy(desks / "train" / "hutch-desk.ply", desks / "train" / "harmless.ply")
    shutil.copy(tables / "train" / "coffee-table.ply", tables / "test" / "leaked.ply")
    resampled = preprocess_shape(
        fgcore.load(desks / "test" / "corner-desk.ply"), Settings(points=3000, seed=9, heading=0)
    )
    np.savetxt(tables / "train" / "resampled.xyz", resampled.points * 40 + 1000)
    (desks / "test" / "empty.off").touch()
    for _ in ("computed", "cached"):
        pairs = find_duplicates(fgcore.open_dataset(furniture), cache)
        assert [
            ({p.first.name, p.second.name}, p.identical, p.conflicting, p.crosses_split) for p in pairs
        ] == [
            ({"office-desk", "relabeled"}, True, True, False),
            ({"corner-desk", "resampled"}, False, True, True),
            ({"coffee-table", "leaked"}, True, False, True),
        ]


def test_each_of_many_copies_is_listed_without_listing_every_pair(tmp_path, cache, monkeypatch):
    monkeypatch.setattr("fgcore.analysis.duplicates._MAX_EXHAUSTIVE_MATCHES", 0)
    monkeypatch.setattr("fgcore.analysis.duplicates._BATCH_SIZE", 1)
    points = np.random.default_rng(0).random((600, 3))
    for index in range(8):
        (tmp_path / f"kind_{'abcdefgh'[index]}").mkdir()
        np.save(tmp_path / f"kind_{'abcdefgh'[index]}" / f"{index}.npy", points * (1 + index))
    pairs = find_duplicates(fgcore.open_dataset(tmp_path), cache)
    assert len({sample.name for pair in pairs for sample in (pair.first, pair.second)}) == 8 > len(pairs)
