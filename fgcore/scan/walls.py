"""Finding whole or partial walls, as opposed to the flat sides of furniture. Lengths are in meters."""

from dataclasses import dataclass

import numpy as np

from fgcore.scan.geometry import cluster_points, fit_plane
from fgcore.scan.sample import compute_cell_keys, downsample_points
from fgcore.scan.surface import Surface, fit_surface

_MAX_PLANES = 24
_MIN_POINTS = 40
_MIN_AREA = 0.35
_PLANE_DISTANCE = 0.06
_ALIGNED_COSINE = np.cos(np.radians(25))
_ANGLES = np.radians(np.arange(0, 180, 1.5))
_VOTER_COUNT = 2500
_SECTION_GAP = 0.35
_SPAN_MARGIN = 0.15
_BEHIND_DISTANCE = 0.22
_MAX_BEHIND_FRACTION = 0.3  # of the section's own points
_FURNITURE_HEIGHT = 2.15  # no furniture is taller
_LOW_WALL_HEIGHT = 1.5


@dataclass(frozen=True, eq=False)
class Wall:
    surface: Surface
    direction: np.ndarray  # (3,) horizontal unit vector along the wall
    spans: np.ndarray  # (S, 2) start and end of each section along `direction`

    def contains(self, points: np.ndarray) -> np.ndarray:
        """(N,) mask of the `points` on the wall."""
        offsets, reach = self.surface.offsets, self.surface.tolerances.max()
        depths = points @ self.surface.normal
        is_on_wall = (depths >= offsets.min() - reach) & (depths <= offsets.max() + reach)
        near = points[is_on_wall]
        distances, tolerances = self.surface.measure_distances(near)
        positions = (near @ self.direction)[:, None]
        is_in_span = ((positions >= self.spans[:, 0]) & (positions <= self.spans[:, 1])).any(axis=1)
        is_on_wall[is_on_wall] = is_in_span & (np.abs(distances) <= tolerances)
        return is_on_wall


def find_walls(points: np.ndarray, normals: np.ndarray, floor: Surface) -> tuple[Wall, ...]:
    """The walls among evenly spaced (N, 3) `points`, which include the floor's but not the ceiling's."""
    heights, tolerances = floor.measure_distances(points)
    slopes = np.abs(normals @ floor.normal)
    is_free = (slopes < 0.35) & (heights > tolerances)
    scan_top = float(np.quantile(heights, 0.99))
    walls = []
    for _ in range(_MAX_PLANES):
        if is_free.sum() < _MIN_POINTS:
            break
        normal, offset = _vote_for_plane(points[is_free], normals[is_free], floor)
        is_aligned = is_free & (np.abs(normals @ normal) > _ALIGNED_COSINE)
        is_member = is_aligned & (np.abs(points @ normal - offset) < _PLANE_DISTANCE)
        if is_member.sum() < _MIN_POINTS:
            break
        normal, offset = fit_plane(points[is_member], normal)  # a wall may lean
        is_member |= is_aligned & (np.abs(points @ normal - offset) < _PLANE_DISTANCE)
        is_free &= ~is_member
        if abs(normal @ floor.normal) > 0.2:
            continue
        direction = np.cross(normal, floor.normal)
        local = np.column_stack([points @ direction, heights, points @ normal - offset])
        sections = [
            rows
            for rows in _split_sections(local, np.flatnonzero(is_member))
            if _is_wall_section(local[rows], local, slopes > 0.8, scan_top)
        ]
        if sections:
            spans = [
                (local[rows, 0].min() - _SPAN_MARGIN, local[rows, 0].max() + _SPAN_MARGIN)
                for rows in sections
            ]
            seeds = points[np.concatenate(sections)]
            # The upper half sets the position, since furniture that stands against the wall would pull it in.
            is_upper = seeds @ floor.normal >= np.median(seeds @ floor.normal)
            wall = Wall(fit_surface(seeds[is_upper], points[is_aligned], normal), direction, np.array(spans))
            is_free &= ~wall.contains(points)
            walls.append(wall)
    return tuple(walls)


def _vote_for_plane(points: np.ndarray, normals: np.ndarray, floor: Surface) -> tuple[np.ndarray, float]:
    """Normal and offset of the vertical plane with the most points, by a Hough transform."""
    step = len(points) // _VOTER_COUNT + 1
    plane_normals = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]) @ floor.basis[:2]
    angles, voters = np.nonzero(np.abs(plane_normals @ normals[::step].T) > _ALIGNED_COSINE)
    offsets = (plane_normals @ points[::step].T)[angles, voters]
    bin_size = max(0.03, float(np.ptp(offsets)) / 3000)
    bins = ((offsets - offsets.min()) / bin_size).astype(np.int64)
    bin_count = int(bins.max()) + 2
    votes = np.bincount(angles * bin_count + bins, minlength=len(_ANGLES) * bin_count)
    angle, first_bin = divmod(int((votes[:-1] + votes[1:]).argmax()), bin_count)
    return plane_normals[angle], offsets.min() + (first_bin + 1) * bin_size


def _split_sections(local: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
    """The connected groups among `rows` of `local`: position along the plane, height and depth."""
    cell_size = _SECTION_GAP / 3
    flattened = local[rows] * (1, 1, 0)
    cells = np.unique(compute_cell_keys(flattened, cell_size), return_inverse=True)[1]
    clusters = cluster_points(downsample_points(flattened, cell_size), _SECTION_GAP, 6)[cells]
    return [rows[clusters == cluster] for cluster in range(clusters.max() + 1)]


def _is_wall_section(
    section: np.ndarray, local: np.ndarray, is_horizontal: np.ndarray, scan_top: float
) -> bool:
    """A wall is taller than any furniture, or else has nothing behind it and no top surface."""
    if (
        len(section) < _MIN_POINTS
        or len(np.unique(compute_cell_keys(section[:, :2], 0.15))) * 0.15**2 < _MIN_AREA
    ):
        return False
    (start, bottom), (end, top) = np.quantile(section[:, :2], [0.01, 0.99], axis=0)
    length = end - start
    if top > _FURNITURE_HEIGHT and length > 0.3 and top - bottom > 1.0:
        return True
    positions, heights, depths = local.T
    is_beside = (positions > start - _SPAN_MARGIN) & (positions < end + _SPAN_MARGIN)
    behind_count = min(np.count_nonzero(is_beside & (side * depths > _BEHIND_DISTANCE)) for side in (1, -1))
    if behind_count > _MAX_BEHIND_FRACTION * len(section):
        return False
    is_top_surface = is_beside & is_horizontal & (np.abs(depths) < 0.3) & (np.abs(heights - top) < 0.1)
    if len(np.unique((positions[is_top_surface] / 0.15).astype(int))) * 0.15 > 0.6 * length:
        return False
    return bool(length > 0.5 if top > _LOW_WALL_HEIGHT else length > 1.0 and top > 0.7 * scan_top)
