"""One shape's prediction over seeds, G and K."""

import pytest

import fgcore
from fgcore.analysis.policies import compute_part_scores
from fgcore.analysis.stability import Stability, StabilityTrial, describe_stability, measure_stability
from fgcore.settings import Settings

SETTINGS = Settings(grid=16, k=4, points=1024, up="z")


def test_each_trial_equals_a_single_prediction_at_its_settings(classifier, bundled):
    desk = bundled.load(bundled.by_name["office-desk"])
    stability = measure_stability(classifier, desk, SETTINGS)
    assert [trial.settings.seed for trial in stability.seeds] == list(range(20))
    assert stability.sampled
    for trial in (stability.seeds[7], stability.table[0], stability.table[-1]):
        expected = classifier.predict(desk, trial.settings)
        assert trial.confidence == pytest.approx(expected.probabilities[trial.label], abs=1e-4)


def test_part_trials_are_scored_within_the_true_category(bundled):
    model, chair = fgcore.load_model("shapenetpart", "cpu"), bundled.load(bundled.by_name["office-chair"])
    stability = measure_stability(model, chair, SETTINGS, category="chair", true_parts=bundled.parts["chair"])
    for trial in (stability.seeds[3], stability.table[0]):
        prediction = model.predict(chair, trial.settings, category="chair")
        true_labels = chair.labels[chair.faces[prediction.prepared.rows, 0]]
        parts = prediction.parts
        expected = compute_part_scores(true_labels, bundled.parts["chair"], parts.labels, parts.names)
        assert trial.iou == pytest.approx(expected.mean_iou, abs=0.01)


@pytest.mark.parametrize(
    ("seed_labels", "table_labels", "finding"),
    [
        ("dddd", "dddd", "Stable"),
        ("dtdd", "dddd", "Borderline"),
        ("tddd", "tttt", "Caused by sampling"),
        ("tttt", "dddt", "Caused by this G and K"),
        ("tttt", "tttt", "A consistent error"),
        ("tttt", "", "A consistent error"),
    ],
)
def test_the_description_separates_sampling_noise_from_a_consistent_error(seed_labels, table_labels, finding):
    trials = [
        tuple(StabilityTrial(SETTINGS, label, 0.9) for label in row) for row in (seed_labels, table_labels)
    ]
    assert describe_stability(Stability(*trials, sampled=True), "d").startswith(finding)


def test_a_part_description_gives_the_iou_and_not_the_category():
    trials = [
        tuple(StabilityTrial(SETTINGS, "table", 1, iou) for iou in row) for row in ((0.3, 0.32), (0.2, 0.7))
    ]
    assert describe_stability(Stability(*trials, sampled=True), "table") == (
        "Other G and K do better: IoU 30–32% over 2 seeds and 20–70% over 2 settings."
    )
