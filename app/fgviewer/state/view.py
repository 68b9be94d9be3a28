"""Every input of the rendered view. The window is a function of one `ViewState` and a camera."""

import zlib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fgcore.inference.model_names import refuse_foreign_file
from fgcore.model_info import read_model_info
from fgcore.settings import Settings
from fgviewer.state.models import is_custom_model, make_absolute_model_name
from fgviewer.state.scan import OBJECTS_COLOR, ScanState

if TYPE_CHECKING:
    from fgcore.analysis.corruptions import Corruption
    from fgcore.datasets import Dataset, Sample
    from fgcore.datasets.part_edits import PartEdit
    from fgcore.shape import Shape

Point = tuple[float, float, float]

LAYERS = ("shape", "cells", "solid", "kept", "dropped")
DEFAULT_LAYERS = frozenset(LAYERS) - {"solid"}


def as_point(values: Any) -> Point:
    x, y, z = map(float, values)
    return x, y, z


def get_file_stamp(path: Path) -> int:
    """The modification time in nanoseconds, for cache keys; 0 if `path` is not a file."""
    return path.stat().st_mtime_ns if path.is_file() else 0


@dataclass(frozen=True)
class Source:
    """A file, one sample of a data set, or a shape in memory."""

    path: Path
    name: str = ""
    truth: str | None = None
    up: str | None = None  # the data set's up direction
    dataset: Path | None = None
    split: str | None = None
    synthetic: bool = field(default=False, compare=False)
    stamp: int = 0
    columns: str | None = None  # passed to `fgcore.load`
    shape: Shape | None = field(default=None, repr=False)  # from `fgviewer.show`; `path` is then not read
    # Optional: without them the sample is looked up by `dataset` and `name`.
    sample: Sample | None = field(default=None, compare=False, repr=False)
    owner: Dataset | None = field(default=None, compare=False, repr=False)

    @classmethod
    def from_file(cls, path: Path | str, columns: str | None = None) -> Source:
        path = Path(path).absolute()
        return cls(path, path.name, stamp=get_file_stamp(path), columns=columns)

    @classmethod
    def from_shape(cls, shape: Shape) -> Source:
        path = Path(shape.path or "array").absolute()
        return cls(path, path.name, shape=shape)

    @classmethod
    def from_sample(cls, dataset: Dataset, sample: Sample) -> Source:
        from fgcore.datasets import bundled_samples

        return cls(
            sample.path,
            sample.name,
            truth=sample.truth or None,
            up=None if dataset.up == "auto" else dataset.up,
            dataset=dataset.root,
            split=sample.split or None,
            synthetic=dataset.root.resolve() == bundled_samples().resolve(),
            stamp=get_file_stamp(sample.path),
            sample=sample,
            owner=dataset,
        )

    @property
    def title(self) -> str:
        return self.name or self.path.name


@dataclass(frozen=True)
class Mask:
    """The points of a loaded shape that edits have kept, compressed to allow a long undo history."""

    count: int
    packed: bytes = field(repr=False)

    @classmethod
    def from_array(cls, keep: np.ndarray) -> Mask:
        """Pack an (N,) bool array."""
        return cls(len(keep), zlib.compress(np.packbits(keep).tobytes(), 1))

    def to_array(self) -> np.ndarray:
        bits = np.frombuffer(zlib.decompress(self.packed), np.uint8)
        return np.unpackbits(bits, count=self.count).view(bool)


@dataclass(frozen=True)
class Box:
    """In scene coordinates, where the grid fills the unit box."""

    low: Point
    high: Point

    def contains(self, points: np.ndarray) -> np.ndarray:
        return np.logical_and.reduce((points >= self.low) & (points <= self.high), axis=1)


@dataclass(frozen=True)
class Slice:
    """Hides what lies past `position` along `axis`, or before it when flipped."""

    axis: int = 2
    position: float = 0.5
    flipped: bool = False

    def snap_position(self, grid_size: float) -> float:
        """`position` rounded to a cell boundary, so that no cell is cut in half."""
        return round(self.position * grid_size) / grid_size

    def compute_visibility(self, points: np.ndarray, grid_size: float) -> np.ndarray:
        return (points[:, self.axis] < self.snap_position(grid_size)) != self.flipped


@dataclass(frozen=True)
class Pane:
    """One shape through one model, with every input of its result: equal panes give equal results."""

    source: Source | None = None
    mask: Mask | None = None
    model: str = "modelnet10"
    parts_model: str = "shapenetpart"
    settings: Settings = field(default_factory=Settings)
    level: Point | None = None  # the normal of this shape's floor, if that is tilted
    category: str | None = None
    erased: tuple[Box, ...] = ()
    color: str = "plain"
    color_args: tuple[str | int | float, ...] = ()
    isolate: int | None = None
    scan: ScanState = field(default_factory=ScanState)
    needs_parts: bool = False  # run the part model even if the color mode does not require it
    corruption: Corruption | None = None  # seeded by `settings.seed`, as in `fgcore robustness`
    part_edit: PartEdit | None = None  # None: the stored edit if there is one, else the file's labels
    disabled_branch: tuple[str, int] | None = None  # (branch, stage), which is independent of G

    @property
    def effective_settings(self) -> Settings:
        """`settings` with the floor's normal, and with the up direction of the floor or the data set."""
        settings = self.settings if self.level is None else replace(self.settings, level=self.level)
        known_up = self.scan.up or (self.source and self.source.up)
        return replace(settings, up=known_up) if settings.up == "auto" and known_up else settings

    def with_source(self, source: Source) -> Pane:
        """This pane on the whole of `source`, without the fields that apply to one shape only."""
        pane = replace(self.without_scan(), mask=None, erased=())
        if source == self.source:
            return replace(pane, scan=ScanState(up=self.scan.up))
        return replace(pane, source=source, level=None, category=None, part_edit=None)

    def without_scan(self) -> Pane:
        """This pane without scan state, and with the color mode and model from before the split."""
        pane = replace(self, scan=ScanState(), model=self.scan.previous_model or self.model)
        if self.color == OBJECTS_COLOR:
            return replace(pane, color=self.scan.previous_color, color_args=(), isolate=None)
        return pane


@dataclass(frozen=True)
class ViewState:
    panes: tuple[Pane, ...] = (Pane(),)
    active: int = 0
    layers: frozenset[str] = DEFAULT_LAYERS
    slice: Slice | None = None
    cell: Point | None = None  # a position inside the picked cell, which stays valid when G changes

    @property
    def pane(self) -> Pane:
        return self.panes[self.active]

    def with_pane(self, index: int, pane: Pane) -> ViewState:
        return replace(self, panes=(*self.panes[:index], pane, *self.panes[index + 1 :]))


def apply_model(pane: Pane, name: str) -> Pane:
    """`pane` with the model `name`, and without the settings that this model cannot take."""
    name = make_absolute_model_name(name)
    pane = replace(pane, model=name, scan=replace(pane.scan, previous_model=None), disabled_branch=None)
    if is_custom_model(name):
        return pane
    refuse_foreign_file(name)
    info = read_model_info(name)
    settings = replace(pane.settings, grid=None, k=None) if info.has_fixed_grid else pane.settings
    return replace(pane, parts_model=name if info.parts else pane.parts_model, settings=settings)
