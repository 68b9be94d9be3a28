"""Primitive solids for the furniture. Each is a loft through a sequence of outlines."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import make_interp_spline
from scipy.spatial.transform import Rotation

OUTLINE_SPACING = 0.0913  # not a round number, so that no gap is an exact multiple, whose rounding would vary


@dataclass(frozen=True, eq=False)
class Solid:
    points: np.ndarray  # (N, 3)
    faces: np.ndarray  # (F, 3), counterclockwise from outside
    labels: np.ndarray  # (N,) part of each point

    def translate(self, x: float = 0, y: float = 0, z: float = 0) -> Solid:
        return replace(self, points=self.points + np.array([x, y, z]))

    def rotate(self, axis: str, degrees: float) -> Solid:
        return replace(self, points=Rotation.from_euler(axis, degrees, degrees=True).apply(self.points))

    def add_mirror_image(self, axis: str = "x") -> Solid:
        """Return this solid merged with its reflection along `axis`."""
        mirrored = self.points * np.where(np.array(list("xyz")) == axis, -1, 1)
        return merge_solids([self, replace(self, points=mirrored, faces=self.faces[:, ::-1])])

    def repeat_about_z(self, count: int) -> Solid:
        return merge_solids(self.rotate("z", 360 * step / count) for step in range(count))

    def bend(self, sag: float) -> Solid:
        """Bend about Z, so that both ends in X move by `sag` towards -Y."""
        points = self.points.copy()
        points[:, 1] -= sag * (points[:, 0] / np.abs(points[:, 0]).max()) ** 2
        return replace(self, points=points)


def merge_solids(solids: Iterable[Solid], part: int | None = None) -> Solid:
    solids = list(solids)
    offsets = np.cumsum([0] + [len(solid.points) for solid in solids])
    labels = np.concatenate([solid.labels for solid in solids])
    return Solid(
        np.concatenate([solid.points for solid in solids]),
        np.concatenate([solid.faces + start for solid, start in zip(solids, offsets, strict=False)]),
        labels if part is None else np.full_like(labels, part),
    )


def _subdivide_outlines(outlines: Sequence[np.ndarray]) -> np.ndarray:
    """Return all outlines but the last, with interpolated ones in gaps wider than OUTLINE_SPACING.

    Parts are labeled and scored at vertices, and a leg would otherwise have vertices only at its ends.
    """
    subdivided = []
    for first, second in pairwise(outlines):
        gap = np.linalg.norm(second - first, axis=1).mean()
        subdivided.append(np.linspace(first, second, int(gap / OUTLINE_SPACING) + 1, endpoint=False))
    return np.concatenate(subdivided)


def make_loft(outlines: ArrayLike) -> Solid:
    """A closed surface through (R, S, 3) outlines, each counterclockwise when seen from the next."""
    outlines = np.asarray(outlines)
    ends = np.broadcast_to(outlines[[0, -1]].mean(axis=1, keepdims=True), (2, *outlines.shape[1:]))
    outlines = _subdivide_outlines([ends[0], *outlines, ends[1]])[1:]
    index = np.arange(outlines.shape[0] * outlines.shape[1]).reshape(outlines.shape[:2])
    next_index = np.roll(index, -1, axis=1)
    bottom, top = np.full_like(index[0], index.size), np.full_like(index[0], index.size + 1)
    corners = [
        (index[:-1], next_index[:-1], next_index[1:]),
        (index[:-1], next_index[1:], index[1:]),
        (bottom, next_index[0], index[0]),
        (top, index[-1], next_index[-1]),
    ]
    faces = np.concatenate([np.stack(triangle, axis=-1).reshape(-1, 3) for triangle in corners])
    points = np.vstack([*outlines, ends[:, 0]])
    return Solid(points, faces, np.zeros(len(points), np.uint8))


def make_outline(width: float, depth: float, radius: float, z: float = 0, steps: int = 3) -> np.ndarray:
    """A rectangle with round corners of `steps` points each."""
    radius = min(radius, 0.49 * min(width, depth))
    angles = (np.arange(4)[:, None] + np.linspace(0, 1, steps)) * np.pi / 2
    centers = np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]]) * (np.array([width, depth]) / 2 - radius)
    planar = (centers[:, None] + radius * np.stack([np.cos(angles), np.sin(angles)], axis=-1)).reshape(-1, 2)
    return np.column_stack([planar, np.full(len(planar), z)])


def make_box(width: float, depth: float, height: float, edge: float = 0.004, corner: float = 0) -> Solid:
    """A box standing on the origin, with edge radius `edge` and vertical corner radius `corner`."""
    edge = min(edge, 0.45 * min(width, depth, height))
    corner = max(corner, 1.3 * edge)
    angles = np.linspace(0, np.pi / 2, 2 if edge < 0.01 else 4)
    lower = [(edge * (1 - np.sin(angle)), edge * (1 - np.cos(angle))) for angle in angles]
    levels = lower + [(inset, height - z) for inset, z in reversed(lower)]
    steps = 2 if corner < 0.012 else 4 if corner < 0.09 else 8
    return make_loft(
        [make_outline(width - 2 * inset, depth - 2 * inset, corner - inset, z, steps) for inset, z in levels]
    )


def make_revolved_solid(profile: Sequence[tuple[float, float]], sides: int = 12) -> Solid:
    """A surface of revolution from (radius, height) pairs."""
    angles = np.linspace(0, 2 * np.pi, sides, endpoint=False)
    return make_loft(
        [np.column_stack([r * np.cos(angles), r * np.sin(angles), np.full(sides, z)]) for r, z in profile]
    )


def make_disc(radius: float, height: float, sides: int = 40) -> Solid:
    edge = height / 3
    return make_revolved_solid(
        [(radius - edge, 0), (radius, edge), (radius, height - edge), (radius - edge, height)], sides
    )


def make_rod(path: ArrayLike, radii: ArrayLike, sides: int = 10, flatten: float = 1, steps: int = 0) -> Solid:
    """A smooth bar through the points of `path`. Four sides make it square; `flatten` thins it."""
    path, radii = np.asarray(path, float), np.atleast_1d(radii)
    parameters = np.linspace(0, 1, steps or (max(2, len(radii)) if len(path) == 2 else 4 * len(path) - 3))
    curve = make_interp_spline(np.linspace(0, 1, len(path)), path, k=min(2, len(path) - 1))
    tangents = curve.derivative()(parameters)
    tangents /= np.linalg.norm(tangents, axis=1, keepdims=True)
    # Start from the first axis that the bar never runs along, so that square bars are axis-aligned.
    extent = np.abs(tangents).max(axis=0)
    lateral = np.eye(3)[np.argmax(extent <= max(0.7, extent.min()))]
    angles = (np.arange(sides)[:, None] + 0.5) * 2 * np.pi / sides
    outlines = []
    sizes = np.interp(parameters, np.linspace(0, 1, len(radii)), radii)
    for center, tangent, size in zip(curve(parameters), tangents, sizes, strict=True):
        lateral = lateral - tangent * (lateral @ tangent)
        lateral /= np.linalg.norm(lateral)
        outlines.append(
            center + size * (np.cos(angles) * lateral + flatten * np.sin(angles) * np.cross(tangent, lateral))
        )
    return make_loft(outlines)


def make_bent_board(width: float, height: float, thickness: float, sag: float) -> Solid:
    """An upright board with round ends, curved to fit a back."""
    x_fractions = np.sin(np.linspace(-1, 1, 15) * np.pi / 2)
    heights = height * (1 - 0.45 * np.abs(x_fractions) ** 12)
    board = make_loft(
        [
            make_outline(h, thickness, thickness / 2, x * width / 2)
            for x, h in zip(x_fractions, heights, strict=True)
        ]
    )
    return board.rotate("y", 90).bend(sag)


def make_four_legs(x: float, y: float, height: float, radius: float, style: str = "square") -> Solid:
    """Legs whose tops are at (±x, ±y, height)."""
    if style == "turned":
        profile = [(0.5, 0), (0.7, 0.04), (0.5, 0.08), (0.8, 0.4), (1.1, 0.62), (0.9, 0.7), (0.55, 0.73)]
        profile += [(1, 0.76), (0.6, 0.79), (1.05, 0.82), (1.05, 1)]
        leg = make_revolved_solid([(r * radius, z * height) for r, z in profile]).translate(x, y)
    elif style == "splayed":
        leg = make_rod(
            [(x + 0.12 * height, y + 0.1 * height, 0), (x, y, height)], [0.55 * radius, radius], 12
        )
    else:
        foot = 1.3 if style == "tapered" else 2
        leg = make_loft(
            [make_outline(s * radius, s * radius, radius / 6, z, 2) for s, z in [(foot, 0), (2, height)]]
        )
        leg = leg.translate(x, y)
    return leg.add_mirror_image("x").add_mirror_image("y")
