"""Sofas, beds, monitors and bathroom fittings."""

import numpy as np

from tools.samples.solids import (
    Solid,
    make_box,
    make_disc,
    make_four_legs,
    make_loft,
    make_outline,
    make_rod,
    merge_solids,
)


def make_sofa(seats: int, arm_width: float, legs: float, chaise: bool = False) -> Solid:
    width = 0.62 * seats
    components = [
        make_box(width + 0.02, 0.84, 0.3 - legs, 0.02).translate(z=legs),
        make_box(width + 0.02, 0.15, 0.76 - legs, 0.04).translate(y=0.37, z=legs),
        make_box(arm_width, 0.9, 0.62 - legs, 0.055)
        .translate((width + arm_width) / 2, 0, legs)
        .add_mirror_image(),
        make_four_legs(width / 2 - 0.04, 0.33, legs + 0.01, 0.03, "splayed"),
    ]
    for seat, x in enumerate(0.62 * (np.arange(seats) - (seats - 1) / 2)):
        extent = 0.65 if chaise and seat == 0 else 0
        components.append(make_box(0.615, 0.7 + extent, 0.15, 0.05).translate(x, -0.09 - extent / 2, 0.3))
        components.append(make_box(0.6, 0.17, 0.44, 0.07).rotate("x", -12).translate(x, 0.19, 0.43))
        if extent:
            base = [
                make_box(0.61, extent, 0.3 - legs, 0.02).translate(z=legs),
                make_four_legs(0.25, 0.26, legs, 0.02),
            ]
            components.append(merge_solids(base).translate(x, -0.42 - extent / 2))
    return merge_solids(components)


def make_bed(width: float, headboard: float, footboard: float = 0) -> Solid:
    pillows = [0.0] if width < 1.2 else [-width / 4, width / 4]
    components = [
        make_box(width + 0.08, 2.06, 0.18, 0.008).translate(z=0.12),
        make_box(width, 2, 0.22, 0.06, 0.1).translate(z=0.28),
        make_box(width + 0.04, 1.42, 0.2, 0.06).translate(y=-0.3, z=0.33),
        make_box(width + 0.12, 0.07, headboard - 0.12, 0.03).translate(y=1.05, z=0.12),
        make_four_legs(width / 2, 1.0, 0.13, 0.035, "tapered"),
        *(make_box(0.62, 0.4, 0.13, 0.058, 0.085).rotate("x", 16).translate(x, 0.78, 0.51) for x in pillows),
    ]
    if footboard:
        components.append(make_box(width + 0.12, 0.05, footboard - 0.12, 0.02).translate(y=-1.05, z=0.12))
    return merge_solids(components)


def make_monitor(width: float, height: float, round_foot: bool) -> Solid:
    bezel = [
        (0.5, 0.5, -0.035),
        (0.94, 0.92, -0.016),
        (1, 1, -0.01),
        (1, 1, 0.008),
        (0.95, 0.93, 0.008),
        (0.95, 0.93, 0.003),
    ]
    screen = make_loft([make_outline(w * width, h * height, 0.008, z) for w, h, z in bezel])
    foot = make_disc(0.115, 0.014) if round_foot else make_box(0.26, 0.19, 0.014, corner=0.03)
    neck = make_rod([(0, 0.06, 0.01), (0, 0.065, 0.14), (0, 0.035, 0.1 + height / 2)], 0.032, 12, flatten=0.4)
    return merge_solids([screen.rotate("x", 85).translate(z=0.1 + height / 2), foot.translate(y=0.02), neck])


def make_toilet(length: float, tank_height: float) -> Solid:
    # Up the outside, over the seat and down into the bowl: (width, share of the length, height, shift back).
    levels = [(0.25, 1, 0, 0.08), (0.22, 0.92, 0.1, 0.09), (0.25, 0.92, 0.2, 0.06), (0.34, 0.98, 0.3, 0.015)]
    levels += [(0.37, 1, 0.39, 0), (0.39, 1.04, 0.395, 0), (0.38, 1.02, 0.425, 0), (0.26, 0.72, 0.425, 0)]
    levels += [(0.27, 0.74, 0.36, 0), (0.2, 0.52, 0.26, 0.02), (0.09, 0.2, 0.19, 0.05)]
    bowl = make_loft(
        [
            make_outline(w, length_fraction * length, w / 2, z, 8) + np.array([0, y, 0])
            for w, length_fraction, z, y in levels
        ]
    )
    rear_y = length / 2 + 0.1
    return merge_solids(
        [
            bowl,
            make_box(0.24, 0.26, 0.2, 0.04).translate(y=rear_y - 0.05, z=0.2),
            make_box(0.42, 0.19, tank_height, 0.025, 0.05).translate(y=rear_y, z=0.39),
            make_box(0.445, 0.21, 0.035, 0.013, 0.055).translate(y=rear_y, z=0.385 + tank_height),
            make_disc(0.022, 0.008, 12).translate(y=rear_y, z=0.42 + tank_height),
        ]
    )


def make_bathtub(freestanding: bool) -> Solid:
    # Up the outside, over the rim and down the inside: (inset, corner radius, height).
    if freestanding:
        levels = [(0.2, 0.2, 0.09), (0.11, 0.28, 0.16), (0.06, 0.33, 0.34), (0.035, 0.36, 0.56)]
        levels += [(0, 0.39, 0.575), (0.005, 0.39, 0.6)]
    else:
        levels = [(0.015, 0.02, 0), (0.015, 0.02, 0.55), (0, 0.03, 0.555), (0, 0.03, 0.6)]
    radius = 0.33 if freestanding else 0.2
    levels += [
        (0.06, radius, 0.6),
        (0.075, radius, 0.56),
        (0.1, radius, 0.34),
        (0.14, radius, 0.19),
        (0.23, 0.15, 0.13),
    ]
    components = [
        make_loft(
            [make_outline(1.7 - 2.6 * inset, 0.8 - 2 * inset, corner, z, 8) for inset, corner, z in levels]
        ),
        make_rod([(0.81, 0, 0.59), (0.81, 0, 0.71), (0.75, 0, 0.76), (0.68, 0, 0.7)], 0.014),
    ]
    return merge_solids(
        [*components, make_four_legs(0.45, 0.19, 0.15, 0.045, "splayed")] if freestanding else components
    )
