"""The training objective."""

import torch
from torch import Tensor
from torch.nn import functional

from fgcore.network.batch import DenseBatch, NetworkOutput, SparseBatch
from fgcore.training.distillation import TeacherTargets
from fgcore.training.recipes import RecipeConfig
from fgcore.training.targets import IGNORE_INDEX, TrainingBatch, gather_category_logits

_FOCAL_GAMMA = 2
_TIPPED_WEIGHT = 0.4  # the class is still learned in a wrong pose, because the pose search can fail
_UPRIGHT_WEIGHT = 0.5
_AUXILIARY_WEIGHT = 0.3  # of a part model's category and cell labels, beside its point labels
_TEACHER_WEIGHT = 0.85
_FEATURE_WEIGHT = 1.5


def compute_loss(
    recipe: RecipeConfig,
    batch: TrainingBatch[Tensor],
    outputs: NetworkOutput[Tensor],
    teacher: TeacherTargets | None = None,
) -> Tensor:
    """The mean loss over a batch."""
    targets, is_upright = batch.class_targets, batch.upright_targets
    weights = _TIPPED_WEIGHT + (1 - _TIPPED_WEIGHT) * is_upright
    smoothed = targets * (1 - recipe.label_smoothing) + recipe.label_smoothing / targets.shape[1]
    if teacher is not None:  # teachers only redistribute the mass of the known classes
        known = smoothed[:, : teacher.probabilities.shape[1]]
        blend = _TEACHER_WEIGHT * batch.teacher_weights[:, None]
        known.lerp_(teacher.probabilities * known.sum(1, keepdim=True), blend)
    cross_entropies = functional.cross_entropy(outputs.logits.float(), smoothed, reduction="none")
    loss = (_apply_focal_term(recipe, cross_entropies) * weights).mean()
    for block, expected in teacher.features.items() if teacher else ():
        loss = loss + _FEATURE_WEIGHT * _compute_feature_loss(batch, outputs.activations[block], expected)
    if outputs.upright is not None:
        loss = loss + _UPRIGHT_WEIGHT * functional.binary_cross_entropy_with_logits(
            outputs.upright, is_upright, batch.upright_weights
        )
    if outputs.no_label_logits is not None:
        assert isinstance(batch.inputs, DenseBatch)
        is_empty = torch.ones_like(outputs.no_label_logits).index_fill_(0, batch.inputs.occupied_rows, 0)
        loss = loss + functional.binary_cross_entropy_with_logits(outputs.no_label_logits, is_empty)
    if batch.parts is None or outputs.point_logits is None or outputs.cell_logits is None:
        return loss

    labels, cell_labels = batch.parts.points.labels, batch.parts.cells.labels
    log_probabilities = gather_category_logits(
        outputs.point_logits, batch.parts.points.rows, batch.parts.columns
    ).log_softmax(1)
    point_losses = _average_labeled(
        _apply_focal_term(recipe, _compute_nll(log_probabilities, labels)), labels
    )
    if recipe.uses_iou_loss:
        has_part = batch.parts.columns != IGNORE_INDEX
        point_losses = point_losses + _compute_iou_loss(log_probabilities.exp(), labels, has_part)
    cell_logits = gather_category_logits(outputs.cell_logits, batch.parts.cells.rows, batch.parts.columns)
    cell_losses = _average_labeled(_compute_nll(cell_logits.log_softmax(1), cell_labels), cell_labels)
    return (point_losses * weights).mean() + _AUXILIARY_WEIGHT * (loss + cell_losses.mean())


def _compute_feature_loss(batch: TrainingBatch[Tensor], features: Tensor, expected: Tensor) -> Tensor:
    """The squared error of the fusion unit's `features`, relative to the mean square of `expected`."""
    assert isinstance(batch.inputs, SparseBatch)
    cell_weights = batch.teacher_weights.index_select(0, batch.inputs.fusion_batch_indices)
    errors = (features.float() - expected).square().mean(1)
    return (errors * cell_weights).mean() / expected.float().square().mean().clamp(min=1e-12)


def _apply_focal_term(recipe: RecipeConfig, cross_entropies: Tensor) -> Tensor:
    if not recipe.uses_focal_loss:
        return cross_entropies
    return cross_entropies * (1 + (1 - (-cross_entropies).exp()) ** _FOCAL_GAMMA)


def _compute_nll(log_probabilities: Tensor, labels: Tensor) -> Tensor:
    return functional.nll_loss(log_probabilities, labels, reduction="none", ignore_index=IGNORE_INDEX)


def _average_labeled(losses: Tensor, labels: Tensor) -> Tensor:
    """(B,) mean of the (B, N) `losses` over each shape's labeled rows; 0 for a shape with none."""
    return losses.sum(1) / (labels != IGNORE_INDEX).sum(1).clamp(min=1)


def _compute_iou_loss(probabilities: Tensor, labels: Tensor, has_part: Tensor) -> Tensor:
    """(B,) one minus a soft IoU, in which a small part counts as much as a large one, as in mIoU."""
    is_labeled = (labels != IGNORE_INDEX)[:, None]
    one_hot = labels[:, None] == torch.arange(has_part.shape[1], device=labels.device)[:, None]
    intersection = (probabilities * one_hot).sum(2)
    union = (probabilities * is_labeled).sum(2) + one_hot.sum(2) - intersection
    smoothing = 0.005 * is_labeled.sum(2).clamp(min=1)
    iou = (intersection + smoothing) / (union + smoothing)
    return ((1 - iou) * has_part).sum(1) / has_part.sum(1).clamp(min=1)
