"""Everything besides the shape and the model that determines a prediction."""

import math
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from fgcore.errors import InputError

GRID_RANGE = (8, 64)
K_RANGE = (1, 32)
POINTS_RANGE = (16, 100_000_000)
SEED_RANGE = (0, 2**32 - 1)
UP_DIRECTIONS = ("x", "y", "z", "-x", "-y", "-z")
UP_AXES = ("auto", *UP_DIRECTIONS)
DEVICES = ("auto", "cpu", "cuda", "mps")
SAMPLERS = ("nearest", "random", "farthest")

type Vector = tuple[float, float, float]


def check_range(name: str, value: int, limits: tuple[int, int]) -> None:
    if not isinstance(value, Integral) or not limits[0] <= value <= limits[1]:
        raise InputError(f"{name} must be a whole number from {limits[0]} to {limits[1]:,}, not {value!r}")


def check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


@dataclass(frozen=True)
class Settings:
    """`grid`, `k`, `points` and `sampler` left at None take the model's defaults."""

    grid: int | None = None
    k: int | None = None
    points: int | None = None  # a cloud with fewer gives all it has
    seed: int = 0
    up: str = "auto"
    sampler: str | None = None
    heading: float | None = None  # degrees of rotation about the up axis; None aligns the footprint
    keep_strays: bool = False
    level: Vector | None = None  # the exact up vector, such as a tilted floor's normal

    def __post_init__(self) -> None:
        ranges = {"grid": GRID_RANGE, "k": K_RANGE, "points": POINTS_RANGE, "seed": SEED_RANGE}
        for name, limits in ranges.items():
            if (value := getattr(self, name)) is not None:
                check_range(name, value, limits)
        check_choice("up", self.up, UP_AXES)
        if self.sampler is not None:
            check_choice("sampler", self.sampler, SAMPLERS)
        if self.heading is not None and not math.isfinite(self.heading):
            raise InputError(f"heading must be a number of degrees, not {self.heading!r}")
        if self.level is not None and not (
            len(self.level) == 3 and all(map(math.isfinite, self.level)) and any(self.level)
        ):
            raise InputError(f"level must be a finite non-zero vector (x, y, z), not {self.level!r}")

    def to_record(self) -> dict[str, Any]:
        """The form in workspaces, saved runs and JSON output, whose formats fix these keys."""
        return {
            "grid": self.grid,
            "k": self.k,
            "points": self.points,
            "seed": self.seed,
            "up": self.up,
            "sampler": self.sampler,
            "heading": self.heading,
            "keep_strays": self.keep_strays,
            "level": self.level,
        }
