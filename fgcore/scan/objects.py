"""Splitting the contents of a room into objects, by merging patches in the order of a learned score."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.special import expit

from fgcore.preprocessing.sampling import sample_points
from fgcore.scan.geometry import make_basis
from fgcore.scan.layout import ScanLayout, estimate_layout
from fgcore.scan.patches import CELL_SIZE, Patches, build_patches
from fgcore.scan.perceptron import load_perceptron
from fgcore.scan.room import fit_room
from fgcore.scan.sample import compute_cell_keys, map_blocks
from fgcore.scan.segment_graph import SegmentGraph, build_segment_graph
from fgcore.shape import Shape

MAX_OBJECTS = 200
# One round for each. Confident merges come first, so that doubtful ones are judged on larger segments.
MERGE_THRESHOLDS = (0.95, 0.93, 0.9, 0.85, 0.8, 0.75, 0.7, 0.65, 0.6, 0.55, 0.5, 0.5, 0.5, 0.5)
_SAMPLE_COUNT = 400_000
_MIN_SINGLE_PROBABILITY = 0.8
_MIN_OBJECT_AREA = 0.04  # square meters
_MIN_OBJECT_POINTS = 50
_MAX_FRAGMENT_GAP = 0.15  # meters
_ENCLOSURE_MARGIN = 0.04  # meters
_FLUSH_MARGIN = 0.08  # meters
_MIN_FLUSH_CONTACTS = 20
_MIN_FRAGMENT_SCORE = 0.1
_MAX_LABEL_DISTANCE = 0.12  # meters

# Takes the graph and each patch's segment; returns the (E,) probability that an edge lies within one object.
type EdgeScorer = Callable[[SegmentGraph, np.ndarray], np.ndarray]


def split_objects(shape: Shape, up: str = "auto") -> np.ndarray:
    """(N,) int16 object of each point, numbered from the largest; -1 for outliers and small fragments.

    `shape` should have no floor or walls: see `Room.contents`. `up` is an axis direction, or
    "auto" for `shape.up` if that is set, and else an estimate.
    """
    layout = estimate_layout(shape, shape.up if up == "auto" and shape.up else up)
    if layout is None:
        return np.zeros(len(shape.points), np.int16)
    patches = build_patches(level_points(sample_points(shape, _SAMPLE_COUNT, seed=0)[0], layout))
    room = fit_room(shape, layout)
    is_single = layout.single_probability > _MIN_SINGLE_PROBABILITY or (room is not None and room.is_cabinet)
    score_edges = _score_by_distance if is_single else _score_by_network
    objects = group_patches(build_segment_graph(patches), score_edges)
    objects = _propagate_labels(shape, layout, patches, objects[patches.indices])
    return objects if shape.faces is not None else _sort_by_point_count(objects)


def _sort_by_point_count(objects: np.ndarray) -> np.ndarray:
    """Renumber the (N,) `objects` from the most points, without those that have too few to classify."""
    counts = np.bincount(objects[objects >= 0], minlength=1)
    order = np.argsort(-counts, kind="stable")
    order = order[counts[order] >= min(_MIN_OBJECT_POINTS, int(counts.max()))]
    new_indices = np.full(len(counts) + 1, -1, np.int16)  # the last entry serves -1
    new_indices[order] = np.arange(len(order))
    return new_indices[objects]


def level_points(points: np.ndarray, layout: ScanLayout) -> np.ndarray:
    """(N, 3) `points` of the file in meters, with +Z up."""
    return layout.to_meters(points) @ make_basis(layout.up).T


def _score_by_network(graph: SegmentGraph, segments: np.ndarray) -> np.ndarray:
    return expit(load_perceptron("merge")(graph.describe_edges())[:, 0])


def _score_by_distance(graph: SegmentGraph, segments: np.ndarray) -> np.ndarray:
    return ((graph.edge_gaps < _MAX_FRAGMENT_GAP) | (graph.contact_counts > 0)).astype(float)


def group_patches(graph: SegmentGraph, score_edges: EdgeScorer) -> np.ndarray:
    """(P,) int16 object of each segment of `graph`, numbered from the largest; -1 for small fragments."""
    segments = np.arange(len(graph.areas))
    scores = None
    for threshold in (*MERGE_THRESHOLDS, None, None):
        if len(graph.edges) == 0:
            break
        if scores is None:
            scores = score_edges(graph, segments)
        is_allowed = _find_fragment_edges(graph, scores) if threshold is None else scores > threshold
        if is_allowed.any():
            groups = _join_best_neighbors(graph, np.flatnonzero(is_allowed), scores)
            graph, segments, scores = graph.merge_segments(groups), groups[segments], None
    largest = np.argsort(-graph.areas, kind="stable")[:MAX_OBJECTS]
    largest = largest[graph.areas[largest] >= min(_MIN_OBJECT_AREA, graph.areas.max())]
    objects = np.full(len(graph.areas), -1, np.int16)
    objects[largest] = np.arange(len(largest))
    return objects[segments]


def _find_fragment_edges(graph: SegmentGraph, scores: np.ndarray) -> np.ndarray:
    """(E,) mask of the edges whose smaller segment is tiny, enclosed by the larger one or flush with it."""
    small, large = graph.edges.T
    is_tiny = (graph.areas[small] < _MIN_OBJECT_AREA) & (graph.edge_gaps < _MAX_FRAGMENT_GAP)
    is_enclosed = (graph.extremes[small] - graph.extremes[large]).max(axis=1) < _ENCLOSURE_MARGIN
    # Two parts of one table top meet along it.
    is_flush = np.maximum(graph.tops[small], graph.tops[large]) - graph.contact_heights < _FLUSH_MARGIN
    is_flush &= graph.contact_counts >= _MIN_FLUSH_CONTACTS
    return is_tiny | ((is_enclosed | is_flush) & (graph.contact_counts > 0) & (scores > _MIN_FRAGMENT_SCORE))


def _join_best_neighbors(graph: SegmentGraph, allowed: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """(S,) group of each segment, after each has joined the larger neighbor of its best `allowed` edge."""
    edges = graph.edges[allowed[np.argsort(-scores[allowed], kind="stable")]]
    edges = edges[np.unique(edges[:, 0], return_index=True)[1]]
    adjacency = coo_array((np.ones(len(edges), bool), tuple(edges.T)), (len(graph.areas),) * 2)
    return connected_components(adjacency, directed=False)[1].astype(np.int64)


def _propagate_labels(shape: Shape, layout: ScanLayout, patches: Patches, labels: np.ndarray) -> np.ndarray:
    """Give each point of `shape` the label of the sampled point in its cell, or else of the nearest one."""
    keys, rows = np.unique(compute_cell_keys(patches.points, CELL_SIZE), return_index=True)
    tree, labels = KDTree(patches.points), np.append(labels, np.int16(-1))

    def label_block(block: np.ndarray) -> np.ndarray:
        block = level_points(block, layout)
        block_keys = compute_cell_keys(block, CELL_SIZE)
        positions = np.searchsorted(keys, block_keys).clip(max=len(keys) - 1)
        nearest, is_missing = rows[positions], keys[positions] != block_keys
        nearest[is_missing] = tree.query(block[is_missing], distance_upper_bound=_MAX_LABEL_DISTANCE)[1]
        return labels[nearest]

    return map_blocks(label_block, shape.points)
