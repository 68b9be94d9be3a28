from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fgcore
from fgcore import InputError
from fgcore.datasets import bundled_samples, get_default_sample
from fgcore.model_info import SHIPPED_MODELS, get_model_path, read_model_info
from fgcore.preprocessing.pose import UP_ROTATIONS, make_z_rotation
from fgcore.preprocessing.sampling import sample_points


@pytest.fixture(scope="module")
def shapes():
    dataset = fgcore.open_dataset(bundled_samples())
    return [dataset.load(sample) for sample in dataset.samples[::2]]


@pytest.fixture(scope="module")
def chair():
    return sample_points(fgcore.load(bundled_samples() / "chair/test/ladder-back-chair.ply"), 3000, 0)[0]


def get_probabilities(prediction):
    return list(prediction.probabilities.values())


@pytest.mark.parametrize("name", SHIPPED_MODELS)
def test_shipped_models_describe_themselves(name):
    info = read_model_info(name)
    assert info.command.startswith("fgcore train") and "/" not in info.command
    assert "research" in info.terms
    assert get_model_path(name).stat().st_size < (25e6 if info.has_fixed_grid else 10e6)


@pytest.mark.parametrize("name", ["modelnet10", "modelnet40", "shapenetpart"])
@pytest.mark.parametrize(
    ("up", "heading", "count"), [("z", 0, 256), ("y", 0, 3000), ("z", 130, 3000), ("y", 290, 1000)]
)
def test_a_chair_is_a_chair_however_it_is_stored(chair, name, up, heading, count):
    points = np.vstack([chair[:count], chair[:3] + 40 * np.eye(3) * np.ptp(chair)])
    stored = points @ make_z_rotation(heading).T @ UP_ROTATIONS[up] * 25.4 + 5e6
    prediction = fgcore.load_model(name, "cpu").predict(stored)
    assert (prediction.label, prediction.settings.up) == ("chair", up)


def test_the_paper_model_finds_the_up_axis_and_refuses_another_grid(chair):
    model = fgcore.load_model("modelnet10-paper", "cpu")
    assert get_probabilities(model.predict(chair @ UP_ROTATIONS["y"])) == pytest.approx(
        get_probabilities(model.predict(chair, up="z")), abs=1e-5
    )
    with pytest.raises(InputError, match="fixed at grid 16 and k 8"):
        model.predict(chair, grid=32)


def test_a_far_offset_changes_nothing(chair):
    model = fgcore.load_model()
    assert get_probabilities(model.predict(chair + 5e6)) == pytest.approx(
        get_probabilities(model.predict(chair)), abs=1e-4
    )


@pytest.mark.parametrize("name", ["modelnet10", "shapenetpart"])
def test_batches_and_threads_give_the_single_prediction(shapes, name):
    model = fgcore.load_model(name, "cpu")
    singles = [model.predict(shape) for shape in shapes]
    with ThreadPoolExecutor(3) as pool:
        threaded = list(pool.map(model.predict, shapes))
    for others in (model.predict_many(shapes), threaded):
        np.testing.assert_allclose(
            [get_probabilities(p) for p in others], [get_probabilities(p) for p in singles], atol=1e-5
        )
        if model.info.parts:
            assert all(
                (a.parts.labels == b.parts.labels).mean() > 0.999
                for a, b in zip(others, singles, strict=True)
            )


def test_parts_of_a_chair_are_stacked_and_reach_every_point(chair):
    prediction = fgcore.load_model("shapenetpart", "cpu").predict(chair, points=1024, category="Chair")
    labels, confidence = prediction.parts_at(chair)
    heights = [
        chair[labels == prediction.parts.names.index(part), 2].mean() for part in ("leg", "seat", "back")
    ]
    assert heights == sorted(heights)
    assert (labels[prediction.prepared.rows] == prediction.parts.labels).all()
    assert confidence.min() >= 0.25 and confidence.max() <= 1
    assert prediction.parts_at(np.array([[np.nan, 0, 0], chair[0]]))[0].tolist() == [-1, labels[0]]


@pytest.mark.parametrize("name", ["modelnet10", "shapenetpart", "modelnet10-paper"])
def test_erasing_every_cell_still_gives_a_prediction(chair, name):
    model = fgcore.load_model(name, "cpu")
    whole = model.predict(chair)
    empty = whole.grid.remove_cells(np.ones(len(whole.grid.cells), bool))
    for grids in ([empty], [empty, whole.grid]):
        predictions = model.predict_grids([whole.prepared] * len(grids), grids, whole.settings)
        assert np.isfinite(predictions[0].logits).all()
    assert get_probabilities(predictions[1]) == pytest.approx(get_probabilities(whole), abs=1e-5)


def test_every_entry_point_returns_features_and_disables_branches(chair):
    model = fgcore.load_model("modelnet10", "cpu")
    complete = model.predict(chair, grid=16, up="z")
    options = {"return_features": True, "disabled_branches": ["dgfe.8"]}
    first, *others = [
        model.predict(chair, complete.settings, **options),
        *model.predict_many([chair] * 5, complete.settings, **options),
        *model.predict_preprocessed([complete.prepared], complete.settings, **options),
        *model.predict_grids([complete.prepared], [complete.grid], complete.settings, **options),
    ]
    assert complete.features == {} and not np.allclose(first.logits, complete.logits)
    np.testing.assert_array_equal(first.features["dgfe.16"].cells, complete.grid.cells)
    for prediction in others:
        np.testing.assert_array_equal(prediction.logits, first.logits)
        np.testing.assert_array_equal(
            prediction.features["fusion.2"].values, first.features["fusion.2"].values
        )


def test_no_return_rows_and_far_outliers_get_no_part_label(chair):
    model, shifted = fgcore.load_model("shapenetpart", "cpu"), chair - chair.min(axis=0) + 0.01
    dirty = np.vstack([np.zeros((9000, 3)), [[30, 0, 0]], shifted])
    labels, confidence = model.predict(dirty).parts_at(dirty)
    assert (labels[:9001] == -1).all() and not confidence[:9001].any()
    assert (labels[9001:] == model.predict(shifted).parts_at(shifted)[0]).mean() > 0.99


def test_a_mesh_vertex_at_the_origin_keeps_its_part_label():
    mesh = fgcore.load(get_default_sample())
    points = mesh.points[mesh.faces].reshape(-1, 3) - mesh.points[0]
    unwelded = fgcore.Shape(points, np.arange(len(points)).reshape(-1, 3))
    assert fgcore.load_model("shapenetpart", "cpu").predict(unwelded).parts_at(points)[0].min() >= 0


def test_a_prediction_has_a_short_repr(chair):
    text = repr(fgcore.load_model("shapenetpart", "cpu").predict(chair))
    assert "label='chair'" in text and len(text) < 250
