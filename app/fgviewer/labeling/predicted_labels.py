"""A prediction as labels of a shape's own points."""

from collections.abc import Callable

import numpy as np

from fgcore.shape import Shape
from fgviewer.labeling.part_labels import UNLABELED

MAX_VOTING_FACES = 300_000  # the faces of a larger mesh are small enough to label each vertex directly


def transfer_prediction(shape: Shape, predict: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Return (N,) labels for `shape.points`. `predict` labels (n, 3) positions in the file's coordinates.

    A mesh's vertices often lie where parts meet: a leg's upper vertices are inside the seat. Each vertex
    therefore takes the label that covers the most area of its faces.
    """
    labels = predict(shape.points)
    if shape.faces is None or len(shape.faces) > MAX_VOTING_FACES:
        return labels
    corners = shape.points[shape.faces].astype(np.float64)
    areas = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1)
    face_labels, max_votes = predict(corners.mean(axis=1)), np.zeros(len(labels))
    for label in np.unique(face_labels[face_labels != UNLABELED]):
        votes = np.bincount(shape.faces.ravel(), (areas * (face_labels == label)).repeat(3), len(labels))
        labels[votes > max_votes] = label
        max_votes = np.maximum(max_votes, votes)
    return labels
