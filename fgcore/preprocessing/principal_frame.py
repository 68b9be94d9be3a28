"""A shape's natural axes: the three orthogonal directions along which its points' histograms are most peaked.

Flat faces give peaks, so for made objects one of these axes is nearly always vertical.
"""

import numpy as np

from fgcore.system.jit import compile_kernel

_POINT_COUNT = 1024
_BIN_COUNT = 64
_DIRECTION_COUNT = 1200
_SEED_COUNT = 6  # the most peaked direction alone may be a slanted face, such as a backrest
_MIN_SEED_COSINE = np.cos(np.radians(7))
_REFINEMENT_DEGREES = (2.0, 2.0, 1.0, 1.0, 0.5)


def _make_hemisphere_directions() -> np.ndarray:
    """A Fibonacci lattice."""
    indices = np.arange(_DIRECTION_COUNT)
    heights, azimuths = (indices + 0.5) / _DIRECTION_COUNT, indices * np.pi * (3 - np.sqrt(5))
    radii = np.sqrt(1 - heights**2)
    return np.column_stack([radii * np.cos(azimuths), radii * np.sin(azimuths), heights])


def _make_axis_rotations(degrees: np.ndarray) -> np.ndarray:
    """(3, len(degrees), 3, 3) rotations about each axis."""
    cosines, sines, zeros = np.cos(np.radians(degrees)), np.sin(np.radians(degrees)), np.zeros(len(degrees))
    about_x = np.array([[zeros + 1, zeros, zeros], [zeros, cosines, -sines], [zeros, sines, cosines]])
    return np.array([np.roll(about_x, axis, (0, 1)).transpose(2, 0, 1) for axis in range(3)])


_DIRECTIONS = _make_hemisphere_directions()
_ROLLS = _make_axis_rotations(np.arange(0, 90, 3))[0]
_PERTURBATIONS = [
    np.concatenate([np.eye(3)[None], *_make_axis_rotations(np.array([-degrees, degrees]))])
    for degrees in _REFINEMENT_DEGREES
]
_STORED_FRAMES = _make_axis_rotations(np.arange(0, 90, 2)).reshape(-1, 3, 3)
# For each axis: the axis itself, then four directions that are tilted away from it.
_AXIS_NEIGHBORHOODS = [
    np.concatenate(
        [np.eye(3)[[axis]], *np.delete(_make_axis_rotations(np.array([-7, 7]))[:, :, axis], axis, 0)]
    )
    for axis in range(3)
]


def estimate_principal_frame(points: np.ndarray) -> tuple[np.ndarray, float]:
    """(3, 3) orthonormal axes, one per row, of the (N, 3) `points`, and the frame's gain.

    The gain is the log ratio of its peakedness to that of the best frame that includes a stored axis.
    """
    columns = _normalize_columns(points)

    def score_frames(frames: np.ndarray) -> np.ndarray:
        return _compute_peakedness(columns, frames.reshape(-1, 3)).reshape(-1, 3).sum(axis=1)

    def select_best(frames: np.ndarray) -> np.ndarray:
        return frames[score_frames(frames).argmax()]

    peakedness, frames = _compute_peakedness(columns, _DIRECTIONS), [select_best(_STORED_FRAMES)]
    for _ in range(_SEED_COUNT):
        seed = _DIRECTIONS[peakedness.argmax()]
        peakedness[np.abs(_DIRECTIONS @ seed) > _MIN_SEED_COSINE] = 0
        frame = select_best(_ROLLS @ np.linalg.svd(seed[None])[2])
        for perturbations in _PERTURBATIONS:
            frame = select_best(perturbations @ frame)
        frames.append(frame)
    scores = score_frames(np.array(frames))
    return frames[scores.argmax()], float(np.log(scores.max() / scores[0]))


def is_axis_peaked(points: np.ndarray, axis: int) -> bool:
    """Whether the (N, 3) `points` are more peaked along `axis` than along the directions around it."""
    return not _compute_peakedness(_normalize_columns(points), _AXIS_NEIGHBORHOODS[axis]).argmax()


@compile_kernel(fastmath=True)
def _normalize_columns(points: np.ndarray) -> np.ndarray:
    """(3, N) float32 coordinates of at most `_POINT_COUNT` of the `points`, scaled into the unit ball."""
    stride = -(-len(points) // _POINT_COUNT)
    columns = np.empty((3, -(-len(points) // stride)), np.float32)
    count, max_square = columns.shape[1], 0.0
    center = np.zeros(3)
    for row in range(count):
        for axis in range(3):
            center[axis] += points[row * stride, axis] / count
    for row in range(count):
        square = 0.0
        for axis in range(3):
            square += (points[row * stride, axis] - center[axis]) ** 2
        max_square = max(max_square, square)
    scale = 1 / np.sqrt(max_square) if max_square else 0.0
    for row in range(count):
        for axis in range(3):
            columns[axis, row] = (points[row * stride, axis] - center[axis]) * scale
    return columns


@compile_kernel(fastmath=True)
def _compute_peakedness(columns: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """For each direction, the sum of squared bin counts of the (3, N) `columns` in the unit ball."""
    scores = np.empty(len(directions))
    # Half-width bins are summed in overlapping pairs, so that a peak on a bin boundary is not split.
    counts, bins = np.empty(2 * _BIN_COUNT + 2, np.int32), np.empty(columns.shape[1], np.int32)
    for index in range(len(directions)):
        x = np.float32(directions[index, 0] * _BIN_COUNT)
        y = np.float32(directions[index, 1] * _BIN_COUNT)
        z = np.float32(directions[index, 2] * _BIN_COUNT)
        for row in range(len(bins)):
            bins[row] = (
                x * columns[0, row] + y * columns[1, row] + z * columns[2, row] + np.float32(_BIN_COUNT + 1)
            )
        counts[:] = 0
        for row in range(len(bins)):
            counts[np.uintp(bins[row])] += 1
        total = 0
        for position in range(len(counts) - 1):
            total += (counts[position] + counts[position + 1]) ** 2
        scores[index] = total
    return scores
