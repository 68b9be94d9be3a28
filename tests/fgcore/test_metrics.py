"""Every metric against scikit-learn, scipy or a slow obvious loop."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn import metrics as reference

from fgcore import metrics

seeds = st.integers(0, 10_000)
pytestmark = pytest.mark.filterwarnings("ignore:::sklearn")


def make_predictions(seed, classes=5):
    """Truth that may lack a class, and probabilities with many ties."""
    random = np.random.default_rng(seed)
    truth = random.integers(0, random.integers(2, classes + 1), random.integers(8, 80))
    votes = random.integers(1, 5, (len(truth), classes)) + 2 * np.eye(classes)[truth]
    return truth, votes / votes.sum(axis=1, keepdims=True)


@given(seeds)
def test_confusion_and_class_metrics_equal_scikit_learns(seed):
    truth, probabilities = make_predictions(seed)
    predicted = probabilities.argmax(axis=1)
    confusion = metrics.confusion_matrix(truth, predicted, 5)
    np.testing.assert_array_equal(confusion, reference.confusion_matrix(truth, predicted, labels=range(5)))
    class_metrics = metrics.compute_class_metrics(confusion)
    expected = reference.precision_recall_fscore_support(truth, predicted, labels=range(5), zero_division=0)
    np.testing.assert_allclose(
        [class_metrics.precision, class_metrics.recall, class_metrics.f1, class_metrics.support], expected
    )


@given(seeds)
def test_pr_curve_equals_scikit_learns(seed):
    truth, probabilities = make_predictions(seed)
    positive, scores = truth == truth[0], probabilities[:, truth[0]]
    precision, recall, _ = reference.precision_recall_curve(positive, scores)
    np.testing.assert_allclose(
        metrics.compute_pr_curve(positive, scores), [precision[-2::-1], recall[-2::-1]]
    )


@given(seeds)
def test_summary_equals_scikit_learns(seed):
    truth, probabilities = make_predictions(seed)
    embeddings = np.random.default_rng(seed).normal(size=(len(truth), 6)) + truth[:, None]
    predicted, present = probabilities.argmax(axis=1), np.unique(truth)
    similarity = reference.pairwise.cosine_similarity(embeddings)
    retrievals = [
        reference.average_precision_score(np.delete(truth == label, row), np.delete(similarity[row], row))
        for row, label in enumerate(truth)
        if np.count_nonzero(truth == label) > 1
    ]
    areas = [reference.average_precision_score(truth == index, probabilities[:, index]) for index in present]
    precision = reference.precision_score(truth, predicted, labels=present, average="macro", zero_division=0)
    summary = metrics.summarize(truth, probabilities, embeddings)
    assert summary.accuracy == pytest.approx(reference.accuracy_score(truth, predicted))
    assert summary.mean_class_accuracy == pytest.approx(reference.balanced_accuracy_score(truth, predicted))
    assert summary.macro_precision == pytest.approx(precision)
    assert summary.average_precision == pytest.approx(np.mean(areas))
    assert summary.retrieval_map == pytest.approx(np.mean(retrievals))


def test_retrieval_needs_two_shapes_of_a_class():
    assert metrics.compute_retrieval_map(np.eye(3), np.arange(3)) is None


@pytest.mark.parametrize(("correct", "total"), [(0, 5), (5, 5), (1, 2), (858, 908)])
def test_interval_is_wilsons(correct, total):
    expected = binomtest(correct, total).proportion_ci(method="wilson")
    assert metrics.compute_accuracy_interval(correct, total) == pytest.approx(tuple(expected))


def test_calibration_error_weighs_each_bins_gap():
    confidence, correct = np.array([1.0, 1.0, 0.5, 0.5, 0.7]), np.array([True, False, True, False, True])
    assert metrics.compute_calibration_error(confidence, correct) == pytest.approx((1 + 0 + 0.3) / 5)


@given(seeds)
def test_part_iou_equals_the_jaccard_score(seed):
    truth, predicted = np.random.default_rng(seed).integers(-1, 3, (2, 60))
    known = truth >= 0
    expected = reference.jaccard_score(
        truth[known], predicted[known], labels=range(4), average=None, zero_division=1
    )
    assert expected[3] == 1
    np.testing.assert_allclose(metrics.compute_part_iou(truth, predicted, 4), expected)


def test_cells_take_their_majority():
    cells = np.array([0, 0, 0, 1, 1, 2, -1])
    labels = np.array([1, 1, 0, 0, -1, -1, 1])
    assert metrics.compute_cell_majority(cells, labels, 3, 2).tolist() == [1, 0, -1]
    assert metrics.find_mixed_cells(cells, labels, 3, 2).tolist() == [True, False, False]
    np.testing.assert_allclose(metrics.compute_cell_iou_ceiling(cells, labels, 3, 2), [1 / 2, 2 / 3])


def test_worst_pairs_leave_out_the_diagonal():
    assert metrics.find_worst_pairs(np.array([[9, 1], [4, 9]])) == [(1, 0, 4), (0, 1, 1)]
