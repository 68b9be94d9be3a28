import copy

import numpy as np
import pytest
import torch
from torch import nn

import fgcore
from fgcore import InputError, Settings, Shape
from fgcore.datasets import get_default_sample
from fgcore.inference.errors import ModelError

CLASSES = ("first", "second", "third")
PARTS = {"mug": ("handle", "body"), "table": ("top", "leg", "support")}


class PointClassifier(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.head = nn.Linear(8, len(CLASSES))  # defined first and run last
        self.encoder = nn.Sequential(nn.Conv1d(3, 16, 1), nn.BatchNorm1d(16), nn.ReLU())
        self.hidden = nn.Sequential(nn.Linear(16, 8), nn.Dropout(0.5))

    def embed(self, points):
        return self.hidden(self.encoder(points).amax(2))

    def forward(self, points):
        return self.head(self.embed(points)).log_softmax(1), None


def make_cloud(point_count, seed=0):
    return np.random.default_rng(seed).random((point_count, 3)) * [3, 2, 1] + [10, -5, 2]


def normalize_to_sphere(points):
    centered = points - points.mean(axis=0)
    return centered / np.linalg.norm(centered, axis=1).max()


def make_recording_model(**options):
    inputs = []

    def network(batch):
        inputs.extend(batch.numpy().copy())
        return torch.zeros(len(batch), len(CLASSES))

    return fgcore.wrap_model(network, CLASSES, **options), inputs


@pytest.mark.parametrize(
    ("file_up", "network_up", "matrix"),
    [
        ("z", "y", [[1, 0, 0], [0, 0, 1], [0, -1, 0]]),
        ("y", "z", [[1, 0, 0], [0, 0, -1], [0, 1, 0]]),
        ("y", "y", np.eye(3)),
        ("-z", "z", np.diag([1, -1, -1])),
        ("auto", "y", np.eye(3)),
    ],
)
def test_input_has_the_training_up_axis_and_the_stored_heading(file_up, network_up, matrix):
    cloud = make_cloud(200) @ [[0.8, 0.6, 0], [-0.6, 0.8, 0], [0, 0, 1]]
    model, inputs = make_recording_model(points=200, up=network_up)
    model.predict(cloud, up=file_up)
    assert inputs[0].dtype == np.float32
    np.testing.assert_allclose(inputs[0], normalize_to_sphere(cloud @ np.transpose(matrix)), atol=1e-6)


def test_box_and_no_normalization():
    cloud = make_cloud(64)
    model, inputs = make_recording_model(points=64, normalize="none", channels_first=True)
    model.predict(cloud)
    np.testing.assert_array_equal(inputs[0], cloud.T.astype(np.float32))
    model, inputs = make_recording_model(points=64, normalize="box")
    model.predict(cloud)
    np.testing.assert_allclose(inputs[0].max(axis=0), np.ptp(cloud, axis=0) / np.ptp(cloud[:, 0]), atol=1e-6)
    np.testing.assert_allclose(inputs[0].min(axis=0), -inputs[0].max(axis=0), atol=1e-6)


def test_short_clouds_are_normalized_and_then_repeated():
    cloud = make_cloud(40)
    model, inputs = make_recording_model(points=100)
    assert len(model.predict(cloud).prepared.points) == 40
    np.testing.assert_allclose(inputs[0], np.resize(normalize_to_sphere(cloud), (100, 3)), atol=1e-6)


def test_removing_cells_removes_their_points_and_keeps_the_scale():
    model, inputs = make_recording_model(points=128)
    prediction = model.predict(make_cloud(500))
    grid = prediction.grid.remove_cells(prediction.grid.cells[:, 0] < 8)
    model.predict_grids([prediction.prepared], [grid], prediction.settings)
    assert inputs[1].shape == (128, 3)
    assert set(map(tuple, inputs[1])) == set(map(tuple, inputs[0][prediction.prepared.points[:, 0] >= 0.5]))


def test_normals_come_from_faces_the_file_or_an_estimate():
    model, inputs = make_recording_model(points=64, up="y", normals=True)
    plane = make_cloud(64) * [1, 1, 0]
    model.predict(Shape(np.array([[0.0, 0, 0], [1, 0, 0], [0, 1, 0]]), np.array([[0, 1, 2]])), up="z")
    model.predict(Shape(plane, normals=np.tile(np.float32([0, 2, 0]), (64, 1))), up="z")
    model.predict(plane, up="z")
    np.testing.assert_allclose(inputs[0][:, 3:], [[0, 1, 0]] * 64, atol=1e-6)
    np.testing.assert_allclose(inputs[1][:, 3:], [[0, 0, -1]] * 64, atol=1e-6)
    np.testing.assert_allclose(abs(inputs[2][:, 3:]), [[0, 1, 0]] * 64, atol=1e-4)


def test_a_shipped_model_with_the_same_classes_finds_the_up_axis():
    shape = fgcore.load(get_default_sample())
    classes = fgcore.load_model("modelnet10").info.classes
    model = fgcore.wrap_model(lambda batch: torch.zeros(len(batch), 10), classes, up="y")
    assert model.predict(shape).settings.up == "z"
    assert model.predict(Shape(shape.points[:, [0, 2, 1]] * [1, 1, -1], shape.faces)).settings.up == "y"


def call_through_helper(network):
    members = {"best": [network]}

    def compute_scores(points):
        return members["best"][0](points)

    return lambda points: compute_scores(points)[0]


@pytest.mark.parametrize(
    "make_callable",
    [lambda network: network, lambda network: network.forward, nn.DataParallel, call_through_helper],
)
def test_results_equal_a_plain_loop_and_the_module_is_unchanged(make_callable):
    network, clouds = PointClassifier().train(), [make_cloud(64, seed) for seed in range(5)]
    reference = copy.deepcopy(network).eval()
    model = fgcore.wrap_model(make_callable(network), CLASSES, points=64, channels_first=True)
    predictions = model.predict_many(clouds)
    batch = torch.tensor(np.array([normalize_to_sphere(cloud).T for cloud in clouds]), dtype=torch.float32)
    with torch.no_grad():
        probabilities, embeddings = reference(batch)[0].exp(), reference.embed(batch)
    np.testing.assert_allclose([[*p.probabilities.values()] for p in predictions], probabilities, atol=1e-6)
    np.testing.assert_allclose([p.embedding for p in predictions], embeddings, atol=1e-6)
    assert all(layer.training and not layer._forward_hooks for layer in network.modules())
    assert network.encoder[1].num_batches_tracked == 0


def test_a_named_layer_is_pooled_over_points():
    network, cloud = PointClassifier().eval(), make_cloud(64)
    model = fgcore.wrap_model(network, CLASSES, points=64, channels_first=True, embedding_layer="encoder")
    expected = network.encoder(torch.tensor(normalize_to_sphere(cloud).T[None]).float()).amax(2).detach()
    np.testing.assert_allclose(model.predict(cloud).embedding, expected[0], atol=1e-6)
    with pytest.raises(InputError, match="head, encoder, hidden"):
        fgcore.wrap_model(network, CLASSES, embedding_layer="missing")


@pytest.mark.parametrize(
    "convert", [lambda p: p, torch.log, lambda p: [p.log().numpy() + 5], lambda p: {"logits": p.log()}]
)
def test_logits_log_probabilities_and_probabilities_agree(convert):
    model = fgcore.wrap_model(lambda batch: convert(torch.tensor([[0.25, 0.75, 0.0]])), CLASSES)
    prediction = model.predict(make_cloud(50))
    assert list(prediction.probabilities.values()) == pytest.approx([0.25, 0.75, 0], abs=1e-6)
    assert np.isfinite(prediction.logits).all()


def test_a_stochastic_network_depends_on_the_seed_but_not_on_the_batch():
    model = fgcore.wrap_model(lambda batch: torch.randn(len(batch), 3) + batch.amax(1), CLASSES, points=32)
    clouds, state = [make_cloud(32, seed) for seed in range(4)], torch.get_rng_state()
    logits = model.predict_many(clouds)[3].logits
    np.testing.assert_array_equal(model.predict(clouds[3]).logits, logits)
    assert not np.allclose(model.predict(clouds[3], Settings(seed=1)).logits, logits)
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize("parts_last", [True, False])
def test_a_part_network_gets_a_one_hot_category(parts_last):
    received = []

    def network(points, category):
        received.append(category.tolist())
        height = points[..., 2]
        logits = torch.stack([height + 9, height + 9, height, -height, 0 * height - 9], dim=2)
        return (logits if parts_last else logits.mT), None

    cloud = make_cloud(50)
    model = fgcore.wrap_model(network, ["cap", "mug", "table"], parts=PARTS, points=64)
    prediction = model.predict(cloud, up="z", category="Table")
    assert received == [[[0, 0, 1]]]
    assert (prediction.label, prediction.parts.names) == ("table", PARTS["table"])
    np.testing.assert_array_equal(prediction.parts_at(cloud)[0], cloud[:, 2] < cloud[:, 2].mean())
    assert not model.info.predicts_category


def test_a_part_network_without_a_category_input_predicts_it():
    logits = torch.tensor([0.0, 0, 0, 3, 0])
    model = fgcore.wrap_model(lambda points: logits.expand(*points.shape[:2], 5), PARTS, parts=PARTS)
    prediction = model.predict(make_cloud(50), up="z")
    assert prediction.label == prediction.parts.category == "table"
    assert prediction.probabilities["mug"] == pytest.approx(float(logits.softmax(0)[:2].sum()))


@pytest.mark.parametrize(
    ("network", "message"),
    [
        (lambda batch: 1 / 0, r"ZeroDivisionError.*test_wrapped_model.py, line \d+.*\(1, 1024, 3\)"),
        (lambda batch: torch.zeros(1, 40), r"shape \(1, 40\); expected \(1, 3\)"),
        (lambda batch: torch.tensor([[0, torch.nan, 1]]), "NaN"),
        (lambda batch: torch.tensor([[0, torch.inf, 1]]), "infinite"),
        (lambda batch: None, "returned NoneType"),
    ],
)
def test_failures_name_their_cause(network, message):
    with pytest.raises(ModelError, match=message):
        fgcore.wrap_model(network, CLASSES).predict(make_cloud(50))


@pytest.mark.parametrize(
    "options",
    [{"classes": 10}, {"classes": "abc"}, {"classes": ["a", "A"]}, {"up": "auto"}, {"normalize": "unit"}],
)
def test_invalid_arguments_are_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        fgcore.wrap_model(PointClassifier(), **{"classes": CLASSES, **options})


def test_batches_shrink_after_running_out_of_memory():
    def network(batch):
        if len(batch) > 2:
            raise torch.OutOfMemoryError
        return batch.amax(1)

    clouds = [make_cloud(32, seed) for seed in range(7)]
    model = fgcore.wrap_model(network, CLASSES, points=32, batch_size=8)
    expected = [normalize_to_sphere(cloud).max(axis=0) for cloud in clouds]
    np.testing.assert_allclose([p.logits for p in model.predict_many(clouds)], expected, atol=1e-6)
    assert "smaller" in model.notices[0]


def test_the_fingerprint_of_a_live_module_follows_its_weights():
    network = PointClassifier()
    model = fgcore.wrap_model(network, CLASSES, channels_first=True)
    before = model.fingerprint
    model.predict(make_cloud(50))
    assert model.fingerprint == before
    network.head.bias.data += 1
    assert model.fingerprint != before
    assert not model.info.cacheable


def test_an_exported_module_gives_the_same_logits():
    network, cloud = PointClassifier().eval(), make_cloud(64)
    exported = torch.export.export(network, (torch.zeros(1, 3, 64),)).module()
    expected, actual = (
        fgcore.wrap_model(module, CLASSES, points=64, channels_first=True).predict(cloud).logits
        for module in (network, exported)
    )
    np.testing.assert_allclose(actual, expected, atol=1e-6)
