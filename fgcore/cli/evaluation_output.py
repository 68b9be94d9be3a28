"""An evaluation as the text and the JSON record that `fgcore evaluate` prints."""

from fgcore.analysis import text_summary
from fgcore.analysis.results import Evaluation, SampleResult
from fgcore.cli.output import Record
from fgcore.cli.scoring import build_score_record
from fgcore.metrics import compute_class_metrics, find_worst_pairs
from fgcore.system.terminal import escape_control_characters

_LISTED_PAIRS = 5


def build_evaluation_record(evaluation: Evaluation, corrected: Evaluation | None) -> Record:
    """The keys are documented in docs/metrics.md."""
    summary, class_metrics = evaluation.summary, compute_class_metrics(evaluation.confusion)
    classification = {
        "accuracy": summary.accuracy,
        "accuracy_interval": summary.accuracy_interval,
        "mean_class_accuracy": summary.mean_class_accuracy,
        "macro_precision": summary.macro_precision,
        "average_precision": summary.average_precision,
        "retrieval_map": summary.retrieval_map,
        "calibration_error": summary.calibration_error,
        "unknown_rate": evaluation.unknown_rate,
        "known_class_accuracy": evaluation.known_class_accuracy,
        "confusion": evaluation.confusion.tolist(),
        "per_class": {
            "precision": class_metrics.precision.tolist(),
            "recall": class_metrics.recall.tolist(),
            "f1": class_metrics.f1.tolist(),
            "support": class_metrics.support.tolist(),
        },
    }
    record: Record = {
        "model": evaluation.model,
        "settings": None if evaluation.settings is None else evaluation.settings.to_record(),
        **(classification if evaluation.has_labels else dict.fromkeys(classification)),
        **build_score_record(evaluation),
    }
    if evaluation.parts:
        record["category_iou"] = evaluation.category_iou
    if corrected is not None:
        record |= build_score_record(corrected, "corrected_")
        record["corrected_shapes"] = text_summary.count_corrections(evaluation, corrected)
    if evaluation.settings is None:
        record |= {"unmatched_names": evaluation.unmatched_names, "missing_names": evaluation.missing_names}
    return record | {
        "classes": evaluation.classes,
        "unknown_classes": evaluation.unknown_classes,
        "unreadable": len(evaluation.failures),
        "failures": [{"path": str(f.sample.path), "error": f.error} for f in evaluation.failures],
        "samples": [_build_sample_record(evaluation, outcome) for outcome in evaluation.outcomes],
    }


def _build_sample_record(evaluation: Evaluation, outcome: SampleResult) -> Record:
    record: Record = {
        "name": outcome.sample.name,
        "truth": outcome.truth,
        "label": outcome.label,
        "confidence": outcome.confidence if evaluation.has_labels and evaluation.has_scores else None,
        "unknown": outcome.unknown,
        "path": str(outcome.sample.path),
    }
    return record | {"iou": outcome.iou} if evaluation.parts else record


def format_evaluation(evaluation: Evaluation, corrected: Evaluation | None) -> list[str]:
    shapes = text_summary.format_count(len(evaluation.outcomes), "shape")
    lines = [f"{evaluation.model} on {shapes} ({text_summary.format_evaluation_settings(evaluation)})", ""]
    lines += _format_metrics(text_summary.format_summary_metrics(evaluation))
    if corrected is not None:
        count = text_summary.format_count(text_summary.count_corrections(evaluation, corrected), "shape")
        lines += ["", f"With the corrected labels of {count}"]
        lines += _format_metrics(text_summary.format_corrected_metrics(corrected))
    lines += ["", *_format_class_table(evaluation)]
    if pairs := find_worst_pairs(evaluation.confusion)[:_LISTED_PAIRS]:
        names = evaluation.classes
        lines += ["", "Worst pairs"]
        lines += [f"{count:>5}  {names[truth]} predicted as {names[label]}" for truth, label, count in pairs]
    return lines


def _format_metrics(values: dict[str, str]) -> list[str]:
    width = max(map(len, values), default=0) + 2
    return [f"{title:<{width}}{value}" for title, value in values.items()]


def _format_class_table(evaluation: Evaluation) -> list[str]:
    class_metrics, ious = compute_class_metrics(evaluation.confusion), evaluation.category_iou
    names = [escape_control_characters(name) for name in evaluation.classes]
    width = max(map(len, (*names, "class")))
    header = "  precision  recall      F1" * evaluation.has_labels + "     IoU" * bool(ious)
    lines = [f"{'class':<{width}}  shapes{header}"]
    for row in class_metrics.support.nonzero()[0]:
        line = f"{names[row]:<{width}}{class_metrics.support[row]:>8}"
        if evaluation.has_labels:
            line += f"{class_metrics.precision[row]:>11.1%}{class_metrics.recall[row]:>8.1%}"
            line += f"{class_metrics.f1[row]:>8.1%}"
        if (iou := ious.get(evaluation.classes[row])) is not None:
            line += f"{iou:>8.1%}"
        lines.append(line)
    return lines
