"""Text that describes an evaluation, shared by the command line, the report and the window."""

from collections.abc import Sequence

from fgcore.analysis.results import UNLABELED, Evaluation
from fgcore.settings import Settings

_MAX_LISTED_NAMES = 6


def format_settings(settings: Settings, uses_grid: bool = True) -> str:
    """Resolved settings in one line. Without `uses_grid`, G and K do not affect results and are omitted."""
    items = [f"G {settings.grid}", f"K {settings.k}"] * uses_grid
    items += [f"{settings.points:,} points", f"up {settings.up}"]
    items += [f"seed {settings.seed}"] * bool(settings.seed)
    items += [f"{settings.sampler} sampler"] * (settings.sampler != "nearest")
    items += [] if settings.heading is None else [f"heading {settings.heading:g}°"]
    return ", ".join(items + ["outliers kept"] * settings.keep_strays)


def format_evaluation_settings(evaluation: Evaluation) -> str:
    if evaluation.settings is None:
        return "predictions file"
    return format_settings(evaluation.settings, evaluation.uses_grid)


def format_summary_metrics(evaluation: Evaluation) -> dict[str, str]:
    """The summary metrics that apply to `evaluation`, by title."""
    if not evaluation.outcomes or UNLABELED in evaluation.classes:
        return {}
    values: dict[str, float | str | None] = {
        "Instance mIoU": evaluation.instance_miou,
        "Class mIoU": evaluation.class_miou,
    }
    if evaluation.has_labels:
        summary = evaluation.summary
        low, high = summary.accuracy_interval
        values |= {
            "Category accuracy" if evaluation.parts else "Accuracy": summary.accuracy,
            "95% interval": f"{100 * low:.1f}–{high:.1%}",
            "Mean class accuracy": summary.mean_class_accuracy,
            "Macro precision": summary.macro_precision,
            "One-against-rest AP": summary.average_precision,
            "Retrieval mAP": summary.retrieval_map,
            "Calibration error": summary.calibration_error,
            "Unknown rate": evaluation.unknown_rate or None,
        }
    return {title: v if isinstance(v, str) else f"{v:.1%}" for title, v in values.items() if v is not None}


def format_corrected_metrics(corrected: Evaluation) -> dict[str, str]:
    """The main metrics of a result of `rescore_evaluation`, by title."""
    accuracy_title = "Corrected category accuracy" if corrected.parts else "Corrected accuracy"
    values = {
        "Corrected instance mIoU": corrected.instance_miou,
        "Corrected class mIoU": corrected.class_miou,
        accuracy_title: corrected.accuracy if corrected.has_labels else None,
    }
    return {title: f"{value:.1%}" for title, value in values.items() if value is not None}


def count_corrections(evaluation: Evaluation, corrected: Evaluation) -> int:
    """The number of samples whose class or IoU differs between the two."""
    return sum(
        (outcome.truth, outcome.iou) != (corrected.by_name[name].truth, corrected.by_name[name].iou)
        for name, outcome in evaluation.by_name.items()
    )


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def format_names(names: Sequence[str]) -> str:
    """The first few names, and the number of the others."""
    listed, other_count = ", ".join(names[:_MAX_LISTED_NAMES]), len(names) - _MAX_LISTED_NAMES
    return f"{listed} and {other_count:,} more" if other_count > 0 else listed


def collect_warnings(evaluation: Evaluation) -> list[str]:
    """What a reader must know before trusting the metrics."""
    warnings = list(evaluation.notes)
    if names := evaluation.unmatched_names:
        warnings.append(f"No sample matches {format_count(len(names), 'name')}: {format_names(names)}.")
    if names := evaluation.missing_names:
        count = format_count(len(names), "shape")
        warnings.append(f"The metrics leave out {count} without a prediction: {format_names(names)}.")
    if evaluation.has_labels and (
        unknown := [name for name in evaluation.unknown_classes if name != UNLABELED]
    ):
        warning = (
            f"{evaluation.model} has no class for {format_names(unknown)}, so those shapes count as mistakes."
        )
        if (accuracy := evaluation.known_class_accuracy) is not None:
            warning += f" Accuracy on the classes it has: {accuracy:.1%}."
        warnings.append(warning)
    if evaluation.parts and (unscored := sum(outcome.iou is None for outcome in evaluation.outcomes)):
        warnings.append(
            f"mIoU leaves out {format_count(unscored, 'shape')} without part labels that the model has."
        )
    if evaluation.failures:
        count = format_count(len(evaluation.failures), "shape")
        warnings.append(f"The metrics leave out {count} that could not be read or predicted.")
    if evaluation.done < evaluation.total:
        warnings.append(f"Only {evaluation.done:,} of {evaluation.total:,} shapes have been evaluated.")
    return warnings
