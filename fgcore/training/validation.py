"""Scoring and calibrating a network on the shapes held out of training."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import batched

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from torch import Tensor
from torch.nn import functional

from fgcore.metrics import compute_part_iou
from fgcore.model_info import ModelInfo
from fgcore.names import match_names
from fgcore.network.torch_module import TorchNetwork
from fgcore.network.transfer import move_to_device
from fgcore.settings import Settings
from fgcore.training.batches import build_training_sample
from fgcore.training.data import Example
from fgcore.training.targets import IGNORE_INDEX, TrainingBatch, collate_samples, gather_category_logits

_BATCH_SIZE = 32
_CALIBRATION_STRIDE = 16  # neighboring points are strongly correlated, and there are millions
_FALSE_ALARM_RATE = 0.01
_SCAN_FALSE_ALARM_RATE = 0.05  # some real scans are fragments that fit no class
_MIN_UNKNOWN_THRESHOLD = -2.0

type LabeledLogits = tuple[Tensor, Tensor]


@dataclass(frozen=True)
class ValidationResult:
    metrics: dict[str, float]
    class_logits: list[LabeledLogits]  # without the unknown output, for a classifier
    part_logits: list[LabeledLogits]
    unknown_margins: np.ndarray  # the unknown logit minus the greatest class logit


def collate_validation(info: ModelInfo, examples: Sequence[Example]) -> Iterator[TrainingBatch[np.ndarray]]:
    """The examples at the model's default settings, in batches."""
    settings = info.resolve(Settings())
    for batch in batched(examples, _BATCH_SIZE, strict=False):
        yield collate_samples(info, [build_training_sample(info, example, settings) for example in batch])


@torch.no_grad()
def validate(network: TorchNetwork, batches: Iterable[TrainingBatch[np.ndarray]]) -> ValidationResult:
    info, class_logits, part_logits, margins, ious = network.info, [], [], [], defaultdict(list)
    network.eval()
    for arrays in batches:
        batch, truths = move_to_device(arrays, network.device), arrays.class_targets.argmax(1)
        outputs = network(batch.inputs)
        logits = outputs.logits.cpu()
        known_logits = logits[:, : len(info.classes)]
        class_logits.append((logits if info.parts else known_logits, torch.from_numpy(truths)))
        margins += (logits[:, -1] - known_logits.amax(1)).tolist()
        if outputs.point_logits is None or arrays.parts is None:
            continue
        point_logits = (
            gather_category_logits(outputs.point_logits, batch.parts.points.rows, batch.parts.columns)
            .cpu()
            .numpy()
        )
        part_counts = (arrays.parts.columns != IGNORE_INDEX).sum(1)
        for truth, padded, labels, part_count in zip(
            truths, point_logits, arrays.parts.points.labels, part_counts, strict=True
        ):
            if (is_labeled := labels != IGNORE_INDEX).any():
                shape_logits, labels = padded[:part_count, is_labeled], labels[is_labeled]
                ious[truth].append(compute_part_iou(labels, shape_logits.argmax(0), part_count).mean())
                rows = slice(None, None, _CALIBRATION_STRIDE)
                part_logits.append(
                    (torch.tensor(shape_logits[None, :, rows]), torch.tensor(labels[None, rows]))
                )
    network.train()

    metrics = {}
    if class_logits:
        is_correct = [logits[:, : len(info.classes)].argmax(1) == truth for logits, truth in class_logits]
        metrics["val_accuracy"] = torch.cat(is_correct).double().mean().item()
    if ious:
        metrics["val_miou"] = float(np.concatenate(list(ious.values())).mean())
        metrics["val_class_miou"] = float(np.mean([np.mean(values) for values in ious.values()]))
    return ValidationResult(metrics, class_logits, part_logits, np.array(margins))


def score_base_network(base: TorchNetwork, info: ModelInfo, examples: Sequence[Example]) -> dict[str, float]:
    """The `base_val_*` metrics of `base` on the validation `examples` of the model `info`.

    Empty unless `base` has all of that model's classes, and the same parts for each.
    """
    base_names = match_names(info.classes, base.info.classes)
    if any(
        base_name not in base.info.classes or base.info.parts.get(base_name) != info.parts.get(name)
        for name, base_name in base_names.items()
    ):
        return {}
    renamed = [replace(example, truth=base_names[example.truth or ""]) for example in examples]
    metrics = validate(base, collate_validation(base.info, renamed)).metrics
    return {f"base_{name}": value for name, value in metrics.items()}


def fit_temperature(batches: Sequence[LabeledLogits]) -> float:
    """The divisor of the logits that maximizes the likelihood of the true labels."""
    count = sum(labels.numel() for _, labels in batches)
    if not count:
        return 1.0

    def compute_nll(temperature: float) -> float:
        # Smoothing by 1 / (count + 2) keeps a few samples, all correct, from driving the temperature to 0.
        return sum(
            functional.cross_entropy(
                logits / temperature, labels, reduction="sum", label_smoothing=1 / (count + 2)
            ).item()
            for logits, labels in batches
        )

    return round(float(minimize_scalar(compute_nll, bounds=(0.25, 4), options={"xatol": 1e-3}).x), 3)


def fit_unknown_threshold(margins: np.ndarray, is_real_scan: np.ndarray) -> float:
    """The lowest threshold at which real scans and the other known shapes keep their false alarm rates."""
    threshold = _compute_margin_quantile(margins[~is_real_scan], _FALSE_ALARM_RATE)
    if not is_real_scan.any():
        return threshold
    return max(threshold, _compute_margin_quantile(margins[is_real_scan], _SCAN_FALSE_ALARM_RATE))


def _compute_margin_quantile(margins: np.ndarray, false_alarm_rate: float) -> float:
    if len(margins) < 1 / false_alarm_rate:
        # Too few to estimate that quantile. The maximum alone would flag one new shape in len(margins) + 1.
        return round(float(margins.max(initial=-1.0)) + 1, 3)
    threshold = np.quantile(margins, 1 - false_alarm_rate, method="higher")
    return round(max(float(threshold), _MIN_UNKNOWN_THRESHOLD), 3)
