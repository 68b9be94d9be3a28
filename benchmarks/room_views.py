"""SUN RGB-D's views of rooms with their labeled furniture, and the recall of a split into objects."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from fgcore.preprocessing.pose import make_z_rotation

CLASSES = (
    "bed",
    "table",
    "sofa",
    "chair",
    "toilet",
    "desk",
    "dresser",
    "night_stand",
    "bookshelf",
    "bathtub",
)
MIN_OBJECT_POINTS = 128
_FLOOR_MARGIN = 0.04  # meters at the bottom of a box that do not count as its object


class View(NamedTuple):
    points: np.ndarray  # (N, 3) meters, Z-up
    instances: np.ndarray  # (N,) index of each point's box, or -1
    categories: np.ndarray  # class name of each box
    floor_height: float | None  # the lowest bottom of a box


def list_views(directory: Path, split: str) -> list[Path]:
    return sorted((directory / f"sunrgbd_pc_bbox_votes_50k_v1_{split}").glob("*_pc.npz"))


def load_view(path: Path) -> View:
    """Where boxes overlap, a point belongs to the smallest."""
    points = np.load(path)["pc"][:, :3].astype(np.float64)
    boxes = np.load(path.with_name(path.name.replace("_pc.npz", "_bbox.npy"))).reshape(-1, 8)
    instances = np.full(len(points), -1)
    for index in np.argsort(-boxes[:, 3:6].prod(axis=1)):
        center, half_sizes, heading = boxes[index, :3], boxes[index, 3:6], boxes[index, 6]
        local = (points - center) @ make_z_rotation(np.degrees(heading)).T
        is_inside = (np.abs(local) <= half_sizes).all(axis=1) & (local[:, 2] > _FLOOR_MARGIN - half_sizes[2])
        instances[is_inside] = index
    floor_height = float((boxes[:, 2] - boxes[:, 5]).min()) if len(boxes) else None
    return View(points, instances, np.take(CLASSES, boxes[:, 7].astype(int)), floor_height)


def measure_best_ious(instances: np.ndarray, objects: np.ndarray) -> dict[int, float]:
    """The best point IoU of each large enough instance with any object. Both arrays are (N,) indices."""
    object_sizes = np.bincount(objects[objects >= 0], minlength=1)
    ious = {}
    for instance in np.flatnonzero(np.bincount(instances[instances >= 0]) >= MIN_OBJECT_POINTS):
        members = objects[instances == instance]
        shared = np.bincount(members[members >= 0], minlength=len(object_sizes))
        ious[int(instance)] = float((shared / (len(members) + object_sizes - shared)).max())
    return ious
