"""A scan's up direction, its unit, and whether it is a room, from how its surfaces are spread in height.

Geometry proposes the directions. A small network scores each from scale-free histograms.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from scipy.special import expit

from fgcore.preprocessing.pose import UP_ROTATIONS, find_nearest_direction
from fgcore.preprocessing.sampling import sample_points
from fgcore.scan.geometry import estimate_normals, make_basis
from fgcore.scan.perceptron import load_perceptron
from fgcore.scan.sample import compute_cell_keys, downsample_points
from fgcore.settings import UP_AXES, check_choice
from fgcore.shape import Shape

MIN_POINTS = 50
# Units per meter of m, cm, mm, ft and in, each with the factor within which an estimate is taken for it.
_STANDARD_UNITS = {1.0: 1.7, 100.0: 1.7, 1000.0: 1.7, 1 / 0.3048: 1.35, 1 / 0.0254: 1.35}
_SAMPLE_COUNT = 30_000
_CELL_COUNT = 5000
_OUTLIER_DISTANCE = 3.0  # times the median distance to the sixth neighbor
_DUST_DISTANCE = 1.4  # times the typical distance to a point's neighbors
_MIN_DUST_FRACTION = 0.15
_MODE_COUNT = 4
_MODE_COSINE = np.cos(np.radians(10))
_MAX_TILT_COSINE = np.cos(np.radians(50))
# Added to a direction's logit. Most scans are Z-up; glTF is Y-up, and a depth camera's frame is Y-down.
_DIRECTION_PRIORS = {"z": 4.0, "y": 1.5, "-y": 1.5}
_DECLARED_PRIOR = 5.0
_LEVEL_PRIOR = 1.0  # for a direction within 10 degrees of an axis
_HEIGHT_BINS = 24
_COARSE_HEIGHTS = (0.06, 0.2, 0.4, 0.65, 0.92)
_INSETS = (0.04, 0.12, 0.3)
_ANGLES = np.linspace(0, np.pi, 12, endpoint=False)


@dataclass(frozen=True, eq=False)
class ScanLayout:
    up: np.ndarray  # (3,) unit vector in the file's coordinates
    origin: np.ndarray  # (3,) a point in the middle of the scan, in the file's coordinates
    units_per_meter: float
    floor_probability: float  # that the scan includes a floor
    single_probability: float  # that it is one object alone

    def to_meters(self, points: np.ndarray) -> np.ndarray:
        """(N, 3) float64 `points` in meters from `origin`, along the file's axes."""
        return (points - self.origin) / self.units_per_meter


@dataclass(frozen=True, eq=False)
class CoarseSample:
    """A few thousand evenly spaced points without outliers, as `(point - origin) / radius`."""

    points: np.ndarray
    normals: np.ndarray
    cell_size: float
    origin: np.ndarray
    radius: float


def estimate_layout(shape: Shape, up: str = "auto") -> ScanLayout | None:
    """The layout of `shape`, within 50 degrees of `up` if that is given. None if it has too few points."""
    check_choice("up", up, UP_AXES)
    if (sample := draw_coarse_sample(shape)) is None:
        return None
    directions = propose_directions(sample.normals)
    if up != "auto":
        directions = directions[directions @ UP_ROTATIONS[up][2] > _MAX_TILT_COSINE]
    features, heights = zip(*(describe_direction(sample, direction) for direction in directions), strict=True)
    outputs = load_perceptron("layout")(np.array(features))
    best = int(np.argmax(outputs[:, 0] + [_get_prior(direction, shape.up) for direction in directions]))
    _, log_height, floor_logit, single_logit = map(float, outputs[best])
    units_per_meter = _snap_unit(heights[best] * sample.radius / np.exp(log_height))
    return ScanLayout(
        directions[best], sample.origin, units_per_meter, expit(floor_logit), expit(single_logit)
    )


def _get_prior(direction: np.ndarray, declared_up: str | None) -> float:
    name = find_nearest_direction(direction)
    prior = _DECLARED_PRIOR if name == declared_up else _DIRECTION_PRIORS.get(name, 0.0)
    return prior + _LEVEL_PRIOR * (np.abs(direction).max() > _MODE_COSINE)


def _snap_unit(units_per_meter: float) -> float:
    for standard, tolerance in _STANDARD_UNITS.items():
        if 1 / tolerance < units_per_meter / standard < tolerance:
            return standard
    return float(units_per_meter)


def draw_coarse_sample(shape: Shape) -> CoarseSample | None:
    """None if `shape` has fewer than MIN_POINTS distinct points."""
    points = sample_points(shape, _SAMPLE_COUNT, seed=0)[0]
    if len(points) < MIN_POINTS:
        return None
    origin = np.median(points, axis=0)
    radius = float(np.quantile(np.linalg.norm(points - origin, axis=1), 0.9))
    if radius == 0:
        return None
    points, cell_size = (points - origin) / radius, 0.03
    for _ in range(2):  # on surfaces, the cell count falls with the square of the cell size
        cell_count = len(np.unique(compute_cell_keys(points, cell_size)))
        cell_size = max(cell_size * np.sqrt(cell_count / _CELL_COUNT), 0.015)
    cells = downsample_points(points, cell_size)
    if len(cells) >= MIN_POINTS and _is_dusty(cells):
        distances = KDTree(points).query(points, [7])[0][:, 0]
        cells = downsample_points(points[distances <= _DUST_DISTANCE * np.median(distances)], cell_size)
    if len(points := cells) < MIN_POINTS:
        return None
    distances = KDTree(points).query(points, [7])[0][:, 0]
    spacing = float(np.median(distances))
    points = points[distances <= _OUTLIER_DISTANCE * spacing]
    return CoarseSample(points, estimate_normals(points, 12), max(cell_size, spacing / 1.5), origin, radius)


def _is_dusty(cells: np.ndarray) -> bool:
    """Whether many `cells` lie on no surface. Downsampling makes such outliers as dense as the surfaces."""
    distances, neighbors = KDTree(cells).query(cells, 10)
    offsets = cells[neighbors] - cells[neighbors].mean(axis=1, keepdims=True)
    variances = np.linalg.eigvalsh(offsets.mT @ offsets)
    is_sparse = distances[:, -1] > _DUST_DISTANCE * np.quantile(distances[:, -1], 0.25)
    return bool(np.mean(is_sparse & (variances[:, 0] > 0.05 * variances[:, 2])) > _MIN_DUST_FRACTION)


def propose_directions(normals: np.ndarray) -> np.ndarray:
    """(D, 3) candidates for up, in both signs: the modes of the `normals`, and the axes near no mode."""
    modes: list[np.ndarray] = []
    remaining = normals[:: len(normals) // 2000 + 1]
    while len(modes) < _MODE_COUNT and len(remaining) > 20:
        seeds = remaining[:: len(remaining) // 150 + 1]
        mode = seeds[(np.abs(seeds @ remaining.T) > _MODE_COSINE).sum(axis=1).argmax()]
        for _ in range(3):
            members = normals[np.abs(normals @ mode) > _MODE_COSINE]
            mode = np.linalg.eigh(members.T @ members)[1][:, -1]
        modes.append(mode)
        remaining = remaining[np.abs(remaining @ mode) < np.cos(np.radians(25))]
    if len(modes) > 1 and (length := np.linalg.norm(cross := np.cross(modes[0], modes[1]))) > 0.3:
        modes.append(cross / length)  # two walls give the vertical where little is horizontal
    axes: list[np.ndarray] = []
    for axis in (*modes, *np.eye(3)):
        if all(abs(axis @ other) < _MODE_COSINE for other in axes):
            axes.append(axis)
    return np.vstack([axes, np.negative(axes)])


def describe_direction(sample: CoarseSample, direction: np.ndarray) -> tuple[np.ndarray, float]:
    """Scale-free features of `sample` with `direction` as up, and its height in the sample's units."""
    local = sample.points @ make_basis(direction).T
    ground = local[:, :2] - local[:, :2].mean(axis=0)
    bottom, top = np.quantile(local[:, 2], [0.003, 0.997])
    height = max(float(top - bottom), 0.01)
    levels = ((local[:, 2] - bottom) / height).clip(0, 0.999)
    slopes = np.digitize(np.abs(sample.normals @ direction), (0.3, 0.9))  # vertical, slanted, horizontal
    coarse_levels = np.digitize(levels, _COARSE_HEIGHTS)

    column_size = 2 * sample.cell_size
    columns = np.unique(compute_cell_keys(ground, column_size), return_inverse=True)[1]
    lowest, highest = np.ones(columns.max() + 1), np.zeros(columns.max() + 1)
    np.minimum.at(lowest, columns, levels)
    np.maximum.at(highest, columns, levels)

    projections = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]) @ ground.T
    starts, ends = np.quantile(projections[:, ::4], [0.005, 0.995], axis=1, keepdims=True)
    widths = (ends - starts).clip(0.01)
    insets = np.minimum(projections - starts, ends - projections).min(axis=0) / widths.min()

    histograms = [
        _compute_histogram(slopes * _HEIGHT_BINS + levels * _HEIGHT_BINS, 3 * _HEIGHT_BINS),
        _compute_histogram(highest * _HEIGHT_BINS, _HEIGHT_BINS),
        _compute_histogram(
            np.digitize(lowest, _COARSE_HEIGHTS) * 6 + np.digitize(highest, _COARSE_HEIGHTS), 36
        ),
        _compute_histogram((np.digitize(insets, _INSETS) * 6 + coarse_levels) * 2 + (slopes == 2), 48),
    ]
    area = len(lowest) * column_size**2
    ratios = np.array([widths.min(), widths.max(), np.sqrt(area), sample.cell_size]) / height
    return np.concatenate([*histograms, np.log(ratios), [area / (widths.min() * widths.max())]]), height


def _compute_histogram(bins: np.ndarray, bin_count: int) -> np.ndarray:
    """Square roots of the fractions, so that a small surface still registers."""
    return np.sqrt(np.bincount(bins.astype(np.int64), minlength=bin_count) / len(bins))
