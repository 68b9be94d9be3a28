"""Training examples for the layout and merge networks, from labeled scans and lone objects."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import fgcore
from benchmarks.room_views import load_view
from fgcore.preprocessing.pose import make_z_rotation
from fgcore.preprocessing.sampling import sample_points
from fgcore.scan.layout import ScanLayout, describe_direction, draw_coarse_sample, propose_directions
from fgcore.scan.patches import build_patches
from fgcore.scan.room import fit_room
from fgcore.scan.segment_graph import SegmentGraph, build_segment_graph
from fgcore.shape import Shape
from tools.scan.furnishing import FLOOR, SIZES, load_unit_mesh
from tools.scan.scanning import LabeledScan

_TRUE_LAYOUT = ScanLayout(np.array([0.0, 0, 1]), np.zeros(3), 1, 1, 0)
_UP_COSINE = np.cos(np.radians(12))


@dataclass(frozen=True)
class LayoutExample:
    """One scan with its candidate directions. A target that is not known is NaN."""

    features: np.ndarray  # (D, F)
    is_up: np.ndarray  # (D,)
    log_heights: np.ndarray  # (D,) of the scan along each direction, in meters
    has_floor: float
    is_single: float


@dataclass(frozen=True)
class MergeExample:
    graph: SegmentGraph
    point_counts: np.ndarray  # (P, 1 + K) each patch's points without a label, and in each instance
    furniture_sizes: np.ndarray  # (K,) points of each instance in the whole scan; 0 unless it is furniture


@dataclass(frozen=True)
class ScanExamples:
    layouts: list[LayoutExample]
    merge: MergeExample | None = None


def make_layout_examples(
    points: np.ndarray,
    random: np.random.Generator,
    has_floor: float,
    is_single: float = 0,
    is_metric: bool = True,
) -> list[LayoutExample]:
    """The example for the Z-up `points`, or none if they are too few."""
    rotation = make_z_rotation(random.uniform(0, 360))
    if random.random() < 0.3:
        rotation = Rotation.random(rng=random).as_matrix()
    if (sample := draw_coarse_sample(Shape(points @ rotation.T))) is None:
        return []
    directions = propose_directions(sample.normals)
    features, heights = zip(*(describe_direction(sample, direction) for direction in directions), strict=True)
    log_heights = np.log(np.multiply(heights, sample.radius if is_metric else np.nan))
    is_up = directions @ rotation[:, 2] > _UP_COSINE
    return [LayoutExample(np.array(features, np.float32), is_up, log_heights, has_floor, is_single)]


def make_view_examples(path: Path, random: np.random.Generator) -> ScanExamples:
    view = load_view(path)
    shape = Shape(view.points)
    room = fit_room(shape, _TRUE_LAYOUT)
    keep = room.contents(shape) if room else np.ones(len(view.points), bool)
    has_floor = np.nan
    if room and view.floor_height is not None:
        height = np.median(view.points[~room.contents(shape, keep_walls=True), 2])
        has_floor = 1 if height < view.floor_height + 0.25 else np.nan
    layouts = make_layout_examples(view.points, random, has_floor)
    is_dominated = np.bincount(view.instances[keep] + 1).max(initial=0) > 0.8 * keep.sum()
    layouts += make_layout_examples(
        view.points[keep], random, 0 if room else np.nan, np.nan if is_dominated else 0
    )
    is_furniture = np.ones(len(view.categories), bool)
    return ScanExamples(layouts, _make_merge_example(view.points, view.instances, is_furniture, keep, random))


def make_room_examples(scan: LabeledScan, random: np.random.Generator) -> ScanExamples:
    """The whole room, and crops around an object, each with and without the floor and walls."""
    points, instances = scan.points, scan.instances
    if not (instances >= 0).any() or (room := fit_room(Shape(points), _TRUE_LAYOUT)) is None:
        return ScanExamples([])
    keep = room.contents(Shape(points))
    layouts = []
    for radius in (np.inf, random.uniform(2, 4), random.uniform(0.7, 2)):
        center = points[random.choice(np.flatnonzero(instances >= 0))]
        is_inside = np.abs(points - center)[:, :2].max(axis=1) < radius
        is_inside &= points[:, 2] < (np.inf if radius == np.inf else random.uniform(1.3, 3))
        has_floor = 1 if np.mean(instances[is_inside] == FLOOR) > 0.03 else np.nan
        layouts += make_layout_examples(points[is_inside], random, has_floor)
        is_left = is_inside & keep
        is_single = np.bincount(instances[is_left] + 2).max(initial=0) > 0.97 * is_left.sum()
        layouts += make_layout_examples(points[is_left], random, 0, float(is_single))
    # What is left of the floor and of the walls counts as two more instances.
    is_furniture = np.isin(["wall", "floor", *scan.categories], list(SIZES))
    return ScanExamples(layouts, _make_merge_example(points, instances + 2, is_furniture, keep, random))


def make_mesh_examples(path: Path, random: np.random.Generator) -> ScanExamples:
    """A lone object. Only furniture has a known size."""
    shape, class_name = fgcore.load(path), path.parent.parent.name
    if class_name in SIZES and random.random() < 0.7:
        vertices, faces = load_unit_mesh(path)
        shape, is_metric = Shape(vertices * random.uniform(*np.transpose(SIZES[class_name])), faces), True
    else:
        is_metric = False
    points = sample_points(shape, int(random.choice([1024, 4096, 20_000])), seed=0)[0]
    points += random.normal(0, random.choice([0, 0.002, 0.006]) * np.ptp(points, axis=0).max(), points.shape)
    return ScanExamples(make_layout_examples(points, random, 0, 1, is_metric))


def make_object_examples(path: Path, random: np.random.Generator) -> ScanExamples:
    """The largest labeled object of a view, alone. Its box may hold some floor or clutter."""
    view = load_view(path)
    if not (view.instances >= 0).any():
        return ScanExamples([])
    points = view.points[view.instances == np.bincount(view.instances[view.instances >= 0]).argmax()]
    return ScanExamples(make_layout_examples(points, random, 0, np.nan))


def _make_merge_example(
    points: np.ndarray,
    instances: np.ndarray,
    is_furniture: np.ndarray,
    keep: np.ndarray,
    random: np.random.Generator,
) -> MergeExample | None:
    if keep.sum() < 300 or not is_furniture.any():
        return None
    scale = np.exp(random.choice([0, random.uniform(-0.3, 0.3)], p=[0.6, 0.4]))  # the unit may be misjudged
    contents = scale * points[keep]
    patches = build_patches(contents)
    point_counts = np.zeros((patches.indices.max() + 1, len(is_furniture) + 1), np.float32)
    np.add.at(
        point_counts, (patches.indices[KDTree(patches.points).query(contents)[1]], instances[keep] + 1), 1
    )
    sizes = np.bincount(instances[instances >= 0], minlength=len(is_furniture))
    return MergeExample(build_segment_graph(patches), point_counts, sizes * is_furniture)
