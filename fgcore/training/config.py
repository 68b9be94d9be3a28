"""The options of a training run, and the description of the model that it produces."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fgcore.errors import InputError
from fgcore.model_info import RECIPES, Architecture, ModelInfo
from fgcore.settings import Settings, check_choice, check_range

ABLATIONS = ("dgfe", "product", "focal", "unknown")
WIDTHS = {
    "small": Architecture((32, 32, 48, 96, 128), (16, 16, 32, 32, 64), (16, 16, 16, 32, 64), 128),
    "medium": Architecture((32, 48, 64, 96, 128), (16, 32, 32, 48, 64), (16, 16, 16, 32, 64), 128),
    "large": Architecture((32, 64, 96, 128, 160), (16, 32, 64, 64, 80), (16, 16, 32, 32, 64), 128),
}
_MIN_STEP_COUNT = 400


@dataclass(frozen=True)
class TrainingConfig:
    """Fields left at None take the recipe's defaults, or those of the `base` model."""

    dataset: Path
    output: Path
    base: str | None = None  # the model that supplies the initial weights
    teachers: tuple[str, ...] = ()  # classifiers whose mean prediction is distilled
    recipe: str | None = None
    task: str | None = None  # "classes" or "parts"; by default the base model's, else parts where labeled
    width: str | None = None  # a key of WIDTHS
    settings: Settings = Settings()  # noqa: RUF009 - frozen
    epochs: int | None = None
    batch_size: int = 32
    learning_rate: float | None = None
    scan_probability: float = 0.25  # that a sample is shown as a simulated scan
    mix_probability: float = 0.0  # that any other sample is mixed with a second shape of its source
    real_scans: Path | None = None  # class directories of objects cut from real scans
    real_scan_fraction: float = 0.3  # of all samples drawn
    others: tuple[Path, ...] = ()  # class directories of shapes that belong to no class
    skip_classes: tuple[str, ...] = ()
    verdicts: Path | None = None
    normals: bool = False
    ablations: tuple[str, ...] = ()
    command: str = ""

    def __post_init__(self) -> None:
        check_choice("--recipe", self.recipe or RECIPES[0], RECIPES)
        check_choice("--task", self.task or "classes", ("classes", "parts"))
        check_choice("--width", self.width or "small", tuple(WIDTHS))
        check_range("--epochs", 1 if self.epochs is None else self.epochs, (1, 100_000))
        check_range("--batch-size", self.batch_size, (2, 4096))
        for ablation in self.ablations:
            check_choice("--without", ablation, ABLATIONS)
        for option, probability in {"--scans": self.scan_probability, "--mix": self.mix_probability}.items():
            if not 0 <= probability <= 1:
                raise InputError(f"{option} must be from 0 to 1, not {probability}")
        if not 0 < self.real_scan_fraction <= 0.8:
            raise InputError(
                f"--real-fraction must be above 0 and at most 0.8, not {self.real_scan_fraction}"
            )
        if self.learning_rate is not None and not 0 < self.learning_rate < 1:
            raise InputError(f"--rate must be between 0 and 1, not {self.learning_rate}")
        if self.others and "unknown" in self.ablations:
            raise InputError("--others trains the unknown output, which --without unknown removes")

    def get_epoch_count(self, steps_per_epoch: int) -> int:
        """Small data sets get more epochs by default, so that a run has at least `_MIN_STEP_COUNT` steps."""
        return self.epochs or max(10 if self.base else 30, math.ceil(_MIN_STEP_COUNT / steps_per_epoch))


def describe_model(
    config: TrainingConfig,
    base: ModelInfo | None,
    classes: tuple[str, ...],
    parts: dict[str, tuple[str, ...]],
    up: str,
    terms: Sequence[str],
) -> ModelInfo:
    """The description of the untrained model. `terms` are the usage terms of everything it learns from."""
    recipe = config.recipe or (base.recipe if base else "elastic")
    _check_options(config, base, recipe, bool(parts))
    if base and bool(base.parts) == bool(parts):
        grid, k, point_count = base.grid, base.k, base.points
    elif recipe == "paper":
        grid, k, point_count = 16, 8, 2048 if parts else 1024
    else:
        grid, k, point_count = (32, 8, 3072) if parts else (16, 8, 2048)
    settings = config.settings
    grid, k, point_count = settings.grid or grid, settings.k or k, settings.points or point_count

    if recipe == "paper":
        widths = tuple(32 * 2**stage for stage in range(math.ceil(math.log2(grid)) - 1))
        block_widths = tuple(width // 2 for width in widths)
        architecture = Architecture(widths, block_widths, widths, 256, normals=config.normals)
    else:
        width = config.width or ("medium" if parts or len(classes) > 20 else "small")
        architecture = base.architecture if base else WIDTHS[width]
    if "dgfe" in config.ablations:
        architecture = replace(architecture, detail_widths=())
    if "product" in config.ablations:
        architecture = replace(architecture, product=False)

    term_lines = [line for text in (*terms, base.terms if base else "") for line in text.splitlines()]
    info = ModelInfo(
        recipe,
        architecture,
        classes=classes,
        parts=parts,
        grid=grid,
        k=k,
        points=point_count,
        sampler=settings.sampler or (base.sampler if base else "nearest"),
        home_up=up,
        rejects=bool(config.others) if parts else "unknown" not in config.ablations,
        command=config.command,
        terms="\n".join(dict.fromkeys(term_lines)),
    )
    if info.has_fixed_grid:
        return replace(info, grid_range=(grid, grid), k_range=(k, k), points_range=(point_count, point_count))
    return info


def _check_options(config: TrainingConfig, base: ModelInfo | None, recipe: str, has_parts: bool) -> None:
    if base and base.recipe != recipe:
        raise InputError(f"--from {config.base} has the {base.recipe} recipe, but --recipe is {recipe}")
    if config.normals and recipe != "paper":
        raise InputError(f"--normals needs --recipe paper, not {recipe}")
    if config.width and (base or recipe == "paper"):
        raise InputError("--width applies to a new elastic model, so not with --from or --recipe paper")
    classifier_options = {
        "--mix": config.mix_probability,
        "--teacher": config.teachers,
        "--real-scans": config.real_scans,
    }
    for option, value in classifier_options.items():
        if value and (has_parts or recipe == "paper"):
            raise InputError(f"{option} applies to an elastic classifier, not to a part or paper model")
