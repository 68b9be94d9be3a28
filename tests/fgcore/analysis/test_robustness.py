import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

from fgcore import InputError, Settings, Shape
from fgcore.analysis.corruptions import CORRUPTIONS, SEVERITIES, Corruption, corrupt_shape
from fgcore.analysis.robustness import measure_robustness

SETTINGS = Settings(grid=12, k=2, points=1024, up="z")
CENTER, RADIUS = np.array([500_000.0, -20, 3]), 7.0


@pytest.fixture(scope="module")
def sphere():
    """1,024 points with their mean at CENTER, labeled by their row."""
    directions = np.random.default_rng(0).normal(size=(512, 3))
    directions = np.vstack([directions, -directions])
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    return Shape(CENTER + RADIUS * directions, labels=np.arange(1024), normals=directions.astype(np.float32))


def corrupt(shape, name, severity, seed=0):
    return corrupt_shape(shape, Corruption(name, severity), Settings(points=1024, seed=seed))


def normalize(shape):
    return (shape.points - CENTER) / RADIUS


@pytest.mark.parametrize("name", CORRUPTIONS)
def test_corruptions_are_pure_and_seeded(sphere, name):
    original = sphere.points.copy()
    first, again, reseeded = (corrupt(sphere, name, 3, seed) for seed in (0, 0, 1))
    np.testing.assert_array_equal(first.points, again.points)
    np.testing.assert_array_equal(sphere.points, original)
    assert not np.array_equal(first.points, reseeded.points)
    assert len(first.points) == len(first.labels) == len(first.normals)
    assert corrupt(sphere, name, 0) is sphere


@pytest.mark.parametrize("name", CORRUPTIONS)
@pytest.mark.parametrize("point_count", [2, 5, 40])
def test_tiny_flat_clouds_are_accepted(name, point_count):
    cloud = Shape(np.random.default_rng(0).random((point_count, 3)) * [1, 1, 0])
    points = corrupt(cloud, name, 5).points
    assert len(points) and np.isfinite(points).all()


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("drop_global", [768, 640, 512, 384, 256]),
        ("drop_local", [924, 824, 724, 624, 524]),
        ("add_global", [1034, 1044, 1054, 1064, 1074]),
        ("add_local", [1124, 1224, 1324, 1424, 1524]),
    ],
)
def test_point_counts_are_those_of_modelnet_c(sphere, name, counts):
    for severity, count in zip(SEVERITIES, counts, strict=True):
        corrupted = corrupt(sphere, name, severity)
        is_original = corrupted.labels >= 0
        assert (len(corrupted.points), is_original.sum()) == (count, min(count, 1024))
        expected = normalize(sphere)[corrupted.labels[is_original]]
        np.testing.assert_allclose(normalize(corrupted)[is_original], expected, atol=1e-9)
        assert np.linalg.norm(normalize(corrupted), axis=1).max() < 1 + 1e-6


@pytest.mark.parametrize("severity", [1, 5])
def test_magnitudes_are_those_of_modelnet_c(sphere, severity):
    clean = normalize(sphere)
    assert (normalize(corrupt(sphere, "jitter", severity)) - clean).std() == pytest.approx(
        0.01 * severity, 0.05
    )
    angles, ratios = [], []
    for seed in range(20):
        rotated = corrupt(sphere, "rotate", severity, seed)
        np.testing.assert_allclose(rotated.normals, normalize(rotated), atol=1e-5)
        angles += [*Rotation.align_vectors(clean, normalize(rotated))[0].as_euler("xyz", degrees=True)]
        factors = np.ptp(corrupt(sphere, "scale", severity, seed).points, axis=0) / np.ptp(clean, axis=0)
        ratios.append(factors.max() / factors.min())
    assert 5 * severity < np.abs(angles).max() <= 6 * severity
    assert 1.5 < max(ratios) <= (1.5 + 0.1 * severity) ** 2


def test_a_local_drop_leaves_holes_and_a_global_one_does_not(sphere):
    def measure_largest_gap(name, severity):
        return KDTree(normalize(corrupt(sphere, name, severity))).query(normalize(sphere))[0].max()

    assert measure_largest_gap("drop_local", 5) > 1.5 * measure_largest_gap("drop_global", 3)


def test_a_one_sided_view_shrinks_to_the_visible_cap(sphere):
    views = [corrupt(sphere, "one_sided", severity) for severity in SEVERITIES]
    assert all(set(views[index + 1].labels) < set(views[index].labels) for index in range(4))
    assert len(views[-1].points) / 1024 == pytest.approx(1 / 3, abs=0.06)  # seen from three radii away
    assert pdist(normalize(views[-1])).max() < 1.99


def test_each_result_is_the_prediction_of_the_corrupted_shape(classifier, bundled, cache):
    samples = bundled.split("test")[::3]
    for _ in ("computed", "cached"):
        measured = measure_robustness(classifier, bundled, samples, SETTINGS, CORRUPTIONS, [5], cache)
        assert [result.corruption for result in measured.results] == [Corruption(n, 5) for n in CORRUPTIONS]
    correct_when_clean = {outcome.sample.name for outcome in measured.clean.outcomes if outcome.correct}
    for result in measured.results:
        shapes = [corrupt_shape(bundled.load(sample), result.corruption, SETTINGS) for sample in samples]
        predictions = classifier.predict_many(shapes, SETTINGS)
        expected = [list(prediction.probabilities.values()) for prediction in predictions]
        np.testing.assert_allclose(result.evaluation.probabilities, expected, atol=1e-4)
        wrong = {s.name for s, p in zip(samples, predictions, strict=True) if p.best_label != s.truth}
        assert set(result.broken) == wrong & correct_when_clean
    assert any(result.broken for result in measured.results)


def test_the_command_prints_one_line_for_each_model_corruption_and_severity(run_json, furniture):
    options = ("--corruptions", "Jitter,one_sided", "--severities", "1,5", "--grid", 12, "--points", 512)
    result, records = run_json(
        "robustness", furniture, *options, "--model", "modelnet10", "--model", "modelnet40"
    )
    assert [(record["model"], record["corruption"], record["severity"]) for record in records] == [
        (model, name, severity)
        for model in ("modelnet10", "modelnet40")
        for name in ("jitter", "one_sided")
        for severity in (1, 5)
    ]
    _, (clean,) = run_json("evaluate", furniture, *options[4:])
    assert records[0]["clean_accuracy"] == clean["accuracy"]
    assert "not the published archive" in result.stderr
    with pytest.raises(InputError, match="corruption must be one of scale"):
        run_json("robustness", furniture, "--corruptions", "blur")
