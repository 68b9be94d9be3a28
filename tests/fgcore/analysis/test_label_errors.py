from pathlib import Path

import numpy as np
import pytest

from fgcore.analysis.label_errors import PartPair, find_worst_part_pair, rank_part_suspects, rank_suspects
from fgcore.analysis.results import Evaluation, SampleResult
from fgcore.datasets import Sample
from fgcore.metrics import compute_confusion_iou
from fgcore.settings import Settings

CLASSES = ("table", "desk")
PARTS = ("top", "leg", "support")
ACCURATE = np.array([[890, 10, 0, 0], [5, 95, 0, 0], [0, 0, 0, 0]])


def make_result(name, truth="table", probabilities=(1.0, 0.0), embedding=(), confusion=None):
    sample, label = Sample(name, Path(name), truth, "train"), CLASSES[np.argmax(probabilities)]
    return SampleResult(sample, truth, label, np.array(probabilities), np.array(embedding), "z", confusion)


def make_evaluation(*results):
    return Evaluation("model", CLASSES, Settings(), {"table": PARTS}, results, (), len(results))


def test_swapped_labels_rank_above_a_poor_prediction_with_the_same_iou():
    swapped = np.array([[900, 0, 0, 0], [0, 0, 50, 0], [0, 50, 0, 0]])
    blurred = np.array([[50, 25, 25, 0], [25, 50, 25, 0], [25, 25, 50, 0]])
    assert compute_confusion_iou(swapped).mean() == pytest.approx(compute_confusion_iou(blurred).mean())
    confusions = {
        "exact": np.eye(3, 4, dtype=int),
        "accurate": ACCURATE,
        "blurred": blurred,
        "swapped": swapped,
    }
    results = [make_result(name, confusion=confusion) for name, confusion in confusions.items()]
    suspects = rank_part_suspects(
        make_evaluation(make_result("unscored"), *results[:2]), make_evaluation(*results)
    )
    assert [suspect.outcome.sample.name for suspect in suspects] == ["swapped", "blurred", "accurate"]
    assert [suspect.pair.swapped for suspect in suspects] == [True, False, False]


@pytest.mark.parametrize(
    ("confusion", "expected"),
    [
        (ACCURATE[[1, 0, 2]], PartPair(1, 0, "leg", "top", 890 / 900, True)),
        (ACCURATE[[0, 2, 1]], PartPair(2, 1, "support", "leg", 0.95, True)),
        ([[850, 50, 0, 0], [0, 400, 0, 0], [0, 20, 5, 0]], PartPair(2, 1, "support", "leg", 0.8, False)),
        ([[0, 0, 0, 9], [0, 5, 0, 0], [0, 0, 0, 0]], None),
    ],
)
def test_the_worst_pair_has_the_highest_iou_cost(confusion, expected):
    assert find_worst_part_pair(np.array(confusion), PARTS) == expected


def test_neighbors_expose_a_label_that_the_model_has_memorized():
    tables = [make_result(f"table {index}", embedding=(1, index / 100)) for index in range(12)]
    desks = [make_result(f"desk {index}", "desk", (0.0, 1.0), (index / 100, 1)) for index in range(12)]
    memorized = make_result("memorized", "desk", (0.0, 1.0), (1, 0.3))
    [suspect] = rank_suspects(make_evaluation(*tables, *desks, memorized))
    assert (suspect.outcome, suspect.suggested, suspect.agreeing_count) == (memorized, "table", 10)


def test_without_embeddings_the_probabilities_decide():
    [suspect] = rank_suspects(make_evaluation(make_result("a"), make_result("b", "desk", (0.9, 0.1))))
    assert (suspect.outcome.sample.name, suspect.score, suspect.agreeing_count) == (
        "b",
        pytest.approx(0.8),
        0,
    )
