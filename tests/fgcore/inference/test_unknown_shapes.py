import numpy as np
import pytest

import fgcore
from fgcore.datasets import get_default_sample

CLASSIFIERS = ["modelnet10", "furniture-scans", "modelnet40", "modelnet10-paper"]


def make_sphere():
    directions = np.random.default_rng(0).normal(size=(3000, 3))
    return directions / np.linalg.norm(directions, axis=1, keepdims=True)


def make_trefoil_knot():
    rng = np.random.default_rng(0)
    angles = rng.uniform(0, 2 * np.pi, 3000)
    x, y = np.sin(angles) + 2 * np.sin(2 * angles), np.cos(angles) - 2 * np.cos(2 * angles)
    return np.column_stack([x, y, -np.sin(3 * angles)]) + 0.3 * make_sphere()


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize("make_points", [make_sphere, make_trefoil_knot])
def test_a_shape_unlike_every_class_has_no_label_but_keeps_its_ranking(name, make_points):
    model = fgcore.load_model(name, "cpu")
    prediction = model.predict(make_points())
    assert prediction.label is None
    assert sum(prediction.probabilities.values()) == pytest.approx(1)
    assert prediction.best_label == model.info.classes[prediction.logits.argmax()]


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_chair_keeps_its_label(name):
    assert fgcore.load_model(name, "cpu").predict(fgcore.load(get_default_sample())).label == "chair"
