"""A batch of training samples as arrays: the network's input and its targets."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from fgcore.model_info import ModelInfo
from fgcore.network.batch import Batch, compute_offsets
from fgcore.network.recipes import collate_grids
from fgcore.training.batches import TrainingSample

IGNORE_INDEX = -1
_MASKED_LOGIT = -1e4  # finite, so that multiplying it by zero gives zero


@dataclass(frozen=True)
class PaddedLabels[Array]:
    rows: Array  # (B, N) rows among the concatenated shapes' points or cells
    labels: Array  # (B, N) within the category; IGNORE_INDEX for padding and where unlabeled


@dataclass(frozen=True)
class PartTargets[Array]:
    columns: Array  # (B, P) output columns of each shape's category, padded with IGNORE_INDEX
    points: PaddedLabels[Array]
    cells: PaddedLabels[Array]


@dataclass(frozen=True)
class TrainingBatch[Array]:
    inputs: Batch[Array]
    class_targets: Array  # (B, outputs) probabilities
    upright_targets: Array  # (B,) 0 or 1
    upright_weights: Array  # (B,) 0 for a shape that has no up direction
    teacher_weights: Array  # (B,) 1 where teachers apply: upright shapes of a class, except real scans
    parts: PartTargets[Array] | None


def collate_samples(info: ModelInfo, samples: Sequence[TrainingSample]) -> TrainingBatch[np.ndarray]:
    class_targets = np.zeros((len(samples), len(info.classes) + info.rejects), np.float32)
    for row, sample in enumerate(samples):
        class_targets[row, sample.class_index] = 1 - sample.mix_fraction
        class_targets[row, sample.mix_class_index] += sample.mix_fraction
    parts = None
    if info.parts:
        parts = PartTargets(
            _build_part_columns(info)[[sample.class_index for sample in samples]],
            _pad_labels([sample.point_parts for sample in samples]),
            _pad_labels([sample.cell_parts for sample in samples]),
        )
    return TrainingBatch(
        collate_grids(info, [sample.grid for sample in samples]),
        class_targets,
        np.array([sample.is_upright is not False for sample in samples], np.float32),
        np.array([sample.is_upright is not None for sample in samples], np.float32),
        np.array([_is_distilled(info, sample) for sample in samples], np.float32),
        parts,
    )


def _is_distilled(info: ModelInfo, sample: TrainingSample) -> bool:
    return bool(sample.is_upright) and sample.class_index < len(info.classes) and not sample.is_real_scan


def gather_category_logits(logits: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """From (ΣN, all parts) to (B, P, N): each shape's `rows`, and the `columns` of its true category.

    Parts lie along the middle axis because softmax over a short last axis is many times slower.
    """
    columns = columns[:, :, None]
    indices = rows[:, None] * logits.shape[1] + columns.clamp(min=0)
    category_logits = logits.reshape(-1).gather(0, indices.view(-1)).view(indices.shape)
    return category_logits.float().masked_fill(columns == IGNORE_INDEX, _MASKED_LOGIT)


def _build_part_columns(info: ModelInfo) -> np.ndarray:
    """(classes + 1, P) output columns of each category's parts, padded with `IGNORE_INDEX`."""
    columns = np.full((len(info.classes) + 1, max(map(len, info.parts.values()))), IGNORE_INDEX)
    for category, span in info.part_columns.items():
        columns[info.classes.index(category), : span.stop - span.start] = range(span.start, span.stop)
    return columns


def _pad_labels(labels: Sequence[np.ndarray]) -> PaddedLabels[np.ndarray]:
    offsets = compute_offsets([len(shape_labels) for shape_labels in labels])
    padded = np.full((len(labels), max(map(len, labels))), IGNORE_INDEX)
    for row, shape_labels in enumerate(labels):
        padded[row, : len(shape_labels)] = shape_labels
    return PaddedLabels((offsets[:-1, None] + np.arange(padded.shape[1])) % offsets[-1], padded)
