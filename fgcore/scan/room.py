"""Finding a scan's floor, walls and ceiling. Lengths are in meters."""

from dataclasses import dataclass

import numpy as np

from fgcore.preprocessing.pose import find_nearest_direction
from fgcore.preprocessing.sampling import sample_points
from fgcore.scan.geometry import cluster_points, estimate_normals, find_plane_inliers
from fgcore.scan.layout import MIN_POINTS, ScanLayout, estimate_layout
from fgcore.scan.sample import downsample_points, map_blocks
from fgcore.scan.surface import Surface, fit_surface
from fgcore.scan.walls import Wall, find_walls
from fgcore.shape import OrientedMask, Shape

_MIN_FLOOR_PROBABILITY = 0.1  # lone objects score far lower, and the floor must still be fitted
_MIN_CLOSED_ROOM_PROBABILITY = 0.99
_MIN_FURNITURE_HEIGHT = 0.3
_SAMPLE_COUNT = 150_000
_CELL_SIZE = 0.05
_HORIZONTAL_COSINE = np.cos(np.radians(25))
_MODE_HALF_WIDTH = 0.04
_MIN_MODE_POINTS = 25
_MIN_MODE_FRACTION = 0.04  # of the strongest mode: a floor may be mostly hidden
_MODE_SEARCH_HEIGHT = 0.28  # reflections and drift put weak modes under a floor; seats are higher than this
_MAX_FRACTION_BEHIND = 0.08
_MIN_CEILING_HEIGHT = 1.9
_MIN_CEILING_POINTS = 400


@dataclass(frozen=True, eq=False)
class Room:
    """The surfaces are in the coordinates of `layout.to_meters`, whose axes are the file's."""

    layout: ScanLayout
    floor: Surface
    walls: tuple[Wall, ...]
    ceiling: Surface | None
    is_cabinet: bool  # the surfaces enclose no furniture, so they are those of one object

    @property
    def up(self) -> str:
        """The axis direction nearest to the floor's normal: x, y, z, -x, -y or -z."""
        return find_nearest_direction(self.floor.normal)

    @property
    def tilt(self) -> float:
        """Degrees between the floor's normal and `up`."""
        return float(np.degrees(np.arccos(min(np.abs(self.floor.normal).max(), 1))))

    def contents(self, shape: Shape, keep_walls: bool = False) -> np.ndarray:
        """(N,) mask of the points off the floor and, unless `keep_walls`, off the walls and ceiling.

        `shape.subset(mask)` has this room's `up`, which `split_objects` then follows.
        """
        bits = map_blocks(lambda block: self._compute_surface_bits(block, keep_walls), shape.points)
        keep = bits == 0
        if shape.faces is not None:
            # A leg's long triangles end on the floor, so only faces that lie wholly in one surface go.
            first, second, third = shape.faces.T
            keep[:] = False
            keep[shape.faces[bits[first] & bits[second] & bits[third] == 0]] = True
        mask = keep.view(OrientedMask)
        mask.up = self.up
        return mask

    def _compute_surface_bits(self, points: np.ndarray, floor_only: bool) -> np.ndarray:
        """(N,) uint32 with one bit set for each surface that a point lies on."""
        points = self.layout.to_meters(points)
        masks = [self.floor.is_at_or_behind(points)]
        if not floor_only:
            masks += [wall.contains(points) for wall in self.walls]
            masks += [self.ceiling.is_at_or_behind(points)] if self.ceiling else []
        bits = np.zeros(len(points), np.uint32)
        for index, mask in enumerate(masks):
            bits[mask] |= 1 << index
        return bits


def find_room(shape: Shape, up: str = "auto") -> Room | None:
    """The floor of a scan with its walls and ceiling, or None if it has no floor, as a lone object has none.

    `up` is "auto" or one of the six axis directions. The unit of the coordinates does not matter.
    """
    layout = estimate_layout(shape, up)
    room = fit_room(shape, layout) if layout else None
    return None if room is None or room.is_cabinet else room


def fit_room(shape: Shape, layout: ScanLayout) -> Room | None:
    """The surfaces of a room with a known `layout`, or None if it has no floor."""
    if layout.floor_probability < _MIN_FLOOR_PROBABILITY:
        return None
    points = downsample_points(layout.to_meters(sample_points(shape, _SAMPLE_COUNT, seed=0)[0]), _CELL_SIZE)
    if len(points) < MIN_POINTS:
        return None
    normals = estimate_normals(points, 12)
    floor = _find_lowest_surface(points, normals, layout.up, _MIN_MODE_POINTS)
    if floor is None:
        return None
    is_high = floor.measure_distances(points)[0] > _MIN_CEILING_HEIGHT
    ceiling = _find_lowest_surface(points[is_high], normals[is_high], -floor.normal, _MIN_CEILING_POINTS)
    if ceiling is not None:
        is_below = ~ceiling.is_at_or_behind(points)
        points, normals = points[is_below], normals[is_below]
    walls = find_walls(points, normals, floor)
    is_on_surface = np.any(
        [floor.is_at_or_behind(points), *(wall.contains(points) for wall in walls)], axis=0
    )
    points, normals = points[~is_on_surface], normals[~is_on_surface]
    is_cabinet = len(points) < MIN_POINTS
    if ceiling is not None and len(walls) >= 4 and layout.floor_probability < _MIN_CLOSED_ROOM_PROBABILITY:
        is_cabinet |= not _is_furnished(points, normals, floor, ceiling)
    return Room(layout, floor, walls, ceiling, is_cabinet)


def _is_furnished(points: np.ndarray, normals: np.ndarray, floor: Surface, ceiling: Surface) -> bool:
    """Seats and table tops are in the lower half of a room, whereas a cabinet has shelves at all heights."""
    horizontal = points[np.abs(normals @ floor.normal) > _HORIZONTAL_COSINE]
    if len(horizontal) < MIN_POINTS:
        return False
    horizontal = horizontal[cluster_points(horizontal, 3 * _CELL_SIZE, 6) >= 0]  # without outliers
    heights = floor.measure_distances(horizontal)[0]
    is_low = heights < ceiling.measure_distances(horizontal)[0]
    low_count = np.count_nonzero(is_low & (heights > _MIN_FURNITURE_HEIGHT))
    return bool(low_count > max(MIN_POINTS, 2 * int(np.count_nonzero(~is_low))))


def _find_lowest_surface(
    points: np.ndarray, normals: np.ndarray, up: np.ndarray, min_points: int
) -> Surface | None:
    """The surface through the lowest strong mode of the heights of the points that face along `up`."""
    horizontal = points[np.abs(normals @ up) > _HORIZONTAL_COSINE]
    horizontal = horizontal[np.argsort(horizontal @ up)]
    heights = horizontal @ up
    counts = np.searchsorted(heights, heights + _MODE_HALF_WIDTH)
    counts -= np.searchsorted(heights, heights - _MODE_HALF_WIDTH)
    is_strong = counts >= max(min_points, _MIN_MODE_FRACTION * counts.max(initial=0))
    if not is_strong.any():
        return None
    mode = heights[(counts * (heights < heights[is_strong.argmax()] + _MODE_SEARCH_HEIGHT)).argmax()]
    near = horizontal[np.abs(heights - mode) < 3 * _MODE_HALF_WIDTH]
    seeds = near[find_plane_inliers(near, 0.025)]
    if len(seeds) < min_points / 2:
        return None
    surface = fit_surface(seeds, horizontal, up)
    is_behind = surface.measure_distances(points)[0] < -_MODE_SEARCH_HEIGHT
    is_level = surface.normal @ up > _HORIZONTAL_COSINE
    return surface if is_level and is_behind.mean() < _MAX_FRACTION_BEHIND else None
