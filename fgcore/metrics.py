"""Classification and part-segmentation metrics, from plain arrays of label indices."""

from dataclasses import dataclass
from math import sqrt

import numpy as np

CALIBRATION_BINS = 15
_Z_95 = 1.959963984540054
_RETRIEVAL_BLOCK = 256  # queries ranked at once, which bounds memory


def confusion_matrix(
    truth: np.ndarray, predicted: np.ndarray, rows: int, columns: int | None = None
) -> np.ndarray:
    """(rows, columns) counts with truth along the rows. Pairs with a negative index are left out."""
    columns = rows if columns is None else columns
    truth, predicted = np.asarray(truth, np.int64), np.asarray(predicted, np.int64)
    known = (truth >= 0) & (predicted >= 0)
    counts = np.bincount(truth[known] * columns + predicted[known], minlength=rows * columns)
    return counts.reshape(rows, columns)


def divide_or_zero(numerator: np.ndarray, denominator: np.ndarray, empty: float = 0.0) -> np.ndarray:
    """Element-wise quotient that is `empty` where the denominator is zero."""
    return np.where(denominator > 0, numerator / np.where(denominator > 0, denominator, 1), empty)


def find_worst_pairs(confusion: np.ndarray) -> list[tuple[int, int, int]]:
    """(truth, predicted, count) of every kind of mistake, the most frequent first."""
    pairs = [(int(t), int(p), int(confusion[t, p])) for t, p in np.argwhere(confusion) if t != p]
    return sorted(pairs, key=lambda pair: -pair[2])


@dataclass(frozen=True, eq=False)
class ClassMetrics:
    """(C,) arrays. A metric whose denominator is zero is 0."""

    precision: np.ndarray
    recall: np.ndarray
    f1: np.ndarray
    support: np.ndarray


def compute_class_metrics(confusion: np.ndarray) -> ClassMetrics:
    true_positives, support, predicted_counts = (
        confusion.diagonal(),
        confusion.sum(axis=1),
        confusion.sum(axis=0),
    )
    return ClassMetrics(
        divide_or_zero(true_positives, predicted_counts),
        divide_or_zero(true_positives, support),
        divide_or_zero(2 * true_positives, support + predicted_counts),
        support,
    )


def compute_pr_curve(positive: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Precision and recall at each distinct score, from the highest score down."""
    order = np.argsort(-scores, kind="stable")
    ends = np.flatnonzero(np.diff(scores[order], append=-np.inf))
    true_positives = np.cumsum(positive[order])[ends]
    return true_positives / (ends + 1), true_positives / max(int(positive.sum()), 1)


def compute_average_precision(positive: np.ndarray, scores: np.ndarray) -> float:
    """The area under the precision-recall curve, as steps and not interpolated."""
    precision, recall = compute_pr_curve(positive, scores)
    return float(np.diff(recall, prepend=0) @ precision)


def normalize_rows(vectors: np.ndarray) -> np.ndarray:
    """Rows scaled to length one, so that their dot products are cosine similarities."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def compute_retrieval_map(embeddings: np.ndarray, truth: np.ndarray) -> float | None:
    """Mean AP when each shape queries all the others by cosine similarity.

    A shape that is alone in its class is not used as a query; None if there is no query.
    """
    normalized = normalize_rows(embeddings)
    queries = np.flatnonzero(np.bincount(truth)[truth] > 1)
    total = 0.0
    for start in range(0, len(queries), _RETRIEVAL_BLOCK):
        block = queries[start : start + _RETRIEVAL_BLOCK]
        for query, distances in zip(block, -(normalized[block] @ normalized.T), strict=True):
            distances[query] = np.inf
            relevant = np.sort(distances[truth == truth[query]])[:-1]
            # Shapes at one distance share the last of their ranks, so the order of the files does not matter.
            ranks = np.searchsorted(np.sort(distances), relevant, "right")
            total += float((np.searchsorted(relevant, relevant, "right") / ranks).mean())
    return float(total / len(queries)) if len(queries) else None


def compute_calibration_error(
    confidence: np.ndarray, correct: np.ndarray, bins: int = CALIBRATION_BINS
) -> float:
    """The mean gap between confidence and accuracy over equal-width bins of confidence."""
    index = np.minimum((np.asarray(confidence) * bins).astype(int), bins - 1)
    gaps = np.bincount(index, np.asarray(confidence, np.float64) - correct, bins)
    return float(np.abs(gaps).sum() / max(len(index), 1))


def compute_accuracy_interval(correct: int, total: int) -> tuple[float, float]:
    """Wilson's 95% interval."""
    half_width = _Z_95 * sqrt(correct * (total - correct) / max(total, 1) + _Z_95**2 / 4)
    center, weight = correct + _Z_95**2 / 2, total + _Z_95**2
    return max((center - half_width) / weight, 0.0), min((center + half_width) / weight, 1.0)


@dataclass(frozen=True)
class Summary:
    """The metrics that papers call "accuracy" or "mAP", each under its own name."""

    accuracy: float
    accuracy_interval: tuple[float, float]
    mean_class_accuracy: float
    macro_precision: float
    average_precision: float | None  # one class against the rest, averaged over the classes
    retrieval_map: float | None
    calibration_error: float | None


def summarize(
    truth: np.ndarray,
    probabilities: np.ndarray,
    embeddings: np.ndarray | None = None,
    predicted: np.ndarray | None = None,
) -> Summary:
    """Score (N, C) probabilities. Means over classes cover the classes that occur in `truth`."""
    predicted = probabilities.argmax(axis=1) if predicted is None else predicted
    correct = predicted == truth
    class_metrics = compute_class_metrics(confusion_matrix(truth, predicted, probabilities.shape[1]))
    present = np.flatnonzero(class_metrics.support)
    areas = [compute_average_precision(truth == index, probabilities[:, index]) for index in present]
    return Summary(
        accuracy=float(correct.mean()),
        accuracy_interval=compute_accuracy_interval(int(correct.sum()), len(truth)),
        mean_class_accuracy=float(class_metrics.recall[present].mean()),
        macro_precision=float(class_metrics.precision[present].mean()),
        average_precision=float(np.mean(areas)),
        retrieval_map=None if embeddings is None else compute_retrieval_map(embeddings, truth),
        calibration_error=compute_calibration_error(probabilities.max(axis=1), correct),
    )


def part_confusion(truth: np.ndarray, predicted: np.ndarray, part_count: int) -> np.ndarray:
    """(P, P + 1) point counts with truth along the rows; the last column is "given no part"."""
    predicted = np.asarray(predicted)
    return confusion_matrix(truth, np.where(predicted < 0, part_count, predicted), part_count, part_count + 1)


def pad_part_confusion(confusion: np.ndarray, part_count: int) -> np.ndarray:
    """A `part_confusion` with empty rows and columns appended, up to `part_count` parts."""
    added = part_count - len(confusion)
    return np.hstack([np.pad(confusion[:, :-1], (0, added)), np.pad(confusion[:, -1:], ((0, added), (0, 0)))])


def compute_confusion_iou(confusion: np.ndarray) -> np.ndarray:
    """(P,) IoU from a `part_confusion`. A part absent from truth and prediction counts 1."""
    true_positives = confusion.diagonal()
    return divide_or_zero(
        true_positives,
        confusion.sum(axis=1) + confusion.sum(axis=0)[: len(true_positives)] - true_positives,
        empty=1.0,
    )


def compute_part_iou(truth: np.ndarray, predicted: np.ndarray, part_count: int) -> np.ndarray:
    """(part_count,) IoU of one shape. Points with a negative true label are ignored."""
    return compute_confusion_iou(part_confusion(truth, predicted, part_count))


def compute_cell_majority(
    point_cells: np.ndarray, labels: np.ndarray, cell_count: int, part_count: int
) -> np.ndarray:
    """(cell_count,) the most frequent label in each cell, the lowest of a tie; -1 where no point has one."""
    votes = confusion_matrix(point_cells, labels, cell_count, part_count)
    return np.where(votes.any(axis=1), votes.argmax(axis=1), -1)


def find_mixed_cells(
    point_cells: np.ndarray, labels: np.ndarray, cell_count: int, part_count: int
) -> np.ndarray:
    """(cell_count,) whether a cell holds points of more than one part."""
    return np.count_nonzero(confusion_matrix(point_cells, labels, cell_count, part_count), axis=1) > 1


def compute_cell_iou_ceiling(
    point_cells: np.ndarray, labels: np.ndarray, cell_count: int, part_count: int
) -> np.ndarray:
    """(part_count,) the IoU of perfect per-cell labels: each point takes its cell's true majority."""
    majority = np.append(compute_cell_majority(point_cells, labels, cell_count, part_count), -1)
    return compute_part_iou(np.where(point_cells < 0, -1, labels), majority[point_cells], part_count)
