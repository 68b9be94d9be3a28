"""A shape's preprocessed points as plain arrays, for the cache."""

import numpy as np

from fgcore.analysis.cache import Arrays
from fgcore.preprocessing.frame import UnitBoxTransform
from fgcore.preprocessing.pipeline import PreprocessedPoints
from fgcore.settings import UP_AXES


def pack_pose(pose: PreprocessedPoints) -> Arrays:
    arrays = {
        "points": pose.points,
        "rows": pose.rows,
        "origin": pose.frame.origin,
        "rotation": pose.frame.rotation,
        "scale": np.array(pose.frame.scale),
        "up": np.array(UP_AXES.index(pose.up)),
        "heading": np.array(pose.heading),
        "strays": np.array(pose.strays),
        "has_no_return_rows": np.array(pose.has_no_return_rows),
    }
    return arrays if pose.normals is None else arrays | {"normals": pose.normals}


def unpack_pose(arrays: Arrays) -> PreprocessedPoints:
    return PreprocessedPoints(
        points=arrays["points"],
        rows=arrays["rows"],
        frame=UnitBoxTransform(arrays["origin"], arrays["rotation"], float(arrays["scale"])),
        up=UP_AXES[int(arrays["up"])],
        heading=float(arrays["heading"]),
        strays=int(arrays["strays"]),
        has_no_return_rows=bool(arrays["has_no_return_rows"]),
        normals=arrays.get("normals"),
    )
