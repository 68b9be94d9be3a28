"""Furniture with drawers."""

import numpy as np

from tools.samples.solids import Solid, make_box, make_four_legs, make_revolved_solid, merge_solids


def make_drawers(width: float, depth: float, height: float, rows: int, columns: int = 1) -> Solid:
    """A carcass standing on the origin, with drawer fronts and knobs."""
    drawer_width, drawer_height = (width - 0.02) / columns, (height - 0.02) / rows
    knob = make_revolved_solid([(0.006, 0), (0.006, 0.012), (0.015, 0.02), (0.01, 0.03)], 8).rotate("x", 90)
    front = merge_solids(
        [
            make_box(drawer_width - 0.014, 0.024, drawer_height - 0.014),
            knob.translate(y=-0.01, z=drawer_height / 2 - 0.007),
        ]
    )
    positions = [
        (drawer_width * (column - (columns - 1) / 2), 0.017 + drawer_height * row)
        for row, column in np.ndindex(rows, columns)
    ]
    return merge_solids(
        [make_box(width, depth, height), *(front.translate(x, -depth / 2, z) for x, z in positions)]
    )


def make_chest(
    width: float,
    depth: float,
    height: float,
    rows: int,
    columns: int = 1,
    legs: float = 0.06,
    style: str = "tapered",
) -> Solid:
    return merge_solids(
        [
            make_drawers(width, depth, height - legs - 0.025, rows, columns).translate(z=legs),
            make_box(width + 0.03, depth + 0.04, 0.025, 0.006).translate(y=-0.008, z=height - 0.025),
            make_four_legs(width / 2 - 0.035, depth / 2 - 0.035, legs, 0.022, style),
        ]
    )


def make_open_night_stand() -> Solid:
    return merge_solids(
        [
            make_chest(0.46, 0.38, 0.6, 1, legs=0.42, style="square"),
            make_box(0.43, 0.35, 0.02).translate(z=0.12),
            make_box(0.016, 0.33, 0.3).translate(0.205, 0, 0.13).add_mirror_image(),
            make_box(0.4, 0.012, 0.3).translate(0, 0.16, 0.13),
        ]
    )
