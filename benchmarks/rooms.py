"""Furniture recovered from SUN RGB-D's views: python -m benchmarks.rooms DIRECTORY [--split val] [--step 1]

DIRECTORY holds `sunrgbd_pc_bbox_votes_50k_v1_{train,val}`, as VoteNet's data preparation writes them.
"""

import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import typer
from scipy.spatial.transform import Rotation

from benchmarks.room_views import list_views, load_view, measure_best_ious
from fgcore import Shape
from fgcore.preprocessing.pose import UP_ROTATIONS
from fgcore.scan import Room, find_room, split_objects

MIN_IOU = 0.5
MAX_NORMAL_DEGREES = 10
MAX_FLOOR_ERROR = 0.2  # meters from the lowest bottom of a labeled box


def split_scan(shape: Shape) -> tuple[Room | None, np.ndarray]:
    """The documented calls with their defaults: the room, and the (N,) object of each point."""
    room = find_room(shape)
    keep = room.contents(shape) if room else np.ones(len(shape.points), bool)
    objects = np.full(len(keep), -1)
    objects[keep] = split_objects(shape.subset(keep))
    return room, objects


def measure_views(
    directory: Path, split: str = "val", step: int = 1, up: str = "z", tilt: float = 0, scale: float = 1
) -> None:
    """Each view is tilted by `tilt` degrees, turned so that `up` is up and multiplied by `scale`."""
    rotation = UP_ROTATIONS[up].T @ Rotation.from_euler("x", tilt, degrees=True).as_matrix()
    paths = list_views(directory, split)[::step]
    is_recovered, is_floor_correct, start_time = defaultdict(list), [], time.process_time()
    for path in paths:
        view = load_view(path)
        shape = Shape(scale * view.points @ rotation.T)
        room, objects = split_scan(shape)
        for instance, iou in measure_best_ious(view.instances, objects).items():
            is_recovered[view.categories[instance]].append(iou >= MIN_IOU)
        if view.floor_height is not None:
            is_floor_correct.append(
                room is not None
                and room.floor.normal @ rotation[:, 2] > np.cos(np.radians(MAX_NORMAL_DEGREES))
                and abs(np.median(view.points[~room.contents(shape, keep_walls=True), 2]) - view.floor_height)
                < MAX_FLOOR_ERROR
            )
    rows = {
        **dict(sorted(is_recovered.items())),
        "all": [flag for flags in is_recovered.values() for flag in flags],
    }
    print("| class | objects | recovered |\n|---|---|---|")
    for name, flags in rows.items():
        print(f"| {name} | {len(flags)} | {np.mean(flags):.1%} |")
    print(f"\nfloor correct in {sum(is_floor_correct)} of {len(is_floor_correct)} views with a labeled box")
    print(f"{(time.process_time() - start_time) / len(paths):.2f} CPU seconds for each of {len(paths)} views")


if __name__ == "__main__":
    typer.run(measure_views)
