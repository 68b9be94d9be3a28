"""Converting preprocessed points to the axes, scale and channels that a user's network was trained with."""

from dataclasses import dataclass

import numpy as np

from fgcore.preprocessing.normals import estimate_normals
from fgcore.preprocessing.pipeline import PreprocessedPoints
from fgcore.preprocessing.pose import UP_ROTATIONS
from fgcore.settings import UP_DIRECTIONS, check_choice
from fgcore.shape import Shape

NORMALIZATIONS = ("sphere", "box", "none")


@dataclass(frozen=True, eq=False, kw_only=True)
class NetworkPose(PreprocessedPoints):
    network_input: np.ndarray  # (N, 3 or 6) float32: `points`, and normals, in the network's frame
    seed: int  # for the network's own random draws


@dataclass(frozen=True)
class InputFormat:
    up: str
    normalize: str
    normals: bool

    def __post_init__(self) -> None:
        check_choice("up", self.up, UP_DIRECTIONS)
        check_choice("normalize", self.normalize, NORMALIZATIONS)

    def convert_pose(self, shape: Shape, pose: PreprocessedPoints, seed: int) -> NetworkPose:
        """Attach the network's input to `pose`, which was prepared from `shape`."""
        # A cloud's rows are read again, so that `normalize="none"` passes its coordinates on exactly.
        points = shape.points[pose.rows] if shape.faces is None else pose.frame.to_source(pose.points)
        rotation = pose.frame.rotation.T @ UP_ROTATIONS[self.up]  # file to network, for row vectors
        channels = [self._normalize_points(points.astype(np.float64) @ rotation)]
        if self.normals:
            channels.append(_compute_normals(shape, pose) @ rotation)
        return NetworkPose(**vars(pose), network_input=np.hstack(channels).astype(np.float32), seed=seed)

    def _normalize_points(self, points: np.ndarray) -> np.ndarray:
        if self.normalize == "sphere":
            centered = points - points.mean(axis=0)
            return centered / np.linalg.norm(centered, axis=1).max()
        if self.normalize == "box":
            centered = points - (points.min(axis=0) + points.max(axis=0)) / 2
            return centered / np.abs(centered).max()
        return points


def _compute_normals(shape: Shape, pose: PreprocessedPoints) -> np.ndarray:
    """(N, 3) unit normals in file coordinates: of a mesh's faces, from the file, or estimated."""
    if shape.faces is not None:
        a, b, c = shape.points[shape.faces[pose.rows].T].astype(np.float64)
        normals = np.cross(b - a, c - a)
    elif shape.normals is not None and np.isfinite(shape.normals).all() and shape.normals.any():
        normals = shape.normals[pose.rows]
    else:
        normals = estimate_normals(pose.points) @ pose.frame.rotation
    return normals / np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-30)
