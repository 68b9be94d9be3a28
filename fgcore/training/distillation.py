"""Soft targets from trained classifiers."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from fgcore.errors import InputError
from fgcore.model_info import ModelInfo
from fgcore.network.stages import BlockId
from fgcore.training.initialization import match_class_indices, read_network
from fgcore.training.targets import TrainingBatch


@dataclass(frozen=True)
class TeacherTargets:
    probabilities: Tensor  # (B, classes) mean over the teachers, in the student's class order
    features: dict[BlockId, Tensor]  # the fusion unit's output, if a teacher is the student's base model


class TeacherEnsemble:
    def __init__(
        self, models: Sequence[str], student: ModelInfo, device: torch.device, base: str | None = None
    ) -> None:
        self._teachers = []
        for model in models:
            network = read_network(model)
            if network.info.recipe != "elastic" or network.info.parts:
                raise InputError(f"--teacher {model} must be an elastic classifier")
            columns = dict(match_class_indices(student.classes, network.info.classes))
            if missing := [name for index, name in enumerate(student.classes) if index not in columns]:
                raise InputError(f"--teacher {model} lacks the classes {', '.join(missing)}")
            network.to(device).eval()
            indices = torch.tensor(list(columns.values()), device=device)
            self._teachers.append((network, indices, model == base))

    @torch.no_grad()
    def predict_targets(self, batch: TrainingBatch[Tensor], dtype: torch.dtype) -> TeacherTargets | None:
        """None without teachers."""
        probabilities, features = [], {}
        for network, columns, is_base in self._teachers:
            outputs = network(batch.inputs, dtype)
            probabilities.append(outputs.logits.index_select(1, columns).softmax(1))
            if is_base:  # only its channels correspond to the student's
                block = "fusion", network.definition.fusion_stage
                features[block] = outputs.activations[block]
        return TeacherTargets(torch.stack(probabilities).mean(0), features) if probabilities else None
