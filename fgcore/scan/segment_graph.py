"""The adjacency graph of a scan's segments, and the features by which a merge of two is scored.

Every statistic is a sum or a maximum, so merging segments never revisits their points.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter, uniform_filter

from fgcore.scan.patches import Patches
from fgcore.scan.sample import sum_by_group

_AXIS_COUNT = 8
_ANGLES = np.linspace(0, np.pi, _AXIS_COUNT, endpoint=False)
_AXES = np.vstack([np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES), 0 * _ANGLES]), [0, 0, 1]])
_HEIGHT_EDGES = (0.12, 0.3, 0.45, 0.6, 0.8, 1.05, 1.5)  # meters
_CONTEXT_HEIGHT_EDGES = (0.3, 0.6, 0.9)
_CONTEXT_CELL_SIZE = 0.08
_MAX_CONTEXT_CELLS = 400  # along one side
_MAX_HEIGHT = 2.5

# Columns of `SegmentGraph.sums`, which are weighted by area.
_AREA = 0
_POSITION = slice(1, 4)
_POSITION_PRODUCTS = slice(4, 13)
_NORMAL_PRODUCTS = slice(13, 22)
_HORIZONTAL_POSITION = slice(22, 24)  # x and y of the points with a vertical normal
_HORIZONTAL_AREA = 24
_DESCRIPTORS = slice(25, None)


@dataclass(frozen=True, eq=False)
class SegmentGraph:
    sums: np.ndarray  # (S, C) see the columns above
    extremes: np.ndarray  # (S, 18) maxima along each of _AXES, then along their opposites
    edges: np.ndarray  # (E, 2) pairs of nearby segments, the smaller one first
    edge_sums: np.ndarray  # (E, 5) link count; contact count, height, normal agreement and normal offset
    edge_gaps: np.ndarray  # (E,) length of the shortest link

    @property
    def areas(self) -> np.ndarray:
        """(S,) square meters."""
        return self.sums[:, _AREA]

    @property
    def tops(self) -> np.ndarray:
        """(S,) greatest heights."""
        return self.extremes[:, _AXIS_COUNT]

    @property
    def contact_counts(self) -> np.ndarray:
        """(E,) links between neighbors on a surface."""
        return self.edge_sums[:, 1]

    @property
    def contact_heights(self) -> np.ndarray:
        """(E,) mean height of those links, or 0 without any."""
        return self.edge_sums[:, 2] / self.contact_counts.clip(1)

    def merge_segments(self, groups: np.ndarray) -> SegmentGraph:
        """The graph whose segment `g` is the union of the segments where the (S,) `groups` is `g`."""
        group_count = int(groups.max()) + 1
        sums = sum_by_group(self.sums, groups, group_count)
        order = np.argsort(groups, kind="stable")
        extremes = np.maximum.reduceat(
            self.extremes[order], np.searchsorted(groups[order], range(group_count))
        )
        is_between = groups[self.edges[:, 0]] != groups[self.edges[:, 1]]
        pairs = np.sort(groups[self.edges[is_between]], axis=1)
        keys, edge_indices = np.unique(pairs[:, 0] * group_count + pairs[:, 1], return_inverse=True)
        edges = np.column_stack(np.divmod(keys, group_count))
        is_reversed = sums[edges[:, 0], _AREA] > sums[edges[:, 1], _AREA]
        edges[is_reversed] = edges[is_reversed, ::-1]
        gaps = np.full(len(keys), np.inf)
        np.minimum.at(gaps, edge_indices, self.edge_gaps[is_between])
        edge_sums = sum_by_group(self.edge_sums[is_between], edge_indices, len(keys))
        return SegmentGraph(sums, extremes, edges, edge_sums, gaps)

    def describe_edges(self) -> np.ndarray:
        """(E, F) float32 features of each edge: its two segments, their union, and how they meet."""
        small, large = self.edges.T
        means = self.sums / self.areas[:, None]
        segments = np.hstack([_describe_geometry(self.sums, self.extremes), means[:, _DESCRIPTORS]])
        moments = self.sums[:, : _DESCRIPTORS.start]
        union = _describe_geometry(
            moments[small] + moments[large], np.maximum(self.extremes[small], self.extremes[large])
        )
        blocks = [
            segments[small],
            segments[large],
            union,
            self._describe_pairs(means),
            self._describe_links(),
        ]
        return np.hstack(blocks, dtype=np.float32)

    def _describe_pairs(self, means: np.ndarray) -> np.ndarray:
        small, large = self.edges.T
        offsets = means[large, _POSITION] - means[small, _POSITION]
        offset_products = _compute_products(offsets)
        distances = np.linalg.norm(offsets[:, :2], axis=1)
        normal_products = means[:, _NORMAL_PRODUCTS]
        # From a segment's center toward its horizontal surfaces: the direction that a chair faces.
        facing = (
            means[:, _HORIZONTAL_POSITION] - means[:, _HORIZONTAL_AREA, None] * means[:, _POSITION][:, :2]
        )
        headings = offsets[:, :2] / (distances[:, None] + 0.02)
        overlaps = _compute_widths(np.minimum(self.extremes[small], self.extremes[large]))
        containment = (overlaps / (_compute_widths(self.extremes)[small] + 0.03)).clip(-1)
        return np.column_stack(
            [
                np.sqrt(distances),
                offsets[:, 2].clip(-1.5, 1.5),
                np.vecdot(normal_products[small], normal_products[large]),
                *(
                    np.abs(np.vecdot(normal_products[side], offset_products)) ** 0.25
                    for side in (small, large)
                ),
                *(np.tanh(10 * np.vecdot(facing[side], headings)) for side in (small, large)),
                np.tanh(300 * np.vecdot(facing[small], facing[large])),
                overlaps[:, :-1].min(axis=1).clip(max=1),
                containment[:, :-1].min(axis=1),
                containment[:, :-1].mean(axis=1),
                containment[:, -1],
                np.tanh(10 * (self.tops[large] - self.tops[small])),
            ]
        )

    def _describe_links(self) -> np.ndarray:
        counts = self.edge_sums[:, :2]
        totals = sum_by_group(np.repeat(counts, 2, axis=0), self.edges.ravel(), len(self.sums)) + 1
        contact_means = self.edge_sums[:, 2:] / counts[:, 1:].clip(1)
        fractions = [counts / totals[side] for side in self.edges.T]
        return np.column_stack([np.log(self.edge_gaps + 0.01), np.log1p(counts), contact_means, *fractions])


def build_segment_graph(patches: Patches) -> SegmentGraph:
    """The graph with one segment for each patch."""
    points, normals = patches.points.copy(), patches.normals
    points[:, 2] -= np.quantile(points[:, 2], 0.003)  # the floor is gone, but most things stand on it
    heights = points[:, 2].clip(0, _MAX_HEIGHT)
    is_horizontal = np.abs(normals[:, 2]) > 0.8
    histogram_bins = 2 * np.digitize(heights, _HEIGHT_EDGES) + is_horizontal
    columns = [np.ones(len(points)), points, _compute_products(points), _compute_products(normals)]
    columns += [points[:, :2] * is_horizontal[:, None], is_horizontal, np.log(patches.areas * 1000)]
    columns += [np.eye(2 * len(_HEIGHT_EDGES) + 2)[histogram_bins], _describe_context(patches, heights)]
    projections = points @ _AXES.T

    first, second = patches.links.T
    offsets = points[first] - points[second]
    agreement = np.abs(np.vecdot(normals[first], normals[second]))
    normal_offsets = 20 * np.abs(np.vecdot(offsets, normals[first]))
    contacts = np.column_stack([np.ones(len(first)), heights[first], agreement, normal_offsets])
    point_graph = SegmentGraph(
        np.column_stack(columns) * patches.areas[:, None],
        np.hstack([projections, -projections]),
        patches.links,
        np.column_stack([np.ones(len(first)), contacts * patches.is_contact[:, None]]),
        np.linalg.norm(offsets, axis=1),
    )
    return point_graph.merge_segments(patches.indices)


def _describe_context(patches: Patches, heights: np.ndarray) -> np.ndarray:
    """(N, 18) what lies above, below and around each point: area by height and slope, and the top height."""
    ground = patches.points[:, :2] - patches.points[:, :2].min(axis=0)
    rows, columns = (ground / max(_CONTEXT_CELL_SIZE, ground.max() / _MAX_CONTEXT_CELLS)).astype(int).T
    channels = 2 * np.digitize(heights, _CONTEXT_HEIGHT_EDGES) + (np.abs(patches.normals[:, 2]) > 0.8)
    areas = np.zeros((rows.max() + 1, columns.max() + 1, 2 * len(_CONTEXT_HEIGHT_EDGES) + 2))
    np.add.at(areas, (rows, columns, channels), patches.areas / _CONTEXT_CELL_SIZE**2)
    tops = np.zeros(areas.shape[:2])
    np.maximum.at(tops, (rows, columns), heights)
    features = []
    for size in (3, 9):
        coverage = uniform_filter(areas, size, mode="constant", axes=(0, 1))[rows, columns]
        features += [np.sqrt(coverage.clip(0)), maximum_filter(tops, size)[rows, columns]]
    return np.column_stack(features)


def _describe_geometry(sums: np.ndarray, extremes: np.ndarray) -> np.ndarray:
    """(S, 14) size, height, shape and flatness of each segment, whatever its heading."""
    means = sums[:, : _DESCRIPTORS.start] / sums[:, _AREA, None]
    covariances = means[:, _POSITION_PRODUCTS] - _compute_products(means[:, _POSITION])
    xx, xy, _, _, yy, _, _, _, zz = covariances.T
    anisotropy = np.hypot((xx - yy) / 2, xy)
    normal_products = means[:, _NORMAL_PRODUCTS]
    variances = [
        (xx + yy) / 2 + anisotropy,
        (xx + yy) / 2 - anisotropy,
        zz,
        np.vecdot(covariances, normal_products),
    ]
    widths = _compute_widths(extremes)[:, :-1]
    rows, narrowest = np.arange(len(widths)), widths.argmin(axis=1)
    sides = [widths[rows, narrowest], widths[rows, narrowest - _AXIS_COUNT // 2], widths.max(axis=1)]
    heights = [-extremes[:, -1], means[:, _POSITION][:, 2], extremes[:, _AXIS_COUNT]]
    return np.column_stack(
        [
            np.log(sums[:, _AREA]),
            np.log(np.abs(variances).T + 1e-4),
            np.log(np.transpose(sides) + 0.1),
            np.transpose(heights).clip(0, _MAX_HEIGHT),
            normal_products[:, -1],
            np.vecdot(normal_products, normal_products),
            np.log(means[:, _HORIZONTAL_AREA] * sums[:, _AREA] + 0.01),
        ]
    )


def _compute_products(vectors: np.ndarray) -> np.ndarray:
    """(N, 9) outer product of each of the (N, 3) `vectors` with itself."""
    return (vectors[:, :, None] * vectors[:, None, :]).reshape(-1, 9)


def _compute_widths(extremes: np.ndarray) -> np.ndarray:
    """(S, 9) extent along each of _AXES."""
    return extremes[:, : len(_AXES)] + extremes[:, len(_AXES) :]
