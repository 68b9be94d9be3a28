"""Scoring an evaluation's predictions against corrected class and part labels."""

from dataclasses import replace

from fgcore import metrics
from fgcore.analysis.cache import DiskCache
from fgcore.analysis.evaluation import evaluate
from fgcore.analysis.results import UNLABELED, Evaluation, SampleResult
from fgcore.datasets import Dataset
from fgcore.errors import InputError
from fgcore.inference.model import Model
from fgcore.names import match_names


def rescore_evaluation(
    evaluation: Evaluation, corrected: Dataset, model: Model | None = None, cache: DiskCache | None = None
) -> Evaluation:
    """Return `evaluation` with the truth of `corrected`, a result of `datasets.corrected.apply_corrections`.

    Only shapes with edited part labels are read. An edited shape that has no stored part prediction for
    its category is predicted by `model`; without one, it is left out of the mIoU.
    """
    truths = {"": UNLABELED, **match_names(corrected.classes, evaluation.model_classes)}
    scores_parts = bool(evaluation.parts or (model is not None and model.info.parts))
    parts = {truths[name]: names for name, names in corrected.parts.items()} if scores_parts else {}
    outcomes, unscored = {}, []
    for name, outcome in evaluation.by_name.items():
        sample = corrected.by_name.get(name)
        if sample is not None and truths[sample.truth] != outcome.truth:
            truth = truths[sample.truth]
            outcome = replace(outcome, sample=sample, truth=truth, part_confusion=None, part_labels=None)
        if sample is not None and outcome.truth in parts:
            is_edited = bool(corrected.get_edit_digest(sample))
            outcome = _rescore_parts(outcome, corrected, len(parts[outcome.truth]), is_edited)
            if is_edited and outcome.part_confusion is None:
                unscored.append(sample)
        outcomes[name] = outcome
    if model is not None and unscored:
        outcomes |= evaluate(model, corrected, unscored, evaluation.settings, cache).by_name
    return replace(evaluation, parts={**evaluation.parts, **parts}, outcomes=tuple(outcomes.values()))


def _rescore_parts(
    outcome: SampleResult, corrected: Dataset, part_count: int, is_edited: bool
) -> SampleResult:
    if not is_edited:
        if outcome.part_confusion is None or len(outcome.part_confusion) == part_count:
            return outcome
        # Another shape's edit added a part to the category.
        return replace(outcome, part_confusion=metrics.pad_part_confusion(outcome.part_confusion, part_count))
    confusion = None
    if outcome.part_labels is not None:
        labels = corrected.load(corrected.by_name[outcome.sample.name]).labels
        if labels is not None and len(labels) != len(outcome.part_labels):
            raise InputError(f"{outcome.sample.path}: the file has changed since it was evaluated")
        if labels is not None and labels.max() >= 0:
            confusion = metrics.part_confusion(labels, outcome.part_labels, part_count)
    return replace(outcome, part_confusion=confusion)
