"""The description that every kind of model has: its classes, parts, default settings and capabilities."""

from dataclasses import dataclass, replace
from itertools import accumulate

from fgcore.errors import InputError
from fgcore.names import find_name
from fgcore.settings import GRID_RANGE, K_RANGE, Settings


@dataclass(frozen=True, kw_only=True)
class ModelDescription:
    classes: tuple[str, ...]  # a part model's categories
    parts: dict[str, tuple[str, ...]]  # part names by category; empty for a classifier
    grid: int
    k: int
    points: int
    sampler: str = "nearest"
    grid_range: tuple[int, int] = GRID_RANGE
    k_range: tuple[int, int] = K_RANGE
    points_range: tuple[int, int] = (256, 4096)  # point counts seen in training; any count may be given
    home_up: str = "z"  # the training files' up axis
    command: str = ""
    terms: str = ""

    @property
    def has_fixed_grid(self) -> bool:
        """Whether the weights are tied to one G and one K."""
        return False

    @property
    def requires_aligned_input(self) -> bool:
        """Whether training saw shapes only at their stored heading."""
        return False

    @property
    def uses_grid(self) -> bool:
        """Whether the network's input is the grid. If not, it is every point, and K has no effect."""
        return True

    @property
    def predicts_category(self) -> bool:
        """False for a part network that takes the category as an input."""
        return True

    @property
    def cacheable(self) -> bool:
        """Whether the model's fingerprint covers all of its state, so that results may be stored."""
        return True

    @property
    def part_columns(self) -> dict[str, slice]:
        """Each category's range among the network's part outputs."""
        ends = accumulate(len(names) for names in self.parts.values())
        return {
            category: slice(end - len(names), end)
            for (category, names), end in zip(self.parts.items(), ends, strict=True)
        }

    @property
    def part_count(self) -> int:
        return sum(len(names) for names in self.parts.values())

    def resolve_category(self, category: str | None) -> str | None:
        """Return this part model's spelling of `category`."""
        if category is None or not self.parts or category in self.parts:
            return category
        if known := find_name(category, self.parts):
            return known
        raise InputError(f"category {category!r} is not one of {', '.join(self.parts)}")

    def resolve(self, settings: Settings) -> Settings:
        """Fill in this model's defaults."""
        grid, k = settings.grid or self.grid, settings.k or self.k
        if self.has_fixed_grid and (grid, k) != (self.grid, self.k):
            raise InputError(f"this model is fixed at grid {self.grid} and k {self.k}, not {grid} and {k}")
        if settings.grid and settings.k and settings.points and settings.sampler:
            return settings
        points, sampler = settings.points or self.points, settings.sampler or self.sampler
        return replace(settings, grid=grid, k=k, points=points, sampler=sampler)
