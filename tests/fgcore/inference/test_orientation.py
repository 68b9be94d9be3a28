"""Accuracy floors for every shipped model on the bundled samples, in every orientation."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import fgcore
from fgcore.datasets import bundled_samples, get_default_sample
from fgcore.inference.runner import NetworkRunner
from fgcore.model_info import SHIPPED_MODELS
from fgcore.preprocessing.pose import UP_ROTATIONS, make_z_rotation
from fgcore.preprocessing.sampling import sample_points

ACCURACY_FLOORS = {
    "modelnet10": 0.85,
    "modelnet40": 0.7,
    "modelnet10-paper": 0.5,
    "furniture-scans": 0.7,
    "shapenetpart": 0.85,
}


@pytest.fixture(scope="module")
def labeled_clouds():
    dataset = fgcore.open_dataset(bundled_samples())
    return [
        (sample.truth, sample_points(dataset.load(sample), 3072, 0)[0]) for sample in dataset.samples[::2]
    ]


@pytest.fixture(scope="module")
def chair():
    return sample_points(fgcore.load(get_default_sample()), 3000, 0)[0]


def sample_rotation(orientation, rng):
    heading = make_z_rotation(rng.uniform(0, 360))
    if orientation == "tilted":
        return heading @ Rotation.from_euler("x", 20, degrees=True).as_matrix()
    return (
        Rotation.random(rng=rng).as_matrix()
        if orientation == "random"
        else heading @ UP_ROTATIONS[orientation]
    )


@pytest.mark.parametrize("name", SHIPPED_MODELS)
@pytest.mark.parametrize("orientation", [*UP_ROTATIONS, "tilted", "random"])
def test_accuracy_holds_with_no_options(labeled_clouds, name, orientation):
    model, rng = fgcore.load_model(name, "cpu"), np.random.default_rng(0)
    truths, clouds = zip(*(pair for pair in labeled_clouds if pair[0] in model.info.classes), strict=True)
    predictions = model.predict_many([cloud @ sample_rotation(orientation, rng) for cloud in clouds])
    is_correct = [
        prediction.best_label == truth for prediction, truth in zip(predictions, truths, strict=True)
    ]
    assert np.mean(is_correct) >= ACCURACY_FLOORS[name]


@pytest.mark.parametrize("seed", range(4))
def test_the_found_pose_is_upright_and_the_same_at_any_grid_size(chair, seed):
    model, rotation = fgcore.load_model("modelnet10", "cpu"), Rotation.random(rng=seed).as_matrix()
    found = model.predict(chair @ rotation)
    assert found.prepared.frame.rotation[2] @ rotation[2] > np.cos(np.radians(8))
    for settings in (found.settings, fgcore.Settings(grid=40, k=2, points=500)):
        repeated = model.predict(chair @ rotation, settings)
        np.testing.assert_allclose(repeated.prepared.frame.rotation, found.prepared.frame.rotation, atol=1e-9)


@pytest.mark.parametrize(
    ("up", "declared_up", "pass_count"), [("z", None, 1), ("y", None, 2), ("y", "y", 1), ("z", "y", 2)]
)
def test_the_stored_or_declared_axis_is_tried_first(chair, monkeypatch, up, declared_up, pass_count):
    grid_counts, run_grids = [], NetworkRunner.run_grids

    def count_grids(self, grids, *options):
        grid_counts.append(len(grids))
        return run_grids(self, grids, *options)

    monkeypatch.setattr(NetworkRunner, "run_grids", count_grids)
    shape = replace(fgcore.Shape(chair @ UP_ROTATIONS[up]), up=declared_up)
    assert fgcore.load_model("modelnet10", "cpu").predict(shape).prepared.up == up
    assert sum(grid_counts) == pass_count
