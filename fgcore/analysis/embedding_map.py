"""A 2D map on which shapes with similar embeddings lie together.

It is a neighbor embedding in the manner of LargeVis and UMAP: each shape is pulled towards its nearest
neighbors and pushed from shapes drawn at random. Only proximity is meaningful; the axes are not.
"""

import numpy as np

from fgcore.analysis.neighbors import find_nearest
from fgcore.metrics import normalize_rows
from fgcore.system.jit import compile_kernel

NEIGHBOR_COUNT = 12
EPOCHS = 120
NEGATIVE_SAMPLES = 4  # random shapes pushed away for each neighbor pulled
_MAX_STEP = 2.0


def map_embeddings(embeddings: np.ndarray) -> np.ndarray:
    """(N, 2) positions within [0, 1]. The same embeddings give the same map."""
    if len(embeddings) < 3:
        return np.linspace(0.3, 0.7, len(embeddings)).repeat(2).reshape(-1, 2)
    centered = normalize_rows(embeddings) - normalize_rows(embeddings).mean(axis=0)
    _, axes = np.linalg.eigh(centered.T @ centered)
    initial_positions = (
        centered @ axes[:, -2:]
    )  # the two principal components keep the classes' overall layout
    positions = 10 * initial_positions.astype(np.float64) / max(np.abs(initial_positions).max(), 1e-9)
    count = min(NEIGHBOR_COUNT, max(len(embeddings) // 8, 2))
    neighbors, _ = find_nearest(embeddings, embeddings, count, np.arange(len(embeddings)))
    _optimize_layout(positions, neighbors)
    low, high = positions.min(axis=0), positions.max(axis=0)
    return (positions - low) / np.maximum(high - low, 1e-9)


@compile_kernel(fastmath=True)
def _optimize_layout(positions: np.ndarray, neighbors: np.ndarray) -> None:
    state = 1
    for epoch in range(EPOCHS):
        learning_rate = 0.5 * (1 - epoch / EPOCHS)
        for shape in range(len(positions)):
            for neighbor in neighbors[shape]:
                dx = positions[neighbor, 0] - positions[shape, 0]
                dy = positions[neighbor, 1] - positions[shape, 1]
                attraction = learning_rate / (1 + dx * dx + dy * dy)
                positions[shape, 0] += attraction * dx
                positions[shape, 1] += attraction * dy
                positions[neighbor, 0] -= attraction * dx
                positions[neighbor, 1] -= attraction * dy
                for _ in range(NEGATIVE_SAMPLES):
                    state = state * 48271 % 2147483647  # Lehmer's generator: fast and portable
                    other = state % len(positions)
                    dx = positions[shape, 0] - positions[other, 0]
                    dy = positions[shape, 1] - positions[other, 1]
                    squared_distance = dx * dx + dy * dy
                    repulsion = learning_rate / ((0.001 + squared_distance) * (1 + squared_distance))
                    positions[shape, 0] += min(
                        max(repulsion * dx, -_MAX_STEP * learning_rate), _MAX_STEP * learning_rate
                    )
                    positions[shape, 1] += min(
                        max(repulsion * dy, -_MAX_STEP * learning_rate), _MAX_STEP * learning_rate
                    )
