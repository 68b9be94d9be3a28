"""A generated scan of a room, furnished with bundled samples: python -m tools.room POINTS OUT.ply"""

from pathlib import Path

import numpy as np
import typer

from fgcore import Shape, load
from fgcore.datasets import bundled_samples
from fgcore.export import write_labelled
from fgcore.preprocessing.sampling import sample_points

SURVEY_ORIGIN = (500_000, 5_000_000, 40)
WIDTH, DEPTH, HEIGHT = 4.2, 3.6, 2.2
FURNITURE = {  # longest side in meters, position, fraction of the points
    "chair/test/ladder-back-chair": (0.95, (0.8, 1.0), 0.07),
    "table/test/farmhouse-table": (1.5, (2.8, 0.9), 0.15),
    "sofa/test/three-seat-sofa": (2.0, (1.7, 2.8), 0.28),
}
OUTLIER_COUNT = 40


def write_room(point_count: int, path: Path) -> None:
    """With doubles, normals, colors and two more fields: about the most that a scanner stores."""
    random, parts = np.random.default_rng(0), []
    for name, (size, position, fraction) in FURNITURE.items():
        points = sample_points(load(bundled_samples() / f"{name}.ply"), int(point_count * fraction), 0)[0]
        points = (points - points.min(axis=0)) * size / np.ptp(points, axis=0).max()
        parts.append(points + np.append(position - points.max(axis=0)[:2] / 2, 0))
    parts.append(random.uniform((0, DEPTH, 0), (WIDTH, DEPTH, HEIGHT), (int(point_count * 0.15), 3)))
    parts.append(random.uniform(-15, 20, (OUTLIER_COUNT, 3)))
    parts.append(random.uniform(0, (WIDTH, DEPTH, 0), (point_count - sum(map(len, parts)), 3)))
    points = random.permutation(np.vstack(parts)) + random.normal(SURVEY_ORIGIN, 0.002, (point_count, 3))
    colors, normals = (
        np.full((point_count, 3), 200, np.uint8),
        np.tile(np.array([0, 0, 1], np.float32), (point_count, 1)),
    )
    write_labelled(
        path,
        Shape(points, colors=colors, normals=normals),
        np.full(point_count, -1),
        np.zeros(point_count),
        (),
    )


if __name__ == "__main__":
    typer.run(write_room)
