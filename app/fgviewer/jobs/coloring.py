"""The output of a color mode: an array of values, and a scale that maps them to colors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fgviewer import colors


@dataclass(frozen=True)
class CategoricalScale:
    """Values are indices into `names`; any other value is gray."""

    names: Sequence[str]
    colors: Sequence[str] | None = None
    notes: Sequence[str] | None = None  # shown beside the names in the legend

    def get_color(self, index: int) -> str:
        return colors.get_category_color(index) if self.colors is None else self.colors[index]

    def map_colors(self, values: np.ndarray) -> np.ndarray:
        """Map (n,) integers to (n, 3) uint8 colors."""
        palette = [*map(self.get_color, range(len(self.names))), colors.NO_VALUE]
        is_known = (values >= 0) & (values < len(self.names))
        table = np.array([colors.to_rgb(color) for color in palette])
        return table.take(np.where(is_known, values, -1), axis=0)


@dataclass(frozen=True)
class Ramp:
    """A continuous scale from `low` to `high`; NaN is gray. A diverging one is neutral at its midpoint.

    The legend prints the labels and, unless they are numbers themselves, the limits in `unit`.
    """

    low: float
    high: float
    low_label: str = ""
    high_label: str = ""
    diverging: bool = False
    unit: str = ""

    @property
    def table(self) -> np.ndarray:
        return colors.DIVERGING if self.diverging else colors.SEQUENTIAL

    def normalize_values(self, values: np.ndarray) -> np.ndarray:
        """Map `low` to 0 and `high` to 1, clipping what lies outside."""
        if self.high == self.low:
            return np.full(len(values), 0.5)
        return np.clip((np.nan_to_num(values) - self.low) / (self.high - self.low), 0, 1)

    def map_colors(self, values: np.ndarray) -> np.ndarray:
        """Map (n,) numbers to (n, 3) uint8 colors."""
        mapped = self.table.take((self.normalize_values(values) * 255).astype(np.intp), axis=0)
        mapped[np.isnan(values)] = colors.to_rgb(colors.NO_VALUE)
        return mapped


@dataclass(frozen=True, eq=False)
class CellGrid:
    """Cells of side 1 / `size` in the unit box. `size` is fractional if the last cells extend beyond it."""

    size: float
    cells: np.ndarray  # (M, 3) integer coordinates

    @property
    def centers(self) -> np.ndarray:
        return ((self.cells + 0.5) / self.size).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Coloring:
    """Give at least one of `cells`, `points` and `shape`. Without a scale they hold (n, 3) uint8 colors."""

    title: str
    scale: CategoricalScale | Ramp | None
    cells: np.ndarray | None = None  # for `result.grid.cells`
    points: np.ndarray | None = None  # for `result.prepared.points`
    shape: np.ndarray | None = None  # for `result.shape.points`
    surface: np.ndarray | None = None  # for the faces or points of `result.surface`
    grid: CellGrid | None = None  # the grid that `cells` refers to, if not `result.grid`
    on_shape: bool = False  # draw `cells` on the shape's surface, not as cubes
    solid: bool = False  # draw `cells` as full-size cubes, and nothing else
    note: str = ""  # an extra line in the legend

    def map_colors(self, values: np.ndarray) -> np.ndarray:
        return values if self.scale is None else self.scale.map_colors(values)
