"""How one shape's prediction varies with the sampling seed, G and K."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import batched

from fgcore.analysis.policies import compute_part_scores
from fgcore.analysis.sweep import list_variants
from fgcore.inference.model import Model
from fgcore.inference.prediction import Prediction
from fgcore.settings import SEED_RANGE, Settings
from fgcore.shape import Shape

SEED_COUNT = 20
GRIDS = (8, 12, 16, 24, 32, 48, 64)
KS = (1, 4, 8, 16)
SIGNIFICANT_IOU_CHANGE = 0.1
_MAX_BATCH_POINTS = 1_000_000


@dataclass(frozen=True)
class StabilityTrial:
    settings: Settings
    label: str  # `Prediction.best_label`
    confidence: float
    iou: float | None = None  # mean over the true parts, on the input points; None if parts are not scored


@dataclass(frozen=True)
class Stability:
    seeds: tuple[StabilityTrial, ...]  # the first is at the given settings
    table: tuple[StabilityTrial, ...]  # over G and K; empty for a network that takes no grid
    sampled: bool  # False if the seed has no effect


def measure_stability(
    model: Model,
    shape: Shape,
    settings: Settings,
    raise_if_cancelled: Callable[[], None] = lambda: None,
    category: str | None = None,
    true_parts: Sequence[str] = (),
) -> Stability:
    """Predict `shape` under `SEED_COUNT` seeds and a table of G and K.

    A part model segments within `category`. If `true_parts` names `shape.labels`, each trial has an IoU.
    """
    settings = model.info.resolve(settings)
    assert settings.points

    def make_trial(variant: Settings, prediction: Prediction) -> StabilityTrial:
        raise_if_cancelled()
        iou = _compute_iou(prediction, shape, true_parts)
        return StabilityTrial(variant, prediction.best_label, max(prediction.probabilities.values()), iou)

    seeds = [(settings.seed + step) % (SEED_RANGE[1] + 1) for step in range(SEED_COUNT)]
    # Only the random sampler uses the seed after `preprocess_shape`; otherwise all seeds can share a batch.
    batch_size = 1 if settings.sampler == "random" else max(_MAX_BATCH_POINTS // settings.points, 1)
    seed_trials: list[StabilityTrial] = []
    for batch in batched((replace(settings, seed=seed) for seed in seeds), batch_size, strict=False):
        batch_poses = [model.preprocess_shape(shape, variant) for variant in batch]
        predictions = model.predict_preprocessed(batch_poses, batch[0], [category] * len(batch))
        seed_trials += map(make_trial, batch, predictions, strict=True)
    table: list[StabilityTrial] = []
    if model.info.uses_grid:
        pose = model.preprocess_shape(shape, settings)
        for variant in list_variants(
            model.info, settings, *(() if model.info.has_fixed_grid else (GRIDS, KS))
        ):
            table.append(make_trial(variant, model.predict_preprocessed([pose], variant, [category])[0]))
    is_stochastic = any(abs(trial.confidence - seed_trials[0].confidence) > 1e-4 for trial in seed_trials)
    is_sampled = (
        shape.faces is not None or len(shape.points) > settings.points or settings.sampler == "random"
    )
    return Stability(tuple(seed_trials), tuple(table), is_sampled or is_stochastic)


def describe_stability(stability: Stability, truth: str | None) -> str:
    """Return a sentence that attributes the first trial's result to the sampling, G and K, or neither."""
    if not stability.sampled and not stability.table:
        return "The network is given every point, so the seed has no effect."
    if stability.seeds[0].iou is not None:
        return _describe_iou_stability(stability)
    seeds, table, label = stability.seeds, stability.table, stability.seeds[0].label
    expected = truth or label
    seed_wins, table_wins = (sum(trial.label == expected for trial in trials) for trials in (seeds, table))
    table_fraction = table_wins / len(table) if table else seed_wins / len(seeds)
    if expected == label:
        finding = "Stable" if seed_wins == len(seeds) and table_fraction >= 0.75 else "Borderline"
    elif 2 * seed_wins >= len(seeds):
        finding = "Caused by sampling"
    elif table_fraction >= 0.5:
        finding = "Caused by this G and K"
    else:
        finding = "Borderline" if seed_wins or table_fraction >= 0.25 else "A consistent error"
    counts = [f"{seed_wins} of {len(seeds)} seeds"] * stability.sampled
    counts += [f"{table_wins} of {len(table)} settings"] * bool(table)
    return f"{finding}: {expected} wins {' and '.join(counts)}."


def _describe_iou_stability(stability: Stability) -> str:
    seed_ious, table_ious = (
        [trial.iou or 0.0 for trial in trials] for trials in (stability.seeds, stability.table)
    )
    threshold = seed_ious[0] + SIGNIFICANT_IOU_CHANGE
    if max(seed_ious) >= threshold:
        finding = "Other seeds do better"
    else:
        finding = (
            "Other G and K do better"
            if max(table_ious, default=0) >= threshold
            else "No setting does much better"
        )
    ranges = [
        f"{100 * min(ious):.0f}–{max(ious):.0%} over {len(ious)} {noun}"
        for ious, noun in ((seed_ious * stability.sampled, "seeds"), (table_ious, "settings"))
        if ious
    ]
    return f"{finding}: IoU {' and '.join(ranges)}."


def _compute_iou(prediction: Prediction, shape: Shape, true_parts: Sequence[str]) -> float | None:
    if not true_parts or shape.labels is None or prediction.parts is None:
        return None
    rows = prediction.prepared.rows
    true_labels = shape.labels[rows if shape.faces is None else shape.faces[rows, 0]]
    scores = compute_part_scores(true_labels, true_parts, prediction.parts.labels, prediction.parts.names)
    return None if scores is None else scores.mean_iou
