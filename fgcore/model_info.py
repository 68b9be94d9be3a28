"""The metadata of a model file, with its reader and writer. Reading it needs no torch."""

import json
import math
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from fgcore.errors import InputError
from fgcore.model_description import ModelDescription
from fgcore.settings import UP_DIRECTIONS, Settings, check_choice, check_range

FORMAT_VERSION = 2
SHIPPED_MODELS = ("modelnet10", "modelnet40", "modelnet10-paper", "shapenetpart", "furniture-scans")
RECIPES = ("elastic", "paper")
_CHANNEL_RANGE = (1, 65_536)


@dataclass(frozen=True)
class Architecture:
    """Channels for each resolution, finest first, and which optional branches exist."""

    widths: tuple[int, ...]
    block_widths: tuple[int, ...]  # inside the residual blocks
    detail_widths: tuple[int, ...]  # the DGFE branch; empty leaves it out
    fusion_width: int
    product: bool = True  # False adds the two branches instead
    normals: bool = False


@dataclass(frozen=True)
class ModelInfo(ModelDescription):
    """The description of a fused-feature grid network."""

    recipe: str
    architecture: Architecture
    rejects: bool = False  # whether an unknown output follows the class outputs
    unknown_threshold: float = 0.0  # a shape is unknown if that output exceeds every class logit by more
    temperature: float = 1.0
    part_temperature: float = 1.0
    validation: dict[str, float] = field(default_factory=dict)

    @property
    def has_fixed_grid(self) -> bool:
        return self.recipe == "paper"

    @property
    def requires_aligned_input(self) -> bool:
        return self.recipe == "paper"

    def to_metadata(self) -> dict[str, str]:
        """The safetensors metadata, in format `FORMAT_VERSION`."""
        architecture = self.architecture
        fields = {
            "recipe": self.recipe,
            "architecture": {
                "widths": architecture.widths,
                "block_widths": architecture.block_widths,
                "detail_widths": architecture.detail_widths,
                "fusion_width": architecture.fusion_width,
                "product": architecture.product,
                "normals": architecture.normals,
            },
            "classes": self.classes,
            "parts": self.parts,
            "grid": self.grid,
            "k": self.k,
            "points": self.points,
            "sampler": self.sampler,
            "grid_range": self.grid_range,
            "k_range": self.k_range,
            "points_range": self.points_range,
            "home_up": self.home_up,
            "rejects": self.rejects,
            "unknown_threshold": self.unknown_threshold,
            "temperature": self.temperature,
            "part_temperature": self.part_temperature,
            "command": self.command,
            "terms": self.terms,
            "validation": self.validation,
        }
        return {"format_version": str(FORMAT_VERSION), "fgcore": json.dumps(fields, allow_nan=False)}


def get_model_path(model: str | Path) -> Path:
    """The file of a shipped model's name, or of a path."""
    path = Path(
        str(files("fgassets") / "models" / f"{model}.safetensors") if model in SHIPPED_MODELS else model
    )
    if not path.is_file():
        raise InputError(f"{model}: no such model; give a model file or one of {', '.join(SHIPPED_MODELS)}")
    return path


def read_model_info(model: str | Path) -> ModelInfo:
    """Read and validate the metadata of a shipped model or a model file of any format version."""
    path = get_model_path(model)
    try:
        with safe_open(path, "numpy") as stored:
            metadata = stored.metadata() or {}
        if "fgcore" not in metadata:
            raise ValueError("its metadata has no fgcore description")
        if (version := int(metadata["format_version"])) > FORMAT_VERSION:
            raise ValueError(f"its format version {version} needs a newer fgviewer")
        info = _parse_fields(json.loads(metadata["fgcore"]), version)
        _validate_info(info)
    except KeyError as error:
        raise InputError(f"{path}: not a usable model file: its metadata lacks {error}") from error
    except (SafetensorError, InputError, AttributeError, TypeError, ValueError) as error:
        raise InputError(f"{path}: not a usable model file: {error}") from error
    return info


def _parse_fields(fields: dict[str, Any], version: int) -> ModelInfo:
    architecture = fields["architecture"]
    return ModelInfo(
        recipe=fields["recipe"],
        architecture=Architecture(
            tuple(architecture["widths"]),
            tuple(architecture["block_widths"]),
            tuple(architecture["detail_widths"]),
            architecture["fusion_width"],
            bool(architecture["product"]),
            bool(architecture["normals"]),
        ),
        classes=tuple(map(str, fields["classes"])),
        parts={category: tuple(map(str, names)) for category, names in fields["parts"].items()},
        grid=fields["grid"],
        k=fields["k"],
        points=fields["points"],
        sampler=fields["sampler"],
        grid_range=tuple(fields["grid_range"]),
        k_range=tuple(fields["k_range"]),
        points_range=tuple(fields["points_range"]),
        home_up=fields["home_up"],
        rejects=bool(fields["rejects"]),
        unknown_threshold=float(fields["unknown_threshold"]) if version > 1 else 0.0,
        temperature=float(fields["temperature"]),
        part_temperature=float(fields["part_temperature"]),
        command=str(fields["command"]),
        terms=str(fields["terms"]),
        validation=dict(fields["validation"]),
    )


def _validate_info(info: ModelInfo) -> None:
    check_choice("recipe", info.recipe, RECIPES)
    check_choice("home_up", info.home_up, UP_DIRECTIONS)
    Settings(info.grid, info.k, info.points, sampler=info.sampler)
    architecture = info.architecture
    widths = (*architecture.widths, *architecture.block_widths, *architecture.detail_widths)
    for width in (*widths, architecture.fusion_width):
        check_range("a layer width", width, _CHANNEL_RANGE)
    if not info.classes or not set(info.parts) <= set(info.classes):
        raise ValueError(f"classes {info.classes} must not be empty, and must hold each category of parts")
    for name, temperature in {
        "temperature": info.temperature,
        "part_temperature": info.part_temperature,
    }.items():
        if not 0 < temperature < math.inf:
            raise ValueError(f"{name} must be positive and finite, not {temperature}")
    if not math.isfinite(info.unknown_threshold):
        raise ValueError(f"unknown_threshold must be finite, not {info.unknown_threshold}")
