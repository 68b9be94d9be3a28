"""Connected regions of a mesh or point cloud, for the fill tool."""

from dataclasses import dataclass

import numpy as np

from fgcore.errors import InputError
from fgcore.shape import Shape

MAX_POINT_COUNT = 3_000_000  # the neighbor search takes several hundred bytes for each point
NEIGHBOR_COUNT = 10
MAX_GAP_RATIO = 1.5  # an edge's length over the smaller neighborhood radius of its two points


@dataclass(frozen=True, eq=False)
class SurfaceGraph:
    """Its nodes are the shape's distinct positions, so that faces with separate vertices are connected."""

    point_nodes: np.ndarray  # (N,) the node of each point
    edges: np.ndarray  # (2, E) int32 nodes

    def find_region(self, seed_row: int, is_allowed: np.ndarray) -> np.ndarray:
        """Return the rows that are connected to `seed_row` through points where the (N,) mask is true."""
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        node_count = int(self.point_nodes.max()) + 1
        is_node_allowed = np.zeros(node_count, bool)
        is_node_allowed[self.point_nodes[is_allowed]] = True
        starts, ends = self.edges[:, is_node_allowed[self.edges].all(axis=0)]
        adjacency = coo_array((np.ones(len(starts), bool), (starts, ends)), (node_count, node_count))
        components = connected_components(adjacency, directed=False)[1][self.point_nodes]
        return np.flatnonzero(is_allowed & (components == components[seed_row]))


def build_surface_graph(shape: Shape) -> SurfaceGraph:
    """Connect a mesh along its edges, and a cloud between near neighbors."""
    if len(shape.points) > MAX_POINT_COUNT:
        raise InputError(
            f"Fill takes at most {MAX_POINT_COUNT:,} points, not {len(shape.points):,}. Crop the shape first."
        )
    positions, point_nodes = np.unique(shape.points, axis=0, return_inverse=True)
    point_nodes = point_nodes.astype(np.int32)
    if shape.faces is None:
        return SurfaceGraph(point_nodes, _connect_neighbors(positions))
    corners = point_nodes[shape.faces]
    return SurfaceGraph(point_nodes, np.stack([corners.ravel(), corners[:, (1, 2, 0)].ravel()]))


def _connect_neighbors(positions: np.ndarray) -> np.ndarray:
    """Limiting an edge by the denser of its two ends keeps an outlier from bridging a gap."""
    from scipy.spatial import KDTree

    ranks = range(1, min(NEIGHBOR_COUNT + 1, len(positions)) + 1)  # the first is the point itself
    distances, neighbors = KDTree(positions).query(positions, ranks, workers=-1)
    radii = distances[:, -1]
    rows, columns = np.nonzero(distances <= MAX_GAP_RATIO * radii[neighbors])
    return np.array([rows, neighbors[rows, columns]], np.int32)
