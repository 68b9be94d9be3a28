"""The loss and learning-rate schedule of each recipe."""

from collections.abc import Callable
from dataclasses import dataclass

_WARM_UP_FRACTION = 0.03


@dataclass(frozen=True)
class RecipeConfig:
    label_smoothing: float
    uses_focal_loss: bool
    uses_iou_loss: bool
    uses_muon: bool
    learning_rate: float
    fine_tuning_learning_rate: float
    schedule: Callable[[float], float]  # from the completed fraction of the run to a learning-rate factor


RECIPE_CONFIGS = {
    "elastic": RecipeConfig(
        label_smoothing=0.15,
        uses_focal_loss=False,
        uses_iou_loss=True,
        uses_muon=True,
        learning_rate=3e-3,
        fine_tuning_learning_rate=1.5e-3,
        schedule=lambda progress: min(progress / _WARM_UP_FRACTION, (1 - progress) / (1 - _WARM_UP_FRACTION)),
    ),
    "paper": RecipeConfig(
        label_smoothing=0.0,
        uses_focal_loss=True,
        uses_iou_loss=False,
        uses_muon=False,
        learning_rate=1e-4,
        fine_tuning_learning_rate=1e-4,
        schedule=lambda progress: 1.0 if progress < 0.5 else 0.5,
    ),
}
